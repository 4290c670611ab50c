"""The paper's ablation: the same skeleton with and without stage 2."""

from experiment import Setting, arguments, print_table, run_all, run_mdss

SETTINGS = [Setting(nonlinear=False), Setting(nonlinear=True)]
PRINTED = {
    "linear": {
        "Paper's recipe": "0.98 0.08 0.90 0.11 1.25 1.26",
        "Paper's recipe, no stage 2": "0.58 0.21 0.92 0.07 7.95 4.51",
    },
    "nonlinear": {
        "Paper's recipe": "0.65 0.17 0.80 0.15 2.30 1.39",
        "Paper's recipe, no stage 2": "0.32 0.22 0.58 0.22 6.20 0.26",
    },
}


def main() -> None:
    args = arguments(__doc__).parse_args()
    runs = [
        (run_mdss, setting, seed, label + suffix, options | change)
        for setting in SETTINGS
        for label, options in (("Default", {}), ("Paper's recipe", setting.recipe))
        for suffix, change in (("", {}), (", no stage 2", {"direction": "none"}))
        for seed in range(args.repeats)
    ]
    results = run_all(runs, args)
    for setting in SETTINGS:
        print_table(setting, results, PRINTED[setting.kind])


if __name__ == "__main__":
    main()
