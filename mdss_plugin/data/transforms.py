"""Choose a monotone transform for each skewed column that is never negative, and tell the counts.

The choice follows Box and Cox (JRSS B 26, 1964), one column at a time, given the others as they are then
transformed.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..constants import LEAST_HIDDEN_ROWS, LEAST_VARIANCE_SHARE, TINY
from ..groups import group_means
from ..regression import solve_normal_equations
from .columns import Column
from .counts import gain_as_count, may_be_count
from .sampling import subsample

#: Only a column at least this skewed within domains is transformed: the usual bound of "fairly symmetric".
LEAST_SKEW = 0.5
#: A transform makes a result harder to read. So it must gain more than luck gives, and this much per row.
TRANSFORM_COST, LEAST_TRANSFORM_GAIN = 5.0, 0.01
#: The weight of a column's own normality, against linear relations to the others. At Box and Cox's 1, a
#: skewed cause that acts linearly would be transformed; at 0, nothing would decide for one with weak edges.
SYMMETRY_WEIGHT = 0.1
#: Each tail is winsorised at this share, so that a few wild values make neither skew nor dependence.
WINSORISED_SHARE = 0.01

POWERS = (1.0, 0.5, 0.0)  # as it is, the square root, the log: those that a reader knows
#: Sweeps over the columns. The second lets the first columns answer the choices of the later ones.
SWEEPS = 2
#: A column is regressed on at most so many others, with so many rows for each, so that R^2 is not overfitted.
MOST_REGRESSORS, ROWS_PER_REGRESSOR = 20, 20


@dataclass(frozen=True)
class _Candidate:
    """One transform of one column."""

    column: Column
    seen: np.ndarray  # (rows,): the mask of the measured cells
    scores: np.ndarray  # (rows,): transformed, standardised and winsorised
    own_fit: float  # `SYMMETRY_WEIGHT` times its Box-Cox log likelihood, less the penalty of a transform


def with_transforms(
    columns: list[Column], values: np.ndarray, domains: np.ndarray, further: np.ndarray | None = None
) -> list[Column]:
    """`columns`, with a square root or log where that fits better, and the kind "count" where that does.

    `values` is (columns, rows), with NaN where missing, and `domains` (rows,) has codes from 0. Only numeric
    columns that are never negative are examined, and of those whose kind the user declared, only counts. A
    transform is tried if the column has no named levels and a skewness above `LEAST_SKEW`. Then each
    undeclared column that `may_be_count` is tested as a count, given the other columns as transformed.

    The fits use a `subsample` of the rows. But the choice must be defined in all of them, and in any
    `further` rows (columns, others) that it will meet.
    """
    further = values[:, :0] if further is None else further
    numeric = [i for i, column in enumerate(columns) if not column.is_discrete]
    undecided = [i for i in numeric if columns[i].kind == "count" or not columns[i].declared]
    least = {i: np.nanmin(values[i], initial=np.nanmin(further[i], initial=np.inf)) for i in undecided}
    non_negative = [i for i in undecided if least[i] >= 0]
    with_zeros = [i for i in undecided if least[i] == 0 and not columns[i].declared]
    possible_counts = [i for i in with_zeros if may_be_count(np.append(values[i], further[i]))]
    rows = subsample(np.arange(len(domains)))
    values, domains = values.take(rows, axis=1), domains[rows]

    skews = {i: _skewness(values[i], domains) for i in non_negative if not columns[i].levels}
    # Each choice bears on the next, so the data set the order: the most skewed column goes first.
    skewed = sorted((index for index in skews if skews[index] > LEAST_SKEW), key=lambda index: -skews[index])
    if not skewed and not possible_counts:
        return columns
    transformed = (column.transformed(cells) for column, cells in zip(columns, values, strict=True))
    scores = np.array([_winsorised_z_scores_within(cells, domains) for cells in transformed])
    offsets = {i: _offset_for_zeros(values[i]) if least[i] == 0 else 0.0 for i in skewed}
    candidates = {i: _candidate_transforms(columns[i], values[i], domains, offsets[i]) for i in skewed}

    columns = list(columns)
    for index, candidate in _best_fitting_transforms(candidates, scores).items():
        columns[index] = candidate.column
        scores[index] = candidate.scores
    for index in possible_counts:
        if _is_count(columns[index], values[index], _most_covarying_others(scores, index), domains):
            columns[index] = replace(columns[index], kind="count")
    return columns


def _candidate_transforms(
    column: Column, values: np.ndarray, domains: np.ndarray, offset: float
) -> list[_Candidate]:
    """One candidate for each of the `POWERS` p: the column as ``(x + offset)^p``, or its log for p = 0.

    `values` x (rows,) are 0 or more, not all 0, with NaN where missing. `domains` (rows,) has codes from 0. A
    candidate holds the transformed column's description, the mask of measured rows, its standardised and
    winsorised values (rows,), and `own_fit`. That is `SYMMETRY_WEIGHT` times the column's marginal Box-Cox
    log likelihood, less a penalty unless p = 1, which leaves the column as it is.
    """
    seen = ~np.isnan(values)
    candidates = []
    for power in POWERS:
        changed = replace(column, power=power, offset=0.0 if power == 1 else offset)
        own_fit = SYMMETRY_WEIGHT * _box_cox_likelihood(changed, values[seen], domains[seen])
        if power != 1:
            own_fit -= _penalty(seen.sum())
        scores = _winsorised_z_scores_within(changed.transformed(values), domains)
        candidates.append(_Candidate(changed, seen, scores, own_fit))
    return candidates


def _offset_for_zeros(values: np.ndarray) -> float:
    """The c of log(x + c) or sqrt(x + c) for a column with zeros, from its non-negative `values` (rows,).

    It is the mean of up to `LEAST_HIDDEN_ROWS` consecutive order statistics of the positive values, from
    their 5% quantile on. Some value must be positive. For small counts that gives log(x + 1). A smaller
    offset would make outliers of the zeros.
    """
    positive = np.sort(values[values > 0])
    start = max(len(positive) // 20 - 1, 0)  # the position of the 5% quantile
    # A mean of a few values, since the offset is saved, and a quantile would be some row's own value.
    return float(positive[start : start + LEAST_HIDDEN_ROWS].mean())


def _box_cox_likelihood(column: Column, values: np.ndarray, domains: np.ndarray) -> float:
    """``sum log |dz/dx| - sum_d n_d / 2 log(variance_d)``, for finite `values` x (rows,) in `domains` d.

    That is the log likelihood, up to a constant, if the standardised transform z is Gaussian within domains.
    So that its log is finite, variance_d is ``(sum z^2 + LEAST_VARIANCE_SHARE n_d + 1) / (n_d + 1)``.

    z is ``(x + offset)^power``, or ``log(x + offset)`` for power 0, centred within domains and divided by its
    pooled sd. So ``dz/dx = (power or 1) (x + offset)^(power - 1) / sd``. Unless the power is 1, x + offset
    must be above 0. `domains` (rows,) has codes from 0, and domain d has n_d rows.
    """
    z, sd = _z_scores_within_and_pooled_sd(column.transformed(values), domains)
    counts = np.bincount(domains)
    variances = (np.bincount(domains, z**2) + LEAST_VARIANCE_SHARE * counts + 1) / (counts + 1)
    log_jacobian = len(values) * np.log((column.power or 1) / (sd + TINY))
    if column.power != 1:
        log_jacobian += (column.power - 1) * np.log(values + column.offset).sum()
    return float(log_jacobian - counts @ np.log(variances) / 2)


def _best_fitting_transforms(
    candidates: dict[int, list[_Candidate]], scores: np.ndarray
) -> dict[int, _Candidate]:
    """The best transform for each column of `candidates`, by the better of two runs of coordinate ascent.

    `scores` (columns, rows) is the standardised table. Columns that need the same transform can hold each
    other back, so one run starts with no transform, and one with each column's best marginal fit.
    """
    untransformed = {index: some[0] for index, some in candidates.items()}
    alone = {index: max(some, key=lambda each: each.own_fit) for index, some in candidates.items()}
    runs = [_coordinate_ascent(start, candidates, scores) for start in (untransformed, alone)]
    _, chosen = max(runs, key=lambda run: run[0])
    return chosen


def _coordinate_ascent(
    start: dict[int, _Candidate], candidates: dict[int, list[_Candidate]], scores: np.ndarray
) -> tuple[float, dict[int, _Candidate]]:
    """Choose a transform for each column by `SWEEPS` passes of coordinate ascent, beginning at `start`.

    `scores` (columns, rows) is the standardised table. The dicts are keyed by position in it, and
    `candidates` lists each column's possible transforms. In turn, each column takes the one with the largest
    sum of `own_fit`, its weighted and penalised marginal log likelihood, and the log likelihood gained by
    regression on other columns as they are then transformed.

    Returns the total of those sums in the last pass, and the chosen transforms.
    """
    chosen = dict(start)
    scores = scores.copy()
    for index, candidate in chosen.items():
        scores[index] = candidate.scores
    best_fits = {}
    for _ in range(SWEEPS):
        for index, some in candidates.items():
            regressors = _most_covarying_others(scores, index)
            fits = [each.own_fit + _regression_gain(each, regressors) for each in some]
            chosen[index] = some[int(np.argmax(fits))]
            best_fits[index] = max(fits)
            scores[index] = chosen[index].scores
    return sum(best_fits.values()), chosen


def _regression_gain(candidate: _Candidate, regressors: np.ndarray) -> float:
    """The Gaussian log likelihood ``-n / 2 log(1 - R^2)`` gained by regressing a column on `regressors`.

    `candidate.scores` (rows,) is the column, and the mask `candidate.seen` (rows,) has its n measured rows,
    which alone are used. It and `regressors` (columns, rows) are centred, so no intercept is fitted.
    """
    response = candidate.scores[candidate.seen]
    residuals = response - _least_squares_fit(response, regressors.compress(candidate.seen, axis=1))
    unexplained = residuals @ residuals / (response @ response + TINY)
    return -len(response) / 2 * np.log(unexplained + 1e-12)  # finite for an exact fit too


def _is_count(column: Column, values: np.ndarray, regressors: np.ndarray, domains: np.ndarray) -> bool:
    """Whether the log likelihood gained by modelling `values` (rows,) as counts exceeds the penalty.

    Only the rows that are not NaN are used, which must hold whole numbers from 0. The gain is measured at
    predictions on the scale of the column's transform: the mean in each of the `domains` (a code from 0 for
    each row), plus a linear regression on the centred `regressors` (columns, rows).
    """
    seen = ~np.isnan(values)
    if not seen.any():  # a subsample can miss a column that is seldom measured
        return False
    transformed = column.transformed(values[seen])
    means = group_means(transformed, domains[seen])
    predictions = means + _least_squares_fit(transformed - means, regressors[:, seen])
    return gain_as_count(column, values[seen], predictions) > _penalty(seen.sum())


def _penalty(rows: int) -> float:
    """The log likelihood that a transform, or a count's distribution, must gain."""
    return TRANSFORM_COST + LEAST_TRANSFORM_GAIN * rows


def _least_squares_fit(response: np.ndarray, regressors: np.ndarray) -> np.ndarray:
    """The least-squares fit of `response` (rows,) on `regressors` (columns, rows), with no intercept."""
    return solve_normal_equations(regressors @ regressors.T, regressors @ response) @ regressors


def _most_covarying_others(scores: np.ndarray, index: int) -> np.ndarray:
    """The other columns of `scores` (columns, rows) with the largest absolute covariance with column `index`.

    The columns are centred, so inner products rank the covariances. Returns (chosen columns, rows): at most
    `MOST_REGRESSORS`, and at most one for every `ROWS_PER_REGRESSOR` rows.
    """
    covariances = abs(scores @ scores[index])
    covariances[index] = -1  # so that the column itself sorts last
    count = min(len(scores) - 1, scores.shape[1] // ROWS_PER_REGRESSOR, MOST_REGRESSORS)
    return scores[np.argsort(-covariances, kind="stable")[:count]]


def _z_scores_within_and_pooled_sd(values: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, float]:
    """The finite `values` (rows,) less their domain's mean and over the pooled sd, and that sd.

    `domains` (rows,) has codes from 0. The sd is the root mean square of the deviations, with no correction
    for degrees of freedom. If no deviation exceeds 1e-13 of the largest value, which is rounding, it returns
    zeros and the sd 0.
    """
    deviations = values - group_means(values, domains)
    largest = abs(deviations).max(initial=0)
    if largest <= 1e-13 * abs(values).max(initial=0):
        return np.zeros(len(values)), 0.0
    sd = largest * np.sqrt(np.mean((deviations / largest) ** 2))  # so that the squares cannot overflow
    return deviations / sd, float(sd)


def _winsorised_z_scores_within(values: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """`values` (rows,) centred within `domains` (rows,), over the pooled sd, and winsorised.

    Each tail is clipped at the share `WINSORISED_SHARE` of all rows, and then the overall mean is taken off.
    A NaN is left out of all that, and becomes 0.
    """
    seen = ~np.isnan(values)
    scores = np.zeros(len(values))
    if seen.any():
        z, _ = _z_scores_within_and_pooled_sd(values[seen], domains[seen])
        winsorised = z.clip(*np.quantile(z, [WINSORISED_SHARE, 1 - WINSORISED_SHARE]))
        scores[seen] = winsorised - winsorised.mean()
    return scores


def _skewness(values: np.ndarray, domains: np.ndarray) -> float:
    """The skewness ``m3 / m2^1.5`` of `values` (rows,), centred within `domains` (rows,) and winsorised.

    m2 and m3 are the central moments of the n values that are not NaN, with no small-sample correction. In
    terms of sums it is ``sqrt(n) sum z^3 / (sum z^2)^1.5``.
    """
    scores = _winsorised_z_scores_within(values, domains)[~np.isnan(values)]
    squares = scores**2
    return float(np.sqrt(len(scores)) * (squares @ scores) / (squares.sum() ** 1.5 + TINY))
