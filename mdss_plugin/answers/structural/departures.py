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
    """Give each of `domains` coefficients of its own: the pooled ones plus a fitted deviation ("departure").

    `domains` and `unshrunk`, the terms (parents) that may deviate, are indices, and neither may be empty.
    `fit` estimates each domain's deviation with a flat prior, and the pooled predictor as an offset. `data`
    has each row of every domain `imputations` times.

    The returned equation also has the deviations' mean, weighted by each domain's sum of sampling weights
    (`totals`), and a pooled covariance less the part that the deviations' covariances replace. A term is
    marked `absent` in a domain if all its coefficients there are shown to be near 0.
    """
    # Coefficients are flattened from (regressors, outputs). Only a nominal child has several outputs.
    pooled, outputs = mechanism.pooled, mechanism.variable.outputs
    # Each direction's term (k,), and the directions (regressors, k) along which a domain may deviate.
    places, directions = _deviation_directions(mechanism, data, unshrunk)
    with_pooled_offset = data.departing_from(pooled.values.reshape(-1, outputs), directions)
    flat = Prior(np.full(len(places), np.inf))
    own = [fit(with_pooled_offset.in_domain(domain), flat) for domain in domains]

    # Along these directions the domains' variances replace the pooled one, given the other weights.
    # (coefficients, k * outputs): a domain has ``pooled + loadings @ deviation``.
    loadings = np.kron(directions, np.eye(outputs))
    precision = np.linalg.pinv(pooled.covariance, hermitian=True)
    replaced = np.linalg.pinv(loadings.T @ precision @ loadings, hermitian=True)
    # (values, covariance, df): the mean deviation where no domain identifies it.
    no_departure = Coefficients(np.zeros(len(replaced)), replaced, np.full(len(replaced), pooled.df.min()))

    # (len(domains), k * outputs). `absent` is (all domains, terms).
    pooled_along = np.linalg.pinv(loadings) @ pooled.values
    lacking = _shown_near_zero(pooled_along, own, data.counts[domains] / imputations)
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


def _deviation_directions(
    mechanism: FittedMechanism, data: RegressionData, varying: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The k directions in which a domain's coefficients may differ from those pooled over domains.

    `varying` indexes the terms (parents) that may differ, at least one. A spline term has one direction, its
    pooled curve (`shape_of`), which can thus only be scaled. Any other has a unit vector for each regressor.
    Returns each direction's term (k,), and the directions as columns (regressors, k).
    """
    # `owners` (regressors,) is the index of each regressor's term.
    identity = np.eye(len(mechanism.owners))
    # Each is (the term's directions, regressors).
    blocks = [
        shape_of(mechanism, data, place)[None]
        if mechanism.terms[place].curved
        else identity[mechanism.owners == place]
        for place in varying
    ]
    return varying.repeat([len(block) for block in blocks]), np.vstack(blocks).T


def shape_of(mechanism: FittedMechanism, data: RegressionData, place: int) -> np.ndarray:
    """(regressors,): the pooled coefficients of term `place`, scaled so that its effect has a variance of 1.

    The variance is unweighted, and within domains. Other terms' regressors get 0. A nominal child has several
    coefficients ("outputs") for each regressor. Their first left singular vector is then used, signed to
    agree with the first output.
    """
    # `owners` (regressors,) is the index of each regressor's term.
    own = mechanism.owners == place
    # (the term's regressors, outputs)
    weights = mechanism.pooled.values.reshape(len(own), -1)[own]
    direction = np.linalg.svd(weights)[0][:, 0]
    direction *= np.sign(direction @ weights[:, 0]) or 1  # a sign of 0 would erase the direction
    shape = np.zeros(len(own))
    # `within_features` (regressors, rows) is centred within domains.
    shape[own] = direction / ((direction @ data.within_features[own]).std() + JITTER)
    return shape


def _shown_near_zero(pooled: np.ndarray, departures: list[Coefficients], rows: np.ndarray) -> np.ndarray:
    """(domains, k): mark the coefficients ``w = pooled + deviation`` that are shown to be near 0 in a domain.

    `pooled` is (k,), and `rows` (domains,) are the domains' sizes. `departures` has each domain's deviation,
    with values (k,) and a covariance (k, k), from which alone the standard error se is taken.

    A marked w is identified, is insignificant by ``(w / se)^2 <= log(1 + rows)``, and has ``|w| + 2 se``
    below half the mean |w| of the domains where it is significant. With no such domain, none is marked.
    """
    sizes = abs(pooled + np.array([each.values for each in departures]))
    errors = np.sqrt([each.covariance.diagonal() for each in departures])
    determined = np.array([each.determined for each in departures])
    present = determined & (sizes**2 > np.log1p(rows[:, None]) * errors**2)
    usual = (sizes * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    return determined & ~present & (sizes + 2 * errors < usual / 2)
