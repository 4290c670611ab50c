"""causal-learn's own algorithms with their defaults, for `mdss_plugin.compare`."""

import numpy as np
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.FCMBased.lingam import DirectLiNGAM

from mdss_plugin.hosting import Baseline

from .graphs import matrix_of
from .host import stock


def _cdnod(test: str) -> Baseline:
    def run(data: np.ndarray, domains: np.ndarray) -> np.ndarray:
        return matrix_of(cdnod(data, domains[:, None], indep_test=test, show_progress=False).G)[:-1, :-1]

    return Baseline(run, uses_domains=True)


PC = Baseline(lambda data, _: matrix_of(pc(data, show_progress=False).G))
GES = Baseline(lambda data, _: matrix_of(stock("ges")(data)["G"]))
BOSS = Baseline(lambda data, _: matrix_of(stock("boss")(data, verbose=False)))
LINGAM = Baseline(lambda data, _: DirectLiNGAM().fit(data).adjacency_matrix_.T != 0)
CDNOD_FISHERZ = _cdnod("fisherz")
CDNOD_KCI = _cdnod("kci")
