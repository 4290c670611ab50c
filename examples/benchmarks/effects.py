"""Effects in real trials, and effects planted in real tables, beside a regression and DoWhy.

DoWhy runs if it is installed. Errors and widths are in standard errors of a randomised trial on those rows.
"""

import argparse
import logging
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from timing import timed, warm_up

import mdss_plugin as mdss


class Question(NamedTuple):
    table: pd.DataFrame  # with the columns treated, outcome and domain
    earlier: list[str]
    truth: float
    unit: float


def trials(folder: Path) -> Iterator[Question]:
    """The first arm against the last. The truth is their difference in means, stratified by domain."""
    if not (folder / "trial.csv").exists():
        return
    for cause, outcome in pd.read_csv(folder / "trial.csv").to_numpy():
        table = pd.read_csv(folder / "data.csv").dropna(subset=[cause, outcome])
        arms = sorted(table[cause].unique())
        table = table[table[cause].isin([arms[0], arms[-1]])]
        measured = table.pop(outcome)
        measured = (measured == measured.max()) * 1.0 if measured.nunique() == 2 else measured
        table = table.assign(outcome=measured, treated=table.pop(cause) == arms[-1]).drop(
            columns=cause, errors="ignore"
        )
        cells = (
            table.groupby(["domain", "treated"])["outcome"].agg(["mean", "sem", "size"]).unstack().dropna()
        )
        shares = cells["size"].sum(axis=1) / cells["size"].to_numpy().sum()
        if len(cells):
            error = np.sqrt(shares**2 @ (cells["sem"] ** 2).sum(axis=1))
            yield Question(table, [], shares @ (cells["mean"][True] - cells["mean"][False]), error)


def planted(folder: Path) -> Iterator[Question]:
    """Rows with a high predicted outcome are treated more often, and gain more by it."""
    table, ruled_out = pd.read_csv(folder / "data.csv"), pd.read_csv(folder / "forbidden.csv")
    pairs = set(map(tuple, ruled_out.to_numpy()))
    before = (
        ruled_out[[(b, a) not in pairs for a, b in ruled_out.to_numpy()]].groupby("cause")["effect"].agg(list)
    )
    numeric = [name for name in before.index if table[name].dtype.kind in "if" and table[name].nunique() > 10]
    if not numeric:
        return
    outcome = max(numeric, key=lambda name: len(before[name]))
    table = table[[*before[outcome], outcome, "domain"]].dropna().rename(columns={outcome: "outcome"})
    if len(table) < 150:
        return
    ranks = table.drop(columns="domain").apply(lambda cells: cells.rank(pct=True))
    risk = (
        sm.OLS(ranks.pop("outcome"), sm.add_constant(ranks.drop(columns="outcome", errors="ignore")))
        .fit()
        .fittedvalues
    )
    risk = (risk - risk.mean()) / (risk.std() + 1e-9)
    treated = np.random.default_rng(len(table)).random(len(table)) < expit(risk - 0.5).clip(0.1, 0.9)
    gains = 0.2 * table["outcome"].std() * (1 + risk / 2)
    table = table.assign(outcome=table["outcome"] + treated * gains, treated=treated)
    within = table["outcome"] - table.groupby("domain")["outcome"].transform("mean")
    yield Question(table, before[outcome], gains.mean(), within.std() / np.sqrt(len(table) * treated.var()))


def ours(question: Question) -> tuple[Any, ...]:
    tiers = [question.earlier, ["treated"], ["outcome"]]
    known = mdss.Knowledge(tiers=tiers) if question.earlier else mdss.Knowledge(roots=["treated"])
    search, result = timed(
        mdss.discover, question.table, "domain", knowledge=known, time_order=False, progress=False
    )
    seconds, effect = timed(result.effect, "treated", "outcome", values=(False, True))
    return effect.estimate, effect.lower, effect.upper, seconds, search


def covariates(question: Question) -> pd.DataFrame:
    table = question.table[["domain", *question.earlier]].astype({"domain": str})
    return (
        pd.get_dummies(table, drop_first=True, dtype=float)
        .astype(float)
        .pipe(lambda columns: columns.set_axis([f"w{place}" for place in range(columns.shape[1])], axis=1))
    )


def regression(question: Question) -> tuple[Any, ...]:
    design = sm.add_constant(covariates(question).assign(treated=question.table["treated"] * 1.0))
    seconds, fit = timed(lambda: sm.OLS(question.table["outcome"] * 1.0, design).fit(cov_type="HC1"))
    return fit.params["treated"], *fit.conf_int().loc["treated"], seconds, np.nan


def dowhy(question: Question) -> tuple[Any, ...]:
    from dowhy import CausalModel

    given = covariates(question)
    table = given.join(question.table[["treated", "outcome"]]).reset_index(drop=True)

    def estimate() -> tuple[float, ...]:
        model = CausalModel(table, "treated", "outcome", common_causes=list(given))
        estimand = model.identify_effect(optimize_backdoor=True)
        found = model.estimate_effect(estimand, "backdoor.propensity_score_weighting")
        error = found.get_standard_error(num_simulations=20)
        return found.value, found.value - 2.09 * error, found.value + 2.09 * error  # Student's, for 20

    seconds, found = timed(estimate)
    return *found, seconds, np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    layout = "each holds data.csv, forbidden.csv and, for a trial, trial.csv (treatment, outcome)"
    parser.add_argument("folders", nargs="+", type=Path, help=layout)
    folders = parser.parse_args().folders
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    warm_up()
    methods = {"MDSS": ours, "Regression": regression} | ({"DoWhy": dowhy} if find_spec("dowhy") else {})
    print("| Questions | Method | Error | Coverage | Median width | Seconds | Seconds of the search |")
    print("|---" * 7 + "|")
    for title, source in {"trials": trials, "planted": planted}.items():
        questions = [question for folder in folders for question in source(folder)]
        truths, units = np.reshape([question[2:] for question in questions], (-1, 2)).T
        for name, method in methods.items() if questions else ():
            estimates, lower, upper, seconds, search = np.array([method(each) for each in questions], float).T
            cells = [
                np.sqrt(np.mean(((estimates - truths) / units) ** 2)),
                np.mean((lower <= truths) & (truths <= upper)),
                np.median((upper - lower) / 3.92 / units),
            ]
            times = f"{seconds.mean():.3f} | {search.mean():.2f}".replace("nan", "")
            print(
                f"| {len(questions)} {title} | {name} | {' | '.join(f'{c:.2f}' for c in cells)} | {times} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
