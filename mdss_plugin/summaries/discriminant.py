"""A discrete child of numeric parents, by linear discriminant analysis.

Moments do not fix a logit. They do if the parents are normal within each level of the child, with one
covariance matrix (Cornfield, 1962). So that is assumed for the graph and the changes, and no weight is given.
"""

import math
from dataclasses import replace

import numpy as np

from ..constants import DEPARTURE_COST
from ..graphs import Family, Parents, with_parent
from ..scores.discrete.score import DiscreteScore
from ..scores.gaussian.moments import Moments
from ..scores.gaussian.regressions import Regressions
from ..scores.gaussian.shifts import shifts_of
from ..scores.gaussian.sparse import fit_departures
from ..scores.gaussian.terms import Terms
from ..scores.gaussian.verdicts import verdicts_on
from ..scores.local import LocalScore
from ..scores.mechanism import Change

#: The sd, in log odds, by which a domain's discriminant may miss its logit, as parents are seldom normal.
#: Without it, a shift in a skewed parent passes for a change in the child once the rows are many.
APPROXIMATION_SD = 0.1


class ConditionalGaussianScore(LocalScore):
    """The score of a discrete child y, with discrete parents D and numeric parents x_1 to x_m.

    It needs only counts and moments, as in Andrews, Ramsey and Cooper (2018).
    """

    batches_well = False

    def __init__(self, counts: DiscreteScore, lines: LocalScore) -> None:
        super().__init__(counts.size)
        self._counts = counts
        self._lines = lines

    def evaluate(self, families: list[Family]) -> list[float]:
        return [self._score_of(child, parents) for child, parents in families]

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        return self._counts.estimate_gains(families)

    def _score_of(self, child: int, parents: Parents) -> float:
        """The log score of a discrete `child` y with discrete parents D and numeric ones x_i, by Bayes' rule.

        It is ``score(y | D) + sum_i [score(x_i | y, D, x_<i) - score(x_i | D, x_<i)]``. Each bracket has paid
        the usual penalty for an edge, of which the `_waived` part is given back.
        """
        is_discrete = self._counts.moments.dataset.discrete
        given = tuple(parent for parent in parents if is_discrete[parent])
        total = self._counts(child, given)
        for parent in parents:
            if is_discrete[parent]:
                continue
            with_child, without = self._lines.many([(parent, with_parent(given, child)), (parent, given)])
            total += with_child - without + self._waived(child, parent)
            given = with_parent(given, parent)
        return total

    def _waived(self, child: int, parent: int) -> float:
        """The part of the edge's penalty that a rare `child` is spared, if the pair alone then gains.

        Edges out of a rare variable pay in full. So without that condition a rare cause would be made the
        effect of its own effect, and of that one's other causes.
        """
        waived = self._counts.edge_cost - self._counts.edge_costs[parent, child]
        joined, apart = self._lines.many([(parent, (child,)), (parent, ())])
        return waived if joined - apart + waived > 0 else 0.0


def discriminant_change(
    moments: Moments, child: int, parents: Parents, penalty: float, reference: int | None
) -> Change:
    """Test whether the log odds of a level of the discrete `child`, given `parents`, differ between domains.

    Each level's linear discriminant against the commonest level is tested as a linear regression. The
    evidence is the largest log odds of a change, less the log of the number of tests (Bonferroni). `penalty`
    multiplies the cost of parameters, in nats.

    The kinds of change always include "mean", the intercept. If the evidence is positive, the level with the
    most evidence gives the rest: "weights" if its slopes differ, whether only a few domains differ
    (`sparse`), and how far each does (`shifts`). That is measured from the domain at position `reference`, or
    from a fitted baseline if that is None or was left out of the regression.
    """
    terms, regressions = _discriminants_as_regressions(moments, child, parents)
    batch = len(terms.children)  # one regression for each level but the commonest
    verdicts = verdicts_on(regressions, penalty, noise_may_change=np.zeros(batch, bool))  # a test of each
    clearest = max(verdicts, key=lambda verdict: verdict.change.evidence)
    evidence = clearest.change.evidence - math.log(batch)
    if evidence <= 0:
        return Change(evidence, ("mean",))

    regression = regressions.take([clearest.member])  # a batch of one, which index 0 below selects
    # `active` (batch, domains) marks the domains that the regression uses.
    baseline = reference if reference is not None and regression.active[0, reference] else None
    cost = penalty * DEPARTURE_COST  # for each domain that has its own parameters
    departures = fit_departures(regression, cost, noise_may_change=False, reference=baseline)
    # (domains,): the root of the intercept's precision (`mean_counts`) per row. It turns a size in log odds
    # into sds of one row's working response, the unit in which a logit fitted to rows reports it.
    scales = np.sqrt(regression.mean_counts[0] / moments.counts)
    shifts = tuple(
        replace(shift, size=float(shift.size * scales[shift.domain]))
        for shift in shifts_of(moments, terms, regression, departures)
    )
    kinds = ("mean", "weights") if "weights" in clearest.change.kinds else ("mean",)
    return Change(evidence, kinds, clearest.change.sparse, shifts)


def _discriminants_as_regressions(
    moments: Moments, child: int, parents: Parents
) -> tuple[Terms, Regressions]:
    """For each level against the commonest, a regression whose least-squares fit is the discriminant.

    In a domain, let the two levels have the counts n1 and n0, and the features have the covariance S within
    levels and means that differ by d. The discriminant has the slopes ``S^-1 d``, and the value
    ``log(n1 / n0)`` midway between the means. So the regression gets the means (midpoint, that value) and the
    centred sums of products ``X'X = w S`` and ``X'y = w d``, where w is that value's precision. Its residual
    sum of squares is its degrees of freedom, at least 1, which makes the noise variance 1.

    The child needs two levels or more, and a parent. The features are the parents, and further contrasts of
    the levels of nominal ones. Returns the regressions' columns, and the regressions: a batch of levels - 1.
    """
    # A nominal parent's `level_counts` contrasts are at these positions in `moments`; other parents
    # have none.
    contrasts = [moments.spline_features[parent, : moments.level_counts[parent]] for parent in parents]
    features = np.concatenate([parents, *contrasts])
    # (levels, domains), (levels, domains, features) and (domains, features, features).
    counts, means, covariances = _moments_by_level(moments, child, parents, features)
    commonest = counts.sum(axis=1).argmax()
    others = np.arange(len(counts)) != commonest

    differences = means[others] - means[commonest]  # (batch, domains, features)
    slopes = np.linalg.solve(covariances, differences[..., None])[..., 0]
    distances = (slopes * differences).sum(axis=-1)  # d' S^-1 d (batch, domains)
    precisions = _precisions_of_log_odds(counts[others], counts[commonest], distances)  # w (batch, domains)

    batch, width = len(differences), len(features)
    scatter = np.empty((width + 1, width + 1, *distances.shape))  # the response is last
    scatter[:-1, :-1] = np.moveaxis(covariances, 0, -1)[:, :, None] * precisions
    scatter[:-1, -1] = scatter[-1, :-1] = np.moveaxis(differences, -1, 0) * precisions
    # Explained plus residual sum of squares; `moments.counts` (domains,) are the rows.
    scatter[-1, -1] = distances * precisions + np.maximum(moments.counts - 1 - width, 1)
    midpoints = np.moveaxis(means[others] + means[commonest], -1, 0) / 2
    log_odds = np.log(counts[others] / counts[commonest])
    centres = np.concatenate([midpoints, log_odds[None]])  # (features + 1, batch, domains)

    columns = np.tile(np.append(features, child), (batch, 1))
    # The zeros say that no feature has spline terms.
    terms = Terms(np.full(batch, child), columns, np.zeros((batch, width), int))
    return terms, terms.summarised(moments, scatter, centres, counts=moments.counts, mean_counts=precisions)


def _precisions_of_log_odds(n1: np.ndarray, n0: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The inverse variance (levels, domains) of a discriminant's value midway between two levels' means.

    The variance is ``(1 / n1 + 1 / n0) (1 + D^2 / 4) + APPROXIMATION_SD^2``, for the positive counts `n1`
    (levels, domains) and `n0` (domains,). D^2 is the squared Mahalanobis `distances` (levels, domains)
    between the means, averaged over domains with the weights ``1 / (1 / n1 + 1 / n0)``.
    """
    pair_rows = 1 / (1 / n1 + 1 / n0)
    usual_distance = np.average(distances, axis=1, weights=pair_rows)[:, None]
    return 1 / ((1 + usual_distance / 4) / pair_rows + APPROXIMATION_SD**2)


def _moments_by_level(
    moments: Moments, child: int, parents: Parents, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The child's counts (levels, domains), and the moments of the parents' `features` within its levels.

    Those are the means (levels, domains, features) and covariances (domains, features, features). So that all
    are finite, each level gets half a row at its domain's mean, and each covariance one row of variance 1.

    The covariances are pooled over the levels. `features` are positions in `moments`: first the `parents`,
    then the contrasts of the nominal ones' levels, in the same order. Rows count by their frequency weights.
    """
    dataset = moments.dataset
    # `dataset.values` is (variables, rows). [1:] drops the parent itself, and leaves its contrasts.
    contrasts = [moments.features_of(p, moments.level_counts[p], dataset.values[p])[1:] for p in parents]
    values = np.vstack([dataset.values[list(parents)], *contrasts]).T  # (rows, features)
    codes = np.unique(dataset.unscaled(child), return_inverse=True)[1]  # (rows,): the child's level, from 0
    cells = (codes, dataset.domain_of_row)
    frequencies = np.asarray(dataset.sampling.copies)  # (rows,)
    domain_means = moments.means[features].T  # (domains, features)

    counts = np.full((codes.max() + 1, len(dataset.counts)), 0.5)
    np.add.at(counts, cells, frequencies)
    sums = np.zeros((*counts.shape, len(features)))
    np.add.at(sums, cells, frequencies[:, None] * (values - domain_means[dataset.domain_of_row]))
    deviations = sums / counts[..., None]

    # (domains, features, features): the sums of products about each domain's means.
    total = np.moveaxis(moments.scatter[np.ix_(features, features)], -1, 0)
    between = np.einsum("ldi,ldj->dij", sums, deviations)
    df = np.maximum(moments.counts - len(counts), 0) + 1  # rows less levels, plus the added row
    covariances = (total - between + np.eye(len(features))) / df[:, None, None]
    return counts, domain_means + deviations, covariances
