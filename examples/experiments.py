"""Find out which variable each of six experiments acted on, and how."""

import mdss_plugin as mdss

problem = mdss.simulate.sample(variables=8, domains=7, rows=200, experiments="hard", seed=1)
result = mdss.discover(problem.data, problem.domains, reference=0)

strongest = result.shifts.sort_values("evidence").groupby("domain").last()
for domain, shift in strongest.iterrows():
    lost = int((result.dag - result.graph_in(domain)).sum())
    print(
        f"Experiment {domain}: {shift['variable']} ({shift['kind']}, {shift['size']:.1f} sd)."
        f" Edges lost: {lost}. True target: {problem.targets[int(domain)][0]}"
    )
