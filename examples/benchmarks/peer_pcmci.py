"""Run tigramite's PCMCI+ for series.py, in the peer's own environment."""

import sys
import time

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

given = np.load(sys.argv[1])
units = given["data"] - given["data"].mean(axis=1, keepdims=True)  # the peer has no domain index
start = time.perf_counter()
search = PCMCI(DataFrame(dict(enumerate(units)), analysis_mode="multiple"), ParCorr())
marks = search.run_pcmciplus(tau_max=int(given["lags"]), pc_alpha=0.01)["graph"]
np.savez(sys.argv[1], seconds=time.perf_counter() - start, graph=np.isin(marks, ["-->", "o-o", "x-x"]))
