"""Whether the RL search learns, and what it costs. Needs the rl extra."""

import logging
from collections.abc import Iterator

import numpy as np
from timing import discover, mixed, report, timed, with_peak_memory

import mdss_plugin as mdss
from mdss_adapters.causal_learn.searchers import Exact
from mdss_adapters.gcastle import RL

# Stage 1's raw answer, before pruning, has no public entrance.
from mdss_adapters.gcastle.rewards import SkeletonReward
from mdss_adapters.gcastle.searcher import DEFAULTS, PolicyGradient
from mdss_plugin.method.preparation import prepare
from mdss_plugin.method.study import Study
from mdss_plugin.options import Options
from mdss_plugin.search.protocols import Problem

Rows = Iterator[tuple[str, str]]
EPOCHS, NETWORK_PROBLEMS = 300, 16
STOCK_EPOCHS, TIMED_EPOCHS = 20_000, 50


def learning() -> Rows:
    leads = []
    for seed in range(10):
        problem = _stage_one(mixed(10 + seed % 3, seed), seed)
        learnt = problem.score.total(PolicyGradient(nb_epoch=EPOCHS).search(problem))
        leads.append(learnt - _best_uniform_dag(problem, np.random.default_rng(seed)))
    wins = f"better in {sum(lead > 0 for lead in leads)} of 10, by a median of {np.median(leads):.0f} nats"
    yield f"The policy against as many uniformly drawn DAGs, 10 to 12 variables, {EPOCHS} epochs", wins


def network() -> Rows:
    """Setting any of the network's sizes switches it on."""
    searchers = {"without gCastle's network": PolicyGradient(), "with it": PolicyGradient(num_stacks=1)}
    totals = np.zeros((len(searchers), 2))
    for seed in range(NETWORK_PROBLEMS):
        problem = _stage_one(mixed(10, seed), seed)
        best = problem.score.total(Exact().search(problem).dag)
        for row, searcher in zip(totals, searchers.values(), strict=True):
            seconds, dag = timed(searcher.search, problem)
            row += best - problem.score.total(dag), seconds
    for name, (nats, seconds) in zip(searchers, totals / NETWORK_PROBLEMS, strict=True):
        yield f"Stage 1 on 10 variables, {name}", f"{nats:.1f} nats below the optimum, {seconds:.0f} s"


def cost() -> Rows:
    problem = mdss.simulate.sample()
    (seconds, _), megabytes = with_peak_memory(lambda: discover(problem, search="rl"))
    logging.disable(logging.INFO)
    stock = timed(RL(nb_epoch=TIMED_EPOCHS).learn, problem.data.to_numpy())[0] * STOCK_EPOCHS / TIMED_EPOCHS
    outcome = f"1/{stock / seconds:.0f} of the time ({seconds:.0f} s with imports), {megabytes:.0f} MB"
    yield "A whole run on 6 variables against stock `RL()`", outcome


def memory() -> Rows:
    def run(epochs: int) -> None:
        problem = mdss.simulate.sample()
        RL(score_type="MDS", nb_epoch=epochs).learn(problem.data, domains=problem.domains, progress=False)

    short, long = (with_peak_memory(run, epochs)[1] for epochs in (200, 2_000))
    yield "Peak memory after 2,000 epochs against 200", f"{long / short - 1:+.1%}"


def _stage_one(simulated: mdss.simulate.Simulation, seed: int) -> Problem:
    checked, options = prepare(
        simulated.data, simulated.domains, Options(model="linear", seed=seed, progress=False)
    )
    return Study.of(checked.dataset, options).problem()


def _best_uniform_dag(problem: Problem, rng: np.random.Generator) -> float:
    """Uniform bits are never acyclic at this size, so each draw is kept to a random order."""
    reward, size, best = SkeletonReward(problem), problem.score.size, -np.inf
    for _ in range(EPOCHS):
        ranks = rng.random((int(DEFAULTS["batch_size"]), size))
        dags = (ranks[:, :, None] < ranks[:, None]) & (rng.random((len(ranks), size, size)) < 0.5)
        best = max(best, reward.totals(dags).max())
    return best


if __name__ == "__main__":
    report(__doc__, [learning, network, cost, memory])
