"""The speed of the linear and default models.

To include the peers, install flopsearch here, and andrey-core in an environment that PEER_PYTHON names.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from causallearn.search.ScoreBased.GES import ges
from timing import ask_peer, discover, mixed, report, timed, with_peak_memory

import mdss_plugin as mdss

Rows = Iterator[tuple[str, str]]


def inside_ges() -> Rows:
    mdss.register()
    ours = stock = 0.0
    for problem in (mixed(20, seed) for seed in range(5)):
        data = problem.data.to_numpy()
        stock += timed(ges, data)[0]
        ours += timed(
            ges, data, "local_score_MDS", parameters={"domains": problem.domains, "progress": False}
        )[0]
    yield "`ges` with our score against stock `ges`, 20 variables", f"{ours / stock:.2f} times the time"


def fifty_variables() -> Rows:
    problems = [mixed(50, seed) for seed in range(3)]
    seconds, shd = np.mean([discover(problem, model="linear") for problem in problems], axis=0)
    yield "`linear`, 50 variables", f"{seconds:.1f} s, SHD {shd:.1f}"
    others = {"FLOP": _flop} if find_spec("flopsearch") else {}
    others |= {"`andrey.boss`": _peer} if "PEER_PYTHON" in os.environ else {}
    for name, other in others.items():
        theirs, their_shd = np.mean([other(problem) for problem in problems], axis=0)
        yield f"{name} on the same data", f"{theirs / seconds:.3g} times as long, SHD {their_shd:.1f}"


def a_thousand_variables() -> Rows:
    small, problem = discover(mixed(200))[0], mixed(1000)
    (seconds, shd), megabytes = with_peak_memory(lambda: discover(problem))
    errors = f"SHD {shd:.0f} of {problem.dag.sum():,} edges"
    outcome = f"{seconds / small:.1f} times as long, {megabytes:.0f} MB, {errors}"
    yield "1,000 variables against 200", outcome


def dense_graphs() -> Rows:
    for variables, seeds in (40, range(6)), (100, range(5)):
        sparse, hub, factor = (
            sum(discover(draw(variables, seed))[0] for seed in seeds) for draw in (mixed, _hub, _factor)
        )
        outcome = f"{hub / sparse:.1f} and {factor / sparse:.1f} times as long"
        yield f"One hub, and one hidden factor, against a sparse graph, {variables} variables", outcome


def start_up() -> Rows:
    def seconds(code: str) -> float:
        command = [sys.executable, "-c", code]
        return min(timed(subprocess.run, command, check=True, capture_output=True)[0] for _ in range(5))

    pandas = seconds("import pandas")
    for name, code in (
        ("`import mdss_plugin`", "import mdss_plugin"),
        ("`mdss --help`", "from mdss_plugin.cli.main import main; main(['--help'])"),
        ("Loading `discover` and its searcher", "import mdss_adapters.causal_learn"),
    ):
        yield f"{name} against `import pandas`", f"{seconds(code) / pandas:.2f} times as long"


def rows() -> Rows:
    ratios = []
    for seed in range(5):  # the search takes another path on more rows, so one problem says little
        few, many = mixed(20, seed), mixed(20, seed, rows=100_000)
        covariance = min(timed(np.cov, many.data.to_numpy(), rowvar=False)[0] for _ in range(3))
        ratios.append((_best_of_three(many) - _best_of_three(few)) / covariance)
    spread = f"{min(ratios):.1f} to {max(ratios):.1f} over 5 problems"
    yield (
        "From 1,000 rows to a million, 20 variables",
        f"adds {np.mean(ratios):.1f} times one `numpy.cov` ({spread})",
    )


def domains() -> Rows:
    hundred, thousand = (discover(mixed(20, domains=count), model="linear")[0] for count in (100, 1000))
    yield "1,000 domains against 100, 20 variables", f"{thousand / hundred:.1f} times as long"


def default_model() -> Rows:
    for variables in (6, 20, 50):
        problems = [mixed(variables, seed) for seed in range(3)]
        auto, linear = (sum(discover(p, model=model)[0] for p in problems) for model in ("auto", "linear"))
        yield f"`auto` against `linear`, {variables} variables", f"{auto / linear:.1f} times as long"


def _hub(variables: int, seed: int) -> mdss.simulate.Simulation:
    star = np.zeros((variables, variables), int)
    star[0, 1:] = 1
    return mdss.simulate.sample(dag=star, change="mixed", seed=seed)


def _factor(variables: int, seed: int) -> mdss.simulate.Simulation:
    whole = _hub(variables + 1, seed)
    seen = ~whole.dag.any(axis=1)
    return replace(whole, data=whole.data.loc[:, seen], dag=whole.dag[np.ix_(seen, seen)])


def _flop(problem: mdss.simulate.Simulation) -> tuple[float, float]:
    [row] = mdss.compare(problem.data, problem.domains, problem.dag, methods=["flop"]).itertuples()
    return row.seconds, row.SHD


def _best_of_three(problem: mdss.simulate.Simulation) -> float:
    return min(discover(problem, model="linear")[0] for _ in range(3))


def _peer(problem: mdss.simulate.Simulation) -> tuple[float, float]:
    seconds, graph = ask_peer("peer.py", data=np.column_stack([problem.data, problem.domains]))
    return seconds, mdss.metrics.shd(graph, problem.dag)


if __name__ == "__main__":
    report(
        __doc__,
        [
            inside_ges,
            fifty_variables,
            dense_graphs,
            a_thousand_variables,
            rows,
            domains,
            default_model,
            start_up,
        ],
    )
