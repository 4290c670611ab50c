"""Other packages' methods, which `mdss_plugin.compare` runs where they are installed."""

import numpy as np

from mdss_plugin.hosting import Baseline


def _by_domain(data: np.ndarray, domains: np.ndarray) -> list[np.ndarray]:
    return [data[domains == domain] for domain in np.unique(domains)]


def _multigroup_lingam(data: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """MultiGroup DirectLiNGAM gives each domain its own graph. Keep the edges that at least half have."""
    import lingam

    weights = lingam.MultiGroupDirectLiNGAM().fit(_by_domain(data, domains)).adjacency_matrices_
    return np.mean(np.array(weights) != 0, axis=0).T >= 1 / 2


def _permscore(data: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """permscore, which takes the first domain as the control. That is `reference`, if one is named."""
    import permscore

    return np.asarray(permscore.fit(_by_domain(data, domains)).graph) != 0


def _flop(data: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """FLOP, which has no notion of domains, on the rows centred within domains and standardised."""
    import flopsearch

    centred = np.vstack([rows - rows.mean(axis=0) for rows in _by_domain(data, domains)])
    return flopsearch.flop(centred / centred.std(axis=0), 2.0, restarts=20) != 0


MULTIGROUP_LINGAM = Baseline(_multigroup_lingam, uses_domains=True, needs="lingam")
PERMSCORE = Baseline(_permscore, uses_domains=True, needs="permscore")
FLOP = Baseline(_flop, uses_domains=True, needs="flopsearch")
