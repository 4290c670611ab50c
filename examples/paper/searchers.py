"""The paper's A.8: GES against RL as the searcher."""

from experiment import Setting, arguments, print_table, run_all, run_mdss

SETTINGS = [Setting(nonlinear=False), Setting(nonlinear=True)]
PRINTED = {
    "linear": {
        "Paper's recipe, ges": "0.67 0.15 0.75 0.16 4.75 2.05",
        "Paper's recipe, rl": "0.98 0.08 0.90 0.11 1.25 1.26",
    },
    "nonlinear": {
        "Paper's recipe, ges": "0.69 0.13 0.63 0.21 5.80 2.67",
        "Paper's recipe, rl": "0.65 0.17 0.80 0.15 2.30 1.39",
    },
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--searchers", nargs="+", default=["auto", "ges", "rl"])
    args = parser.parse_args()
    runs = [
        (run_mdss, setting, seed, f"{label}, {search}", {**options, "search": search})
        for setting in SETTINGS
        for label, options in (("Default scores", {}), ("Paper's recipe", setting.recipe))
        for search in args.searchers
        for seed in range(args.repeats)
    ]
    results = run_all(runs, args)
    for setting in SETTINGS:
        print_table(setting, results, PRINTED[setting.kind])


if __name__ == "__main__":
    main()
