"""The wording of the notes on summaries and on samples of a Dask DataFrame."""

#: A saved result of any format is known to come from summaries by a note that starts so.
MARK = "This rests on summaries."
ON_SUMMARIES = (
    f"{MARK} They hold only counts, means and covariances, so every effect is taken as a straight line with "
    "normal noise of one size within a domain. That cannot be checked, so fewer arrows are settled, and a "
    "few extreme values can pass for a change of noise. Where a numeric column acts on a column with levels, "
    "the size of the effect is unknown, and its edge and its changes are approximate. Only the rows can "
    "settle these points."
)
ON_EFFECT = (
    "It comes from summaries, so it assumes that the outcome is a straight line in each numeric column, with "
    "noise of one size within a domain."
)


def on_dropped_rows(rows: int) -> str:
    return (
        f"Dropped {rows:,} rows when the summaries were made, for missing values or for a combination of "
        "levels so rare that it could identify them. The result describes the other rows."
    )


def on_incomplete_rows(rows: int) -> str:
    return (
        f"Dropped {rows:,} rows with missing values, since a summary takes only complete rows. To keep them, "
        "leave out the columns with gaps."
    )


def on_rare_rows(rows: int) -> str:
    return (
        f"Dropped {rows:,} rows whose combination of levels is too rare to hide them in a summary. To keep "
        "them, merge rare levels."
    )


def on_sample(drawn: int, rows: int, has_all_moments: bool) -> str:
    start = (
        f"The table is large, so {drawn:,} of its {rows:,} rows were drawn at random. The counts in other "
        "notes are of that sample."
    )
    if has_all_moments:
        return f"{start} Edges, changes and weights rest on all rows, and effects on the sample."
    return f"{start} The result rests on it, and its intervals reflect that size."


def on_some_domains(rows: int, all_rows: int) -> str:
    """Names the rows over which an effect is averaged."""
    return f"the {rows:,} of {all_rows:,} rows whose domains determine it"
