"""The effect through an instrument: a variable that moves the cause, and the outcome only through it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...constants import TINY
from ...regression import COLLINEAR, ols
from ..student import margin
from . import notes
from .design import lines_of
from .inference import Estimate, UndeterminedError, first_slope, pooled
from .panel import without_fixed_effects
from .sample import OUTCOME, Key, Question, Sample

#: Below this first-stage F an instrument is weak (Staiger and Stock, Econometrica 65, 1997).
WEAK_INSTRUMENT = 10.0


class Instrumented(NamedTuple):
    estimate: Estimate  # by two-stage least squares
    bounds: tuple[float, float]  # Anderson and Rubin's, which hold for a weak instrument too
    p_value: float
    first_stage_f: float


class _ReducedForms(NamedTuple):
    """Slopes on the first stage's prediction of the cause. The outcome and the cause are standardised."""

    outcome: Estimate
    cause: Estimate
    total: Estimate  # of their sum, whose variance gives the covariance of the other two
    instruments: int  # their columns
    sd_ratio: float  # the outcome's standard deviation over the cause's


def instrumented(samples: Sequence[Sample], question: Question, covariates: Sequence[Key]) -> Instrumented:
    """Two-stage least squares, as the ratio of the instruments' effects on the outcome and on the cause.

    Both effects are pooled over the imputed `samples`, and the ratio is rescaled to the data's units and the
    change asked about. The variance is the delta method's, and the bounds are Fieller's. The p-value is that
    of the effect on the outcome or, if the bounds are infinite, the larger of the two effects'. The
    first-stage F is the squared t of the effect on the cause, over the number of instrument columns.

    Returns the estimate, its 95% bounds, the p-value and that F. Both effects are slopes on the first stage's
    prediction of the cause, with the outcome and the cause standardised. `total` is the slope of their sum,
    whose variance gives their covariance. `sd_ratio`, the outcome's sd over the cause's, and the count of
    `instruments` columns are taken from the first imputation.
    """
    forms = [_reduced_forms(sample, question, covariates) for sample in samples]
    on_outcome = pooled([each.outcome for each in forms])
    on_cause = pooled([each.cause for each in forms])
    on_total = pooled([each.total for each in forms])
    covariance = (on_total.variance - on_outcome.variance - on_cause.variance) / 2

    ratio = on_outcome.value / on_cause.value
    variance = (
        on_outcome.variance - 2 * ratio * covariance + ratio**2 * on_cause.variance
    ) / on_cause.value**2
    unit = question.change * forms[0].sd_ratio
    estimate = Estimate(unit * ratio, unit**2 * max(variance, 0), on_outcome.df)
    lower, upper = sorted(unit * end for end in _fieller_bounds(on_outcome, on_cause, covariance))
    p_value = on_outcome.p_value if np.isfinite(upper) else max(on_outcome.p_value, on_cause.p_value)
    first_stage_f = on_cause.value**2 / (on_cause.variance + TINY) / forms[0].instruments
    return Instrumented(estimate, (float(lower), float(upper)), p_value, first_stage_f)


def _fieller_bounds(numerator: Estimate, denominator: Estimate, covariance: float) -> tuple[float, float]:
    """Fieller's 95% interval: the r for which ``numerator - r denominator`` is not significantly off 0.

    They satisfy ``a r^2 - 2 b r + c <= 0``, with Student's quantile at the numerator's degrees of freedom.
    Where that set is unbounded, the whole line is returned.
    """
    # The margin at unit variance is Student's 97.5% quantile.
    t_squared = float(margin(1.0, numerator.df)) ** 2
    a = denominator.value**2 - t_squared * denominator.variance
    b = denominator.value * numerator.value - t_squared * covariance
    c = numerator.value**2 - t_squared * numerator.variance
    if a <= 0:
        return -np.inf, np.inf
    root = np.sqrt(max(b**2 - a * c, 0))
    return (b - root) / a, (b + root) / a


def _reduced_forms(sample: Sample, question: Question, covariates: Sequence[Key]) -> _ReducedForms:
    """The slopes of the outcome, the cause and their sum on the instruments' prediction of the cause.

    Each regression is weighted, and has the `covariates` and the fixed effects too. The outcome and the cause
    are first divided by their standard deviations, net of the fixed effects and times the weights' roots.

    The fixed effects are those of the groups (domains or units) and, in a panel, of the times. Columns that
    they absorb are set to 0, and it raises if that is the outcome or the cause. The variances are sandwiches,
    times ``rows / (rows - groups)`` if `sample.clusters` is None. The group codes must run from 0 with none
    unused. Returns the three slopes, the number of instrument columns, and the outcome's sd over the cause's.
    """
    instruments = lines_of(sample, question.instruments)
    count = instruments.shape[1]
    columns = np.column_stack(
        [sample.values[OUTCOME], sample.values[question.cause], instruments, lines_of(sample, covariates)]
    )
    # (rows, columns): the outcome, the cause, `count` instrument columns, then the covariates.
    residuals = without_fixed_effects(sample, columns)
    absorbed = abs(residuals).max(axis=0) <= COLLINEAR * abs(columns).max(axis=0)
    residuals[:, absorbed] = 0
    residuals *= np.sqrt(sample.weights)[:, None]
    sds = residuals[:, :2].std(axis=0)
    if not sds.all():
        raise UndeterminedError(notes.CONSTANT)
    outcome, cause = (residuals[:, :2] / sds).T
    exogenous = residuals[:, 2:]
    # The instruments' part (rows,) of the first stage, which regresses the cause on
    # instruments and covariates.
    prediction = exogenous[:, :count] @ ols(exogenous, cause)[:count]
    design = np.column_stack([prediction, exogenous[:, count:]])

    # Each group's mean has used up a degree of freedom. A clustered variance allows for that itself.
    groups = sample.groups.max() + 1
    inflation = len(sample) / max(len(sample) - groups, 1) if sample.clusters is None else 1

    def slope(response: np.ndarray) -> Estimate:
        found = first_slope(response, design).estimate(sample.clusters)
        return found._replace(variance=found.variance * inflation)

    return _ReducedForms(slope(outcome), slope(cause), slope(outcome + cause), count, float(sds[0] / sds[1]))
