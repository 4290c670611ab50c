"""The effects that summaries fix: straight lines into a number, and anything among discrete columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from .. import limits
from ..answers.effects.adjustment import Adjustment
from ..answers.effects.estimation import Answer, Reading, estimate, extreme_choices
from ..answers.effects.inference import Estimate, UndeterminedError, p_value_of_differences
from ..answers.effects.notes import TOO_FEW_ROWS
from ..answers.effects.sample import Question
from ..answers.student import satterthwaite_df
from ..data.columns import Column
from ..data.rows import Rows
from ..data.tables import Table
from . import notes
from .summary import Summary

#: The mean of the domains' own effects is right whether or not they differ. The pooled effect takes its place
#: only if it divides the variance by this, as it does where domains are small.
POOLING_GAIN = 2
#: Nor are effects pooled that differ with a p-value below this.
DIFFERENCE_LEVEL = 0.01


def by_counts(
    summary: Summary, columns: Mapping[str, Column], question: Question, adjustment: Adjustment
) -> Answer:
    """Estimate an effect among discrete columns, from rows that are rebuilt exactly from a summary's counts.

    Each combination of levels is repeated as often as its domain counted it. The rows have the cause, the
    outcome and the covariates `adjustment.fixed` and `adjustment.optional`. So the covariates that serve only
    further checks (`unjoined`) or mediation (`confounders`) are removed from `adjustment`. An
    `InputError` is raised if the rows, counted as ten cells each, exceed the limit on simulated cells.
    """
    total = sum(summary.domains.values())
    limits.refuse_above(limits.SIMULATED_CELLS // 10, total, "rows of counts", "Ask about one domain.")
    names = list(dict.fromkeys([question.cause, question.outcome, *adjustment.fixed, *adjustment.optional]))
    # (domain label, a tuple with the level of each discrete column, its count of rows).
    cells = [(label, cell, n) for label, each in summary.moments.items() for cell, n in each.cells.items()]
    labels, combinations, counts = zip(*cells, strict=True)
    levels = pd.DataFrame(combinations, columns=summary.discrete)
    # (combinations, names): the position of each level among its column's levels.
    codes = np.column_stack([pd.Index(columns[name].levels).get_indexer(levels[name]) for name in names])
    table = Table(
        [columns[name] for name in names],
        codes.repeat(counts, axis=0).astype(float),
        pd.Series(labels, dtype="category").repeat(counts).reset_index(drop=True),
    )
    # The empty frame stands for no time periods.
    rows = Rows(table, list(summary.moments), pd.DataFrame(), in_time=False, complete_only=False)
    adjustment = replace(adjustment, unjoined=(), confounders=())
    return estimate(rows, question, adjustment, past=[], excluded=[], target=np.ones(len(rows), bool))


def by_lines(
    summary: Summary, columns: Mapping[str, Column], question: Question, adjustment: Adjustment
) -> Answer:
    """An effect on a numeric outcome, by least squares on the cause and the covariates.

    The alternatives come from the `extreme_choices` of covariates, ranked by their pooled effects.
    """
    covariates = list(dict.fromkeys([*adjustment.fixed, *adjustment.optional, *adjustment.unjoined]))
    regression = MomentRegression(summary, columns, question, covariates)
    best, population = regression.mean_effect(adjustment.best)

    def pooled_value(choice: tuple[str, ...]) -> float | None:
        pooled = regression.pooled_effect((*adjustment.fixed, *choice))
        return None if pooled is None else pooled.value

    least_moves = extreme_choices(adjustment, adjustment.unjoined, best.margin, pooled_value)
    alternatives = []
    for choice, least_move in least_moves.items():
        other, _ = regression.mean_effect((*adjustment.fixed, *choice))
        if abs(other.value - best.value) > least_move:
            alternatives.append(Reading.of(other))
    return Answer(Reading.of(best), alternatives, population=population, notes=[notes.ON_EFFECT])


class MomentRegression:
    """Regressions of the outcome on the cause and some of the `covariates`, from each domain's scatter."""

    def __init__(
        self, summary: Summary, columns: Mapping[str, Column], question: Question, covariates: Sequence[str]
    ) -> None:
        """Store each domain's centred cross-products of the cause, `covariates` and the numeric outcome.

        A numeric column is one term, and a discrete covariate an indicator per level. The cause's terms come
        first and the outcome is last. Each term is divided by the root of its sum of squares over all
        domains. The contrast c is rescaled so that c'b, for slopes b of the scaled terms, is the effect in
        the outcome's own units.
        """
        names = [question.cause, *covariates, question.outcome]
        # (the cause's levels or 1, its terms), and (its terms,).
        cause_coding, contrast = _coding_of_cause(columns[question.cause], question.values)
        widths = [len(columns[name].levels) if columns[name].is_discrete else 1 for name in names[1:]]
        coding = block_diag(cause_coding, np.eye(sum(widths)))
        # (domains, terms, terms).
        scatter = coding.T @ summary.scatter_of([columns[name] for name in names]) @ coding
        # On the scale of correlations, so that small units are not lost beside large ones.
        scales = np.sqrt(scatter.sum(axis=0).diagonal())
        scales = np.where(scales > 0, scales, 1)

        self._scatter = scatter / np.outer(scales, scales)  # (domains, terms, terms)
        self._contrast = np.pad(contrast, (0, sum(widths))) / scales * scales[-1]  # (terms,)
        self._column_of_term = np.repeat(names, [len(contrast), *widths])
        self._cause = question.cause
        self._rows = np.array(list(summary.domains.values()))  # (domains,): the counts of rows

    def pooled_effect(self, covariates: Sequence[str], domains: slice = slice(None)) -> Estimate | None:
        """The effect c'b, for slopes b that these `domains` share, each with its own intercept and noise.

        With each domain's scatter G_k of the cause and `covariates`, and ``a = (sum G_k)^+ c``, the variance
        is ``sum s_k^2 a' G_k a``. s_k^2 is the domain's residual sum of squares over its share of the degrees
        of freedom. None if the contrast c is not estimable, or under two degrees of freedom are left.

        `_scatter` is (domains, terms, terms), centred within domains, with the outcome last. `_contrast`
        (terms,) is c, `_column_of_term` (terms,) names each term's column, and `_rows` (domains,) counts the
        rows. A domain's share is in proportion to its rows less 1. Returns the value, its variance and
        Satterthwaite's degrees of freedom.
        """
        used = np.flatnonzero(np.isin(self._column_of_term, [self._cause, *covariates]))
        scatter, contrast = self._scatter[domains], self._contrast[used]
        grams = scatter[:, used[:, None], used]  # G_k: (domains, used, used)
        gram = grams.sum(axis=0)
        inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
        loadings = inverse @ contrast  # a
        within_df = self._rows[domains] - 1
        residual_df = within_df.sum() - np.rint(np.trace(inverse @ gram))  # the trace is the rank
        is_estimable = abs(gram @ loadings - contrast).max() <= 1e-6 * abs(contrast).max()
        if residual_df < 2 or not is_estimable:
            return None

        crossed = scatter[:, used, -1]  # (domains, used): the products with the outcome
        coefficients = inverse @ crossed.sum(axis=0)
        # (domains,): the residual sums of squares.
        squares = scatter[:, -1, -1] - 2 * crossed @ coefficients + grams @ coefficients @ coefficients
        dfs = np.maximum(within_df, 1) * residual_df / within_df.sum()
        variances = np.maximum(squares, 0) / dfs * (grams @ loadings @ loadings)
        return _with_summed_variances(contrast @ coefficients, variances, dfs)

    def mean_effect(self, covariates: Sequence[str]) -> tuple[Estimate, str]:
        """The row-weighted mean of the effects fitted in each domain alone, or else the pooled-slope effect.

        The mean is over the domains that have an estimate. It is taken if all do and its variance is under
        `POOLING_GAIN` times the pooled one, or if the domains' effects differ at the level
        `DIFFERENCE_LEVEL`. Also returns a phrase for the rows that the effect covers, or "" for all. Raises
        an `UndeterminedError` if even the pooled effect cannot be estimated.
        """
        pooled = self.pooled_effect(covariates)
        if pooled is None:
            raise UndeterminedError(TOO_FEW_ROWS)
        by_domain = [self.pooled_effect(covariates, slice(k, k + 1)) for k in range(len(self._rows))]
        own = [effect for effect in by_domain if effect is not None]
        if not own:
            return pooled, ""
        # `_rows` (domains,) has each domain's count of rows.
        rows = self._rows[[effect is not None for effect in by_domain]]
        shares = rows / rows.sum()
        values, variances, dfs = np.transpose(own)  # each estimate is (value, variance, degrees of freedom)
        mean = _with_summed_variances(shares @ values, shares**2 * variances, dfs)

        has_all = len(own) == len(by_domain)
        if has_all and mean.variance < POOLING_GAIN * pooled.variance:
            return mean, ""
        if p_value_of_differences(own) < DIFFERENCE_LEVEL:
            return mean, "" if has_all else notes.on_some_domains(rows.sum(), self._rows.sum())
        return pooled, ""


def _coding_of_cause(cause: Column, values: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
    """The cause's coding: a matrix (levels or 1, regression terms), and the effect's contrast (terms,).

    `values` are the cause's two settings (from, to), as level codes if it is discrete. A numeric cause is one
    term, whose contrast is ``to - from``, or 1 without `values`. A discrete one has an indicator per level,
    and the contrast +1 at "to" and -1 at "from". Without `values`, its levels count as 0, 1, 2 and so on, and
    the effect is that of one step.
    """
    if not cause.is_discrete:
        return np.eye(1), np.diff(values or (0, 1))
    if not values:
        return np.arange(len(cause.levels))[:, None], np.ones(1)
    indicators = np.eye(len(cause.levels))
    return indicators, indicators[int(values[1])] - indicators[int(values[0])]


def _with_summed_variances(value: float, variances: np.ndarray, dfs: np.ndarray) -> Estimate:
    """An estimate whose variance is a sum of independent parts, with Satterthwaite's degrees of freedom."""
    return Estimate(float(value), float(variances.sum()), float(satterthwaite_df(variances, dfs)))
