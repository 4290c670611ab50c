"""The effects that summaries fix: straight lines into a number, and anything among discrete columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from .. import limits
from ..answers.effects.adjustment import Adjustment
from ..answers.effects.estimation import NEGLIGIBLE, Answer, Reading, estimate
from ..answers.effects.inference import Estimate, UndeterminedError, p_value_of_differences
from ..answers.effects.sample import Question
from ..constants import TINY
from ..data.columns import Column
from ..data.rows import Rows
from ..data.tables import Table
from .summary import Summary

#: The mean of the domains' own effects is right whether or not they differ. The pooled one takes its place
#: only if that at least halves the variance, and no difference shows at this level.
POOLING_GAIN, DIFFERENCE_CHANCE = 2, 0.01


def by_counts(
    summary: Summary, columns: Mapping[str, Column], question: Question, adjustment: Adjustment
) -> Answer:
    """The counts of the combinations of levels are the rows of the discrete columns, which all these are."""
    names = list(dict.fromkeys([question.cause, question.outcome, *adjustment.fixed, *adjustment.optional]))
    limits.refuse_above(
        limits.SIMULATED_CELLS // 10, sum(summary.domains.values()), "rows of counts", "Ask about one domain."
    )
    cells = [(label, cell, n) for label, each in summary.moments.items() for cell, n in each.cells.items()]
    labels, combinations, counts = zip(*cells, strict=True)
    levels = pd.DataFrame(combinations, columns=summary.discrete)
    codes = np.column_stack([pd.Index(columns[name].levels).get_indexer(levels[name]) for name in names])
    table = Table(
        [columns[name] for name in names],
        codes.repeat(counts, axis=0).astype(float),
        pd.Series(labels, dtype="category").repeat(counts).reset_index(drop=True),
    )
    rows = Rows(table, list(summary.moments), pd.DataFrame(), in_time=False, complete_only=False)
    adjustment = replace(adjustment, unjoined=(), confounders=())
    return estimate(rows, question, adjustment, [], [], np.ones(len(rows), bool))


def by_lines(
    summary: Summary, columns: Mapping[str, Column], question: Question, adjustment: Adjustment
) -> Answer:
    """Least squares of a numeric outcome on the cause and the covariates, with even noise in a domain."""
    covariates = list(dict.fromkeys([*adjustment.fixed, *adjustment.optional, *adjustment.unjoined]))
    lines = _Lines(summary, columns, question, covariates)
    best, population = lines.mean_effect(adjustment.best)
    pooled = {choice: lines.pooled((*adjustment.fixed, *choice)) for choice in adjustment.choices}
    ranked = sorted((choice for choice in pooled if pooled[choice]), key=pooled.__getitem__)  # type: ignore[arg-type]
    # As from rows, variables without an edge count only if they move the effect by more than chance.
    rivals = dict.fromkeys(ranked[:1] + ranked[-1:], NEGLIGIBLE * best.margin)
    if adjustment.unjoined and lines.pooled((*adjustment.best, *adjustment.unjoined)):
        rivals[(*adjustment.chosen, *adjustment.unjoined)] = best.margin
    others = [(lines.mean_effect((*adjustment.fixed, *choice))[0], least) for choice, least in rivals.items()]
    alternatives = [Reading.of(other) for other, least in others if abs(other.value - best.value) > least]
    note = "It comes from summaries, so it takes the outcome to be linear in each number, with even noise."
    return Answer(Reading.of(best), alternatives, population=population, notes=[note])


class _Lines:
    """Each domain's scatter of the cause's terms, the covariates' terms and, last, the outcome."""

    def __init__(
        self, summary: Summary, columns: Mapping[str, Column], question: Question, covariates: Sequence[str]
    ) -> None:
        cause, names = columns[question.cause], [question.cause, *covariates, question.outcome]
        terms: list[np.ndarray] = [
            np.eye(len(columns[name].levels) if columns[name].is_discrete else 1) for name in names
        ]
        if cause.is_discrete and question.values:
            low, high = map(int, question.values)
            contrast = terms[0][high] - terms[0][low]
        else:
            contrast = np.diff(question.values or (0, 1))
            terms[0] = np.arange(len(cause.levels))[:, None] if cause.is_discrete else terms[0]
        coding = block_diag(*terms)
        scatter = coding.T @ summary.scatter_of([columns[name] for name in names]) @ coding
        # On the scale of correlations, so that small units are not lost beside large ones.
        sds = np.sqrt(scatter.sum(axis=0).diagonal())
        sds = np.where(sds > 0, sds, 1)
        self._scatter = scatter / np.outer(sds, sds)
        self._contrast = np.pad(contrast, (0, len(sds) - len(contrast))) / sds * sds[-1]
        self._owners = np.repeat(names, [each.shape[1] for each in terms])
        self._cause, self._rows = question.cause, np.array(list(summary.domains.values()))

    def pooled(self, covariates: Sequence[str], domains: slice = slice(None)) -> Estimate | None:
        """With one set of slopes for these domains, and a noise for each. None if that is not determined."""
        used = np.flatnonzero(np.isin(self._owners, [self._cause, *covariates]))
        scatter, rows, contrast = self._scatter[domains], self._rows[domains], self._contrast[used]
        gram = scatter.sum(axis=0)[np.ix_(used, used)]
        inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
        spare = (rows - 1).sum() - np.rint(np.trace(inverse @ gram))
        loadings, weights = np.zeros((2, len(self._owners)))
        loadings[used] = inverse @ contrast
        if spare < 2 or abs(gram @ loadings[used] - contrast).max() > 1e-6 * abs(contrast).max():
            return None
        weights[used], weights[-1] = -inverse @ scatter[:, used, -1].sum(axis=0), 1
        noise = (scatter @ weights @ weights).clip(0) / np.maximum(rows - 1, 1) * (rows - 1).sum() / spare
        variances = noise * (scatter @ loadings @ loadings)
        return _total(
            -contrast @ weights[used], variances, np.maximum(rows - 1, 1) * spare / (rows - 1).sum()
        )

    def mean_effect(self, covariates: Sequence[str]) -> tuple[Estimate, str]:
        """Over the rows of the domains. Then the words for those rows, unless they are all."""
        pooled = self.pooled(covariates)
        if pooled is None:
            raise UndeterminedError(
                "they are too few, or the cause does not vary beside what is adjusted for"
            )
        found = [self.pooled(covariates, slice(domain, domain + 1)) for domain in range(len(self._rows))]
        own, rows = [each for each in found if each], self._rows[[each is not None for each in found]]
        if not own:
            return pooled, ""
        (values, variances, dfs), shares = np.transpose(own), rows / rows.sum()
        mean = _total(shares @ values, shares**2 * variances, dfs)
        if len(own) == len(found) and mean.variance < POOLING_GAIN * pooled.variance:
            return mean, ""
        if not p_value_of_differences(own) < DIFFERENCE_CHANCE:
            return pooled, ""
        some = f"the {rows.sum():,} of {self._rows.sum():,} rows whose domains determine it"
        return mean, "" if len(own) == len(found) else some


def _total(value: float, variances: np.ndarray, dfs: np.ndarray) -> Estimate:
    """With the sum of independent variances, and Satterthwaite's degrees of freedom."""
    shares = variances / (variances.sum() + TINY)
    return Estimate(
        float(value), float(variances.sum()), float(1 / max((shares**2 / dfs).sum(), 1 / dfs.sum()))
    )
