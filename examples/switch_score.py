"""Switch the score of causal-learn's GES."""

from causallearn.search.ScoreBased.GES import ges

import mdss_plugin as mdss

problem = mdss.simulate.sample(shared_shift=0.6, seed=2)
X = problem.data.to_numpy()

mdss.register()
pooled = ges(X, score_func="local_score_BIC")
ours = ges(X, score_func="local_score_MDS", parameters={"domains": problem.domains})

print(ours["mdss"], end="\n\n")
for name, record in (("local_score_BIC", pooled), ("local_score_MDS", ours)):
    print(f"{name}: SHD {mdss.metrics.shd(record['G'].graph == -1, problem.dag):g}")
