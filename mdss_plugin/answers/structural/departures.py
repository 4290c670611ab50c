"""Weights that differ between domains: each domain's departure from the pooled ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...constants import JITTER
from .mechanism import FittedMechanism
from .pooling import Coefficients, over_domains
from .priors import Prior
from .regression_data import RegressionData


def with_departures(
    mechanism: FittedMechanism,
    data: RegressionData,
    domains: np.ndarray,
    unshrunk: np.ndarray,
    fit: Callable[[RegressionData, Prior], Coefficients],
    imputations: int,
) -> FittedMechanism:
    """Give each of `domains` weights of its own, as the pooled ones plus a fitted deviation.

    Only the terms at the places `unshrunk` deviate, and a curve only in size. `fit` estimates each deviation
    with a flat prior, and the pooled predictor as an offset. `data` has each row of every domain
    `imputations` times. A term whose weights are all `_without_effect` in a domain is marked absent there.
    """
    pooled, outputs = mechanism.pooled, mechanism.outputs
    places, directions = _directions(mechanism, data, unshrunk)
    departing = data.departing_from(pooled.values.reshape(-1, outputs), directions)
    flat = Prior(np.full(len(places), np.inf))
    own = [fit(departing.in_domain(domain), flat) for domain in domains]

    # Along these directions the domains' variances replace the pooled one, given the other weights.
    loadings = np.kron(directions, np.eye(outputs))
    precision = np.linalg.pinv(pooled.covariance, hermitian=True)
    replaced = np.linalg.pinv(loadings.T @ precision @ loadings, hermitian=True)
    no_departure = Coefficients(np.zeros(len(replaced)), replaced, np.full(len(replaced), pooled.df.min()))

    lacking = _without_effect(
        np.linalg.pinv(loadings) @ pooled.values, own, data.counts[domains] / imputations
    )
    absent = mechanism.absent.copy()
    for place in unshrunk:
        absent[domains, place] = lacking[:, places.repeat(outputs) == place].all(axis=1)
    return replace(
        mechanism,
        pooled=pooled._replace(covariance=pooled.covariance - loadings @ replaced @ loadings.T),
        loadings=loadings,
        mean_departure=over_domains(own, data.totals[domains], no_departure),
        departures=dict(zip(domains.tolist(), own, strict=True)),
        absent=absent,
    )


def _directions(
    mechanism: FittedMechanism, data: RegressionData, varying: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The k directions in which a domain's weights of the terms at `varying` may differ from the pooled.

    A curve has one, its `shape_of`. Any other term has one for each feature. Returns the place of each
    direction's term (k,), and the directions (features, k).
    """
    identity = np.eye(len(mechanism.owners))
    blocks = [
        shape_of(mechanism, data, place)[None]
        if mechanism.terms[place].curved
        else identity[mechanism.owners == place]
        for place in varying
    ]
    return varying.repeat([len(block) for block in blocks]), np.vstack(blocks).T


def shape_of(mechanism: FittedMechanism, data: RegressionData, place: int) -> np.ndarray:
    """(features,): one term's pooled weights, scaled so that its effect has a variance of 1 within domains.

    With several outputs it is their first singular vector, signed as the first output. Other terms get 0.
    """
    own = mechanism.owners == place
    weights = mechanism.pooled.values.reshape(len(own), -1)[own]
    direction = np.linalg.svd(weights)[0][:, 0]
    direction *= np.sign(direction @ weights[:, 0]) or 1
    shape = np.zeros(len(own))
    shape[own] = direction / ((direction @ data.within_features[own]).std() + JITTER)
    return shape


def _without_effect(pooled: np.ndarray, departures: list[Coefficients], rows: np.ndarray) -> np.ndarray:
    """(domains, k): mark the weights w = ``pooled + departure`` that are shown to be absent in a domain.

    Such a w is identified, is insignificant by ``(w / se)^2 <= log(1 + rows)``, and has ``|w| + 2 se`` below
    half the mean |w| of the domains where it is significant. `pooled` is (k,), and `rows` (domains,).
    """
    sizes = abs(pooled + np.array([each.values for each in departures]))
    errors = np.sqrt([each.covariance.diagonal() for each in departures])
    determined = np.array([each.determined for each in departures])
    present = determined & (sizes**2 > np.log1p(rows[:, None]) * errors**2)
    usual = (sizes * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    return determined & ~present & (sizes + 2 * errors < usual / 2)
