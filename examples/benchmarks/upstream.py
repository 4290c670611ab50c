"""The tables of the pull requests in docs/upstream, on patched copies of the installed hosts."""

import argparse
import contextlib
import io
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import mdss_plugin as mdss

UPSTREAM = Path(__file__).resolve().parents[2] / "docs" / "upstream"
Method = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from rows and domains to a matrix of tails
# The host's default network and 20,000 epochs take about an hour a problem.
SHORT_RL = {
    **{"nb_epoch": 500, "lambda_iter_num": 50, "lr1_start": 0.01, "score_type": "BIC_different_var"},
    **{"num_stacks": 1, "num_heads": 2, "hidden_dim": 16, "input_dimension": 16},
}


def patch(package: str, host: str, repository: Path) -> None:
    """Put a patched copy of the host ahead of the installed one, before anything imports it."""
    folder = repository / "gcastle" if package == "castle" else repository
    shutil.copytree(Path(find_spec(package).origin).parent, folder / package)
    subprocess.run(["git", "init", "-q"], cwd=repository, check=True)
    for path in sorted(UPSTREAM.glob(f"{host}-*.patch")):
        subprocess.run(["git", "apply", "--exclude=docs/*", path], cwd=repository, check=True)
    sys.path.insert(0, str(folder))


def causal_learn() -> dict[str, Method]:
    from causallearn.search.ConstraintBased.CDNOD import cdnod
    from causallearn.search.ScoreBased.GES import ges
    from causallearn.search.ScoreBased.MDSS import mdss as patched

    def augmented_ges(X: np.ndarray, domains: np.ndarray) -> np.ndarray:
        return ges(X, "local_score_BIC_augmented", parameters={"c_indx": domains})["G"].graph == -1

    return {
        "`ges`, pooled": lambda X, _: ges(X)["G"].graph == -1,
        "`cdnod`, Fisher's z": lambda X, domains: cdnod(X, domains[:, None]).G.graph[:-1, :-1] == -1,
        "`ges`, augmented BIC": augmented_ges,
        "`mdss`, before Eq. 3": lambda X, domains: patched(X, domains)["G_stage1"].graph == -1,
        "`mdss`": lambda X, domains: patched(X, domains)["G"].graph == -1,
    }


def gcastle() -> dict[str, Method]:
    from castle.algorithms import RL
    from castle.algorithms.ges.score.local_scores import BICScore

    logging.disable(logging.INFO)

    def learnt(X: np.ndarray, prune: bool = True, criterion: BICScore | None = None) -> np.ndarray:
        learner = RL(**SHORT_RL, prune=prune)
        learner.learn(X, criterion=criterion)
        return np.asarray(learner.causal_matrix)

    def within_domains(X: np.ndarray, domains: np.ndarray) -> np.ndarray:
        means = np.array([X[domains == domain].mean(axis=0) for domain in np.unique(domains)])
        return learnt(X, criterion=BICScore(X - means[domains]))

    def in_other_units(X: np.ndarray) -> np.ndarray:
        return X * 10.0 ** (np.arange(X.shape[1]) % 3)

    return {
        "`RL`": lambda X, _: learnt(X),
        "`RL`, `prune=False`": lambda X, _: learnt(X, prune=False),
        "`RL`, columns times 1, 10 and 100": lambda X, _: learnt(in_other_units(X)),
        "The same, `prune=False`": lambda X, _: learnt(in_other_units(X), prune=False),
        "`RL`, `criterion` with one intercept per domain": within_domains,
    }


def print_table(methods: dict[str, Method], variables: int, domains: int, repeats: int) -> None:
    problems = [mdss.simulate.sample(variables, domains, seed=seed) for seed in range(repeats)]
    print(f"\n| {variables} variables, {domains} domains | TPR | TNR | SHD | Seconds |\n" + "|---" * 5 + "|")
    for name, method in methods.items():
        rows = []
        for problem in problems:
            start = time.perf_counter()
            with contextlib.redirect_stderr(io.StringIO()):  # the hosts' progress bars
                found = method(problem.data.to_numpy(), problem.domains)
            seconds = time.perf_counter() - start
            measures = mdss.metrics.tpr, mdss.metrics.tnr, mdss.metrics.shd
            rows.append([*(measure(found, problem.dag) for measure in measures), seconds])
        tpr, tnr, shd, seconds = np.transpose(rows)
        error = shd.std(ddof=1) / np.sqrt(repeats)
        rates = f"{np.nanmean(tpr):.2f} | {np.nanmean(tnr):.2f}"
        print(f"| {name} | {rates} | {shd.mean():.2f} ± {error:.2f} | {np.median(seconds):.2g} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", choices=["causal-learn", "gcastle"])
    parser.add_argument("--repeats", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as repository:
        if args.host == "gcastle":
            patch("castle", args.host, Path(repository))
            print_table(gcastle(), 6, 10, args.repeats)
        else:
            patch("causallearn", args.host, Path(repository))
            for variables, domains in (6, 10), (10, 6):
                print_table(causal_learn(), variables, domains, args.repeats)


if __name__ == "__main__":
    main()
