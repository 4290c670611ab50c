"""The effect by straight lines, for many sets of covariates at once. It shows which sets need a full fit."""

from collections.abc import Sequence

import numpy as np

from ...constants import JITTER
from .design import Basis, lines_of
from .inference import Estimate
from .sample import Key, Question, Sample
from .standardisation import OUTCOME, step_of


class LinearEffects:
    """Regressions within groups of `OUTCOME` on the cause, on `fixed`, and on some of `optional`."""

    def __init__(
        self, sample: Sample, question: Question, fixed: Sequence[Key], optional: Sequence[Key], rows: float
    ) -> None:
        """The variances are those of so many independent `rows`."""
        cause, step = question.cause, step_of(question, sample)
        column, values = sample.columns[cause], sample.values[cause]
        if column.kind == "nominal":
            own = (values[:, None] == np.unique(values)) * 1.0
            self._contrast = (step.high[0] == np.unique(values)) * 1.0 - (step.low[0] == np.unique(values))
        else:
            line = Basis(column, values, 0).line
            own, self._contrast = (
                line(values),
                (line(step.high) - line(step.low)).mean(axis=0) / (step.distance or 1),
            )
        parts = [own, lines_of(sample, fixed), *(lines_of(sample, [key]) for key in optional)]
        ends = np.cumsum([part.shape[1] for part in parts])
        self._always = np.arange(ends[1])
        self._places = {key: np.arange(*ends[place + 1 : place + 3]) for place, key in enumerate(optional)}
        columns = sample.within(np.column_stack([*parts, sample.values[OUTCOME]]))
        self._covariance = (columns.T * sample.weights) @ columns / sample.weights.sum()
        self._rows, self._log_odds = rows, question.log_odds

    def given(self, covariates: Sequence[Key]) -> Estimate:
        used = np.concatenate([self._always, *(self._places[key] for key in covariates)])
        inverse = np.linalg.inv(self._covariance[np.ix_(used, used)] + JITTER * np.eye(len(used)))
        coefficients, count = inverse @ self._covariance[used, -1], len(self._contrast)
        noise = max(self._covariance[-1, -1] - coefficients @ self._covariance[used, -1], 0.0)
        df = max(self._rows - len(used), 1)
        # As in discriminant analysis, a slope over the variance that is left is in log odds.
        contrast = self._contrast / (noise + JITTER if self._log_odds else 1)
        variance = noise / df * contrast @ inverse[:count, :count] @ contrast
        return Estimate(float(contrast @ coefficients[:count]), float(max(variance, 0)), df)
