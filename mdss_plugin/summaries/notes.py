"""The wording of the notes on summaries and on samples of a Dask DataFrame."""

ON_SUMMARIES = (
    "This rests on summaries. They hold only counts, means and covariances, so every effect is assumed to be "
    "linear, with normal noise of constant variance within a domain. That cannot be checked, so fewer edges "
    "get a direction, and a few outliers can look like a change in variance. Where a numeric column acts on "
    "a categorical one, the size of the effect is unknown, and the tests for that edge and for differences "
    "between domains are approximate. To avoid these limits, run discover on the rows."
)
ON_EFFECT = (
    "This estimate comes from summaries (counts, means and covariances), so it assumes that the outcome is "
    "linear in each numeric column, with noise of constant variance within a domain. Summaries cannot show "
    "whether that holds, and the estimate or its interval may be wrong if it does not. To avoid these "
    "assumptions, run discover on the original rows."
)


def on_dropped_rows(rows: int) -> str:
    return (
        f"Dropped {rows:,} rows when the summaries were made, because they had missing values or a "
        "combination of categories rare enough to identify a row. The result describes only the remaining "
        "rows, and may be biased if the dropped rows differ from them."
    )


def on_autocorrelation(autocorrelation: float) -> str:
    return (
        f"Neighbouring rows are alike (autocorrelation {autocorrelation:.2f}). If they are a time series, a "
        "summary can give false edges and false differences between domains, since it takes rows as "
        "independent: run discover on the rows, with their times. If they are merely sorted, no harm is done."
    )


def on_incomplete_rows(rows: int) -> str:
    return (
        f"Dropped {rows:,} rows with missing values, since a summary takes only complete rows. Results may "
        "be biased if those rows differ from the rest. To keep the rows, leave out the columns that have "
        "missing values."
    )


def on_rare_rows(rows: int) -> str:
    return (
        f"Dropped {rows:,} rows whose combination of categories is too rare to hide: the summary could "
        "reveal their individual values. Results will not cover those rows. To keep them, merge the rare "
        "categories of the categorical columns, and summarise again."
    )


def on_sample(drawn: int, rows: int, has_all_moments: bool) -> str:
    start = (
        f"The table is large, so {drawn:,} of its {rows:,} rows were drawn at random for the analysis. "
        "Numbers of rows in the other notes refer to that sample, not to the whole table."
    )
    if has_all_moments:
        return f"{start} Edges, weights and changes between domains use all rows; effect() uses the sample."
    return f"{start} The result rests on the sample alone, and its intervals reflect that smaller size."


def on_some_domains(rows: int, all_rows: int) -> str:
    """Names the rows over which an effect is averaged."""
    return f"the {rows:,} of {all_rows:,} rows in the domains where the effect can be estimated"
