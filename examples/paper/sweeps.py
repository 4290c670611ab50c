"""The paper's Figure 2: accuracy as the numbers of domains and of variables grow."""

import contextlib
import io
import time
from typing import Any

from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ScoreBased.GES import ges
from experiment import MEASURES, Setting, arguments, measured, run_all, run_mdss
from matplotlib.figure import Figure

SWEEPS = {"domains": [6, 8, 10, 12, 16, 20], "variables": [6, 7, 8, 10]}


def run_hosts(setting: Setting, seed: int) -> list[dict[str, Any]]:
    problem = setting.draw(seed)
    data, rows = problem.data.to_numpy(), []
    for label, search in (
        ("CD-NOD, Fisher's z", lambda: cdnod(data, problem.domains[:, None]).G.graph[:-1, :-1]),
        ("GES, pooled", lambda: ges(data)["G"].graph),
    ):
        start = time.perf_counter()
        with contextlib.redirect_stderr(io.StringIO()):  # cdnod draws a bar whatever it is told
            tails = search() == -1
        rows.append(measured(setting, label, tails, problem.dag, time.perf_counter() - start))
    return rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--points", type=int, help="only the first so many sizes of each sweep")
    args = parser.parse_args()
    panels = {
        (axis, nonlinear): [Setting(nonlinear, **{axis: size}) for size in sizes[: args.points]]
        for nonlinear in (False, True)
        for axis, sizes in SWEEPS.items()
    }
    runs: list[tuple] = []
    for setting in dict.fromkeys(setting for settings in panels.values() for setting in settings):
        for seed in range(args.repeats):
            runs += [(run_mdss, setting, seed, "MDSS, default", {})]
            runs += [
                (run_mdss, setting, seed, "MDSS, paper's recipe", setting.recipe),
                (run_hosts, setting, seed),
            ]
    results = run_all(runs, args)

    figure = Figure(figsize=(11, 7), layout="constrained")
    grid = figure.subplots(len(MEASURES), len(panels), sharex="col", sharey="row")
    for column, ((axis, _), settings) in zip(grid.T, panels.items(), strict=True):
        chosen = results[results["setting"].isin(settings)]
        for (method, rows), marker in zip(chosen.groupby("method", sort=False), "os^v", strict=True):
            by_size = rows.groupby([[getattr(setting, axis) for setting in rows["setting"]]])
            for ax, measure in zip(column, MEASURES, strict=True):
                means = by_size[measure].mean()
                ax.errorbar(means.index, means, by_size[measure].sem(), marker=marker, ms=4, label=method)
        held = "6 variables" if axis == "domains" else "10 domains"
        column[0].set_title(f"{settings[0].kind.capitalize()}, {held}")
        column[-1].set(xlabel=axis, xticks=SWEEPS[axis][: args.points])
    for ax, measure in zip(grid[:, 0], MEASURES, strict=True):
        ax.set_ylabel(measure)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(args.out / "sweeps.png", dpi=90)
    print(f"Wrote {args.out / 'sweeps.png'}")


if __name__ == "__main__":
    main()
