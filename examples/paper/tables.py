"""The paper's Tables 1 and 2, under both readings of its "n = 6 and d = 10"."""

from typing import Any

from experiment import MEASURES, Setting, arguments, print_table, run_all, run_mdss, run_rl_network

import mdss_plugin as mdss

SETTINGS = [Setting(nonlinear, *sizes) for sizes in ((6, 10), (10, 6)) for nonlinear in (False, True)]
QUICK = ["cdnod-fisherz", "pc", "ges", "boss", "lingam", "notears"]
SLOW = ["cdnod-kci", "rl"]
RL_NETWORK = "MDSS, paper's recipe and RL network"
# The paper's means and standard deviations. Its GES is FGES; neither host has MC or IB.
PRINTED = {
    "linear": {
        RL_NETWORK: "0.98 0.08 0.90 0.11 1.25 1.26",
        "cdnod-kci": "0.60 0.25 0.92 0.09 1.70 1.19",
        "pc, one domain": "0.65 0.25 0.48 0.20 6.00 2.00",
        "pc, pooled": "0.78 0.21 0.28 0.42 6.60 2.69",
        "ges, one domain": "0.70 0.29 0.44 0.32 5.60 2.73",
        "ges, pooled": "0.85 0.17 0.47 0.22 5.10 1.51",
        "lingam, one domain": "0.23 0.21 0.69 0.06 3.40 0.66",
        "lingam, pooled": "0.20 0.22 0.35 0.22 7.40 2.42",
        "notears, one domain": "0.68 0.18 0.71 0.10 4.20 1.21",
        "notears, pooled": "0.73 0.13 0.60 0.13 4.95 1.45",
        "rl, one domain": "0.81 0.11 0.87 0.09 1.50 1.16",
        "rl, pooled": "0.87 0.10 0.37 0.22 7.50 1.24",
        "MC (quoted only)": "0.51 0.37 0.65 0.20 4.35 2.35",
        "IB (quoted only)": "0.40 0.20 0.55 0.17 5.45 1.56",
    },
    "nonlinear": {
        RL_NETWORK: "0.65 0.17 0.80 0.15 2.30 1.39",
        "cdnod-kci": "0.65 0.30 0.64 0.14 2.60 1.20",
        "pc, one domain": "0.35 0.28 0.43 0.28 7.30 2.45",
        "pc, pooled": "0.53 0.31 0.18 0.56 7.80 3.25",
        "ges, one domain": "0.35 0.32 0.44 0.26 7.30 3.10",
        "ges, pooled": "0.48 0.28 0.22 0.45 8.10 3.27",
        "lingam, one domain": "0.13 0.13 0.75 0.13 4.30 0.90",
        "lingam, pooled": "0.28 0.24 0.48 0.24 7.50 2.58",
        "notears, one domain": "0.51 0.37 0.85 0.11 2.55 1.48",
        "notears, pooled": "0.55 0.32 0.69 0.10 3.05 1.14",
        "rl, one domain": "0.52 0.28 0.75 0.10 4.10 1.22",
        "rl, pooled": "0.25 0.18 0.67 0.14 5.00 1.09",
        "MC (quoted only)": "0.18 0.18 0.78 0.11 5.20 1.25",
        "IB (quoted only)": "0.23 0.19 0.82 0.09 4.65 1.31",
    },
}


def run_baselines(setting: Setting, seed: int, methods: list[str]) -> list[dict[str, Any]]:
    problem = setting.draw(seed)
    table = mdss.compare(
        problem.data, problem.domains, problem.dag, methods=methods, timeout=300, seed=seed, progress=False
    )
    table["method"] = (table["method"] + ", " + table["data"]).str.removesuffix(", all domains")
    return table[["method", *MEASURES, "seconds"]].assign(setting=setting).to_dict("records")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--slow-repeats", type=int, default=3, help=f"for {' and '.join(SLOW)}")
    parser.add_argument("--rl-repeats", type=int, help="for MDSS with the RL network (default: --repeats)")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu", help="of that network")
    parser.add_argument("--baselines", nargs="*", default=QUICK, help="the ones that get all repeats")
    parser.add_argument("--variables", type=int, choices=[6, 10], help="only the tables of this size")
    args = parser.parse_args()
    settings = [setting for setting in SETTINGS if args.variables in (None, setting.variables)]
    rl_repeats = args.repeats if args.rl_repeats is None else args.rl_repeats
    runs: list[tuple] = []
    for setting in settings:
        for label, options in (("MDSS, default", {}), ("MDSS, paper's recipe", setting.recipe)):
            runs += [(run_mdss, setting, seed, label, options) for seed in range(args.repeats)]
        runs += [(run_rl_network, setting, seed, RL_NETWORK, args.device) for seed in range(rl_repeats)]
        if args.baselines:
            runs += [(run_baselines, setting, seed, args.baselines) for seed in range(args.repeats)]
        runs += [(run_baselines, setting, seed, SLOW) for seed in range(args.slow_repeats)]
    results = run_all(runs, args)
    for setting in settings:
        print_table(setting, results, PRINTED[setting.kind])


if __name__ == "__main__":
    main()
