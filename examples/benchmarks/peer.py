"""Run andrey.boss for speed.py, in the peer's own environment. The last column is the domain."""

import sys
import time

import andrey
import numpy as np

data = np.load(sys.argv[1])["data"]
domain = data.shape[1] - 1
knowledge = andrey.Knowledge(forbidden=[(variable, domain) for variable in range(domain)])
andrey.boss(data[:, -3:], score_func="local_score_cond_gauss", categorical=[2])  # so that no import is timed
start = time.perf_counter()
found = andrey.boss(data, score_func="local_score_cond_gauss", categorical=[domain], knowledge=knowledge)
seconds = time.perf_counter() - start
np.savez(sys.argv[1], seconds=seconds, graph=found.structure.to_numpy()[:-1, :-1] == 1)
