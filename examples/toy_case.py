"""The paper's toy case (A.9): V1 -> V2 -> V3 -> V4, where only V3's mechanism is the same in every domain."""

import mdss_plugin as mdss
from mdss_adapters.causal_learn import ges

toy = mdss.simulate.toy()
X, names = toy.data.to_numpy(), list(toy.data)

for title, score, parameters in (
    ("Pooled, the shifts add false edges", "local_score_BIC", None),
    ("Stage 1 finds the skeleton", "local_score_augmented", {"domains": toy.domains}),
    ("Stage 2 orients the edge between two changing variables", "local_score_MDS", {"domains": toy.domains}),
):
    graph = ges(X, score, parameters=parameters, node_names=names)["G"]
    print(f"{title}: SHD {mdss.metrics.shd(graph.graph == -1, toy.dag):g}")
    print("  " + ", ".join(map(str, graph.get_graph_edges())))
