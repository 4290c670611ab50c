"""The speed of the nonlinear models beside causal-learn's kernel methods."""

import contextlib
import io
from collections.abc import Iterator

from causallearn.score.LocalScoreFunction import local_score_cv_general
from causallearn.search.ConstraintBased.CDNOD import cdnod
from timing import discover, report, timed, with_peak_memory

import mdss_plugin as mdss
from mdss_plugin.method.preparation import prepare

# One local score has no public entrance.
from mdss_plugin.method.study import Study
from mdss_plugin.options import Options

Rows = Iterator[tuple[str, str]]


def local_score() -> Rows:
    problem = mdss.simulate.sample(nonlinear=True)
    theirs = timed(local_score_cv_general, problem.data.to_numpy(), 0, [1, 2], {"kfold": 10, "lambda": 0.01})[
        0
    ]
    checked, options = prepare(problem.data, problem.domains, Options(model="kernel"))
    score = Study.of(checked.dataset, options).model.score
    ours = timed(score.evaluate, [(child, (4, 5)) for child in range(4)])[0] / 4
    yield (
        "One kernel local score, 1,000 rows, against `local_score_cv_general`",
        f"{theirs / ours:.0f} times as fast",
    )
    whole = discover(problem, model="kernel")[0]
    yield "A whole kernel search on 6 variables", f"{whole / theirs:.2f} of the time of that one call"


def against_cdnod() -> Rows:
    problem = mdss.simulate.sample(nonlinear=True)
    with contextlib.redirect_stderr(io.StringIO()):
        theirs = timed(cdnod, problem.data.to_numpy(), problem.domains[:, None], indep_test="kci")[0]
    yield (
        "The default `discover` against `cdnod` with `kci`",
        f"{theirs / discover(problem)[0]:.0f} times as fast",
    )


def rows() -> Rows:
    def run(rows_per_domain: int) -> float:
        return discover(mdss.simulate.sample(rows=rows_per_domain, nonlinear=True), model="kernel")[0]

    small = run(1_000)
    large, megabytes = with_peak_memory(run, 10_000)
    yield (
        "The kernel model from 10,000 rows to 100,000",
        f"{large / small:.1f} times as long, {megabytes:.0f} MB",
    )


if __name__ == "__main__":
    report(__doc__, [local_score, against_cdnod, rows])
