"""The effect by linear regression, for many sets of covariates. It shows which sets need a full fit."""

from collections.abc import Sequence

import numpy as np

from ...constants import JITTER
from .basis import indicators, linear_term
from .design import lines_of
from .inference import Estimate
from .sample import OUTCOME, Key, Question, Sample
from .standardisation import step_of


class LinearEffects:
    """Regressions within groups of `OUTCOME` on the cause, on `fixed`, and on some of `optional`."""

    def __init__(
        self, sample: Sample, question: Question, fixed: Sequence[Key], optional: Sequence[Key], rows: float
    ) -> None:
        """Form the weighted covariance from which linear effects follow for any set of optional covariates.

        `_covariance` (columns, columns) is within groups (domains or units). Its columns are, in order, the
        linear ones of the cause, of the `fixed` covariates and of each `optional` one, and last the outcome.
        `_always` has the positions of the first two kinds, and `_places` those of each optional covariate.
        `_contrast` (cause's columns,) turns the cause's slopes into the effect. `rows` is the n for standard
        errors, which differs from the sample's size if that was simulated.
        """
        self._rows = rows
        self._log_odds = question.log_odds
        cause_columns, self._contrast = _cause_columns(sample, question)
        parts = [cause_columns, lines_of(sample, fixed)]
        end = parts[0].shape[1] + parts[1].shape[1]
        self._always = np.arange(end)
        self._places = {}
        for key in optional:
            parts.append(lines_of(sample, [key]))
            self._places[key] = end + np.arange(parts[-1].shape[1])
            end += parts[-1].shape[1]
        columns = sample.within(np.column_stack([*parts, sample.values[OUTCOME]]))
        self._covariance = (columns.T * sample.weights) @ columns / sample.weights.sum()

    def given(self, covariates: Sequence[Key]) -> Estimate:
        """The least-squares effect with these optional `covariates` added, with its classical variance.

        For log odds the effect is divided by the residual variance, as in linear discriminant analysis. The
        degrees of freedom are the rows less the slopes; the groups' intercepts are not counted.

        `_covariance` (columns, columns) is the within-group covariance, with the cause's k columns first
        and the outcome last. `_always` has the positions of the cause and the fixed covariates, and
        `_places` those of each optional one. The effect is `_contrast` (k,) times the cause's slopes.
        `_rows` is the sample size.
        """
        used = np.concatenate([self._always, *(self._places[key] for key in covariates)])
        inverse = np.linalg.inv(self._covariance[np.ix_(used, used)] + JITTER * np.eye(len(used)))
        with_outcome = self._covariance[used, -1]
        coefficients = inverse @ with_outcome
        residual_variance = max(self._covariance[-1, -1] - coefficients @ with_outcome, 0.0)
        df = max(self._rows - len(used), 1)
        contrast = self._contrast / (residual_variance + JITTER) if self._log_odds else self._contrast
        cause = slice(len(contrast))
        variance = residual_variance / df * contrast @ inverse[cause, cause] @ contrast
        return Estimate(float(contrast @ coefficients[cause]), float(max(variance, 0)), df)


def _cause_columns(sample: Sample, question: Question) -> tuple[np.ndarray, np.ndarray]:
    """The cause's linear columns (rows, k), and the contrast (k,) of their slopes that is the effect.

    A nominal cause has an indicator of every level that occurs, and any other one standardised column. The
    contrast is the unweighted mean difference between those columns at the high and at the low values of the
    cause, `step.high` and `step.low` (rows,). Dividing by `step.distance` makes it per unit of the cause
    where no two values were given; otherwise that distance is 1.
    """
    column = sample.columns[question.cause]
    values = sample.values[question.cause]
    step = step_of(question, sample)
    if column.kind == "nominal":
        levels = np.unique(values)
        own, low, high = (indicators(each, levels) for each in (values, step.low, step.high))
    else:
        own, low, high = map(linear_term(column, values), (values, step.low, step.high))
    return own, (high - low).mean(axis=0) / step.distance
