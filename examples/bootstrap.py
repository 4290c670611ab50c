"""How sure is each finding? Count how often it comes back in resamples of a small study."""

import mdss_plugin as mdss

problem = mdss.simulate.sample(domains=6, rows=40, change="mixed", seed=1)
result = mdss.discover(problem.data, problem.domains, bootstrap=50, n_jobs=2)

print(result, end="\n\n")
print("Every pair that a resample joined:")
print(result.bootstrap.to_string(index=False))
