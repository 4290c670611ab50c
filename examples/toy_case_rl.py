"""Switch the score of gCastle's RL learner, on the paper's toy case. Needs the rl extra."""

import logging

import numpy as np
from castle.algorithms import RL

import mdss_plugin as mdss

logging.getLogger().setLevel(logging.WARNING)  # importing gCastle set it to INFO
toy = mdss.simulate.toy()
mdss.register("gcastle")

# Stock RL's defaults take about an hour, so it gets a small network and fewer epochs.
small = {"num_stacks": 1, "num_heads": 2, "hidden_dim": 16, "input_dimension": 16}
stock = RL(score_type="BIC", nb_epoch=100, lambda_iter_num=10, **small)
stock.learn(toy.data.to_numpy())

ours = RL(score_type="MDS")
ours.learn(toy.data, domains=toy.domains)

for learner in (stock, ours):
    print(f"{learner.score_type}: SHD {mdss.metrics.shd(learner.causal_matrix, toy.dag):g}")
    print(
        "  " + ", ".join(f"V{i + 1} -> V{j + 1}" for i, j in np.argwhere(np.asarray(learner.causal_matrix)))
    )
