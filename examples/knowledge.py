"""Background knowledge settles what the data cannot: here nothing changes, so a chain has no direction."""

import numpy as np

import mdss_plugin as mdss

problem = mdss.simulate.sample(dag=np.eye(4, k=1), changing_probability=0)
data = problem.data.set_axis(["age", "exercise", "weight", "pressure"], axis=1)

print(mdss.discover(data, problem.domains), end="\n\n")

known = mdss.Knowledge(
    tiers=[["age"], ["exercise", "weight", "pressure"]],
    required=[("weight", "pressure")],
    forbidden=[("pressure", "exercise")],
)
print(mdss.discover(data, problem.domains, knowledge=known))
