"""Multiple imputation that keeps the outcome's curves and interactions.

It is Bartlett and others' substantive-model-compatible imputation (Statistical Methods in Medical Research
24, 2015). A covariate is proposed from its regression on the other covariates, and accepted by the
likelihood of the outcome's model. The proposals are predictive mean matches, so they are observed values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...constants import IMPUTATIONS, JITTER
from .design import Design, lines_of
from .inference import UndeterminedError
from .regression import Regression
from .sample import Key, Sample
from .standardisation import OUTCOME

#: Sweeps before the first imputation. After it, every sweep gives one.
FIRST_SWEEPS = 3
#: Proposals for each cell in a sweep, beside its present value.
PROPOSALS = 16
#: A donor is among this share of the rows, to either side by prediction.
DONOR_SHARE = 0.05
#: Columns that only help to impute. Those most like the question's own are taken.
MOST_AUXILIARY = 8


def completed_samples(sample: Sample, cause: Key, needed: Sequence[Key]) -> list[Sample]:
    """Copies in which the cause, `OUTCOME` and the `needed` columns have no gap. Other columns may help."""
    needed = list(dict.fromkeys([cause, *needed]))
    if sample.complete([OUTCOME, *needed]).all():
        return [sample]
    if any(np.isfinite(sample.values[key]).sum() < 2 for key in (OUTCOME, *needed)):
        raise UndeterminedError("a column that is needed is missing in nearly all of them")
    covariates = [*needed, *_auxiliary(sample, [OUTCOME, *needed])]
    # An order that the content decides, so that the draws do not depend on that of the table.
    order = np.lexsort([sample.values[key] for key in (*covariates[::-1], OUTCOME)])
    back = np.argsort(order)
    return [each.take(back) for each in _chain(sample.take(order), covariates)]


def _auxiliary(sample: Sample, used: list[Key]) -> list[Key]:
    others = [key for key, cells in sample.values.items() if key not in used and np.isfinite(cells).sum() > 1]
    table = np.column_stack([sample.values[key] for key in (*used, *others)])
    table = np.nan_to_num(table - np.nanmean(table, axis=0))
    table = sample.within(table / np.maximum(abs(table).max(axis=0), 1e-300))
    table /= np.linalg.norm(table, axis=0) + JITTER
    likeness = abs(table[:, len(used) :].T @ table[:, : len(used)]).max(axis=1, initial=0)
    room = min(MOST_AUXILIARY, len(sample) // 20)
    return [others[place] for place in np.argsort(-likeness, kind="stable")[:room] if likeness[place] > 1e-6]


def _chain(sample: Sample, covariates: list[Key]) -> Iterator[Sample]:
    """The first covariate is the cause. Each sweep refits on a Bayesian bootstrap of the rows."""
    rng = np.random.default_rng(0)
    gaps = {key: np.isnan(sample.values[key]) for key in (OUTCOME, *covariates)}
    values = {key: cells.copy() for key, cells in sample.values.items()}
    for key, gap in gaps.items():
        values[key][gap] = rng.choice(values[key][~gap], gap.sum())
    complete = sample.complete(gaps)
    seen, column = ~gaps[OUTCOME], sample.columns[OUTCOME]
    link = "logit" if column.kind == "binary" else "identity"
    response = column.transformed(sample.values[OUTCOME])
    design = Design(replace(sample, values=values), covariates[0], covariates[1:], link)
    for sweep in range(FIRST_SWEEPS + IMPUTATIONS):
        current = replace(sample, values=values, weights=sample.weights * rng.exponential(size=len(sample)))
        matrix = design(values, sample.groups)
        # The first fit is spared the random start. A group without such rows keeps an intercept.
        trusted = complete if not sweep and complete.sum() > 3 * matrix.shape[1] else seen
        fitted_on = replace(current, weights=current.weights * np.where(trusted, 1, 1e-9))
        fit = Regression(matrix, design.blocks, column.transformed(values[OUTCOME]), fitted_on, link)
        variance = np.average((response - fit.fitted)[trusted] ** 2, weights=sample.weights[trusted])
        if not seen.all():
            values[OUTCOME][~seen] = _matches(current, OUTCOME, fit.fitted, ~seen, 1, rng)[:, 0]
        if sweep >= FIRST_SWEEPS:
            yield replace(sample, values={key: cells.copy() for key, cells in values.items()})
        for key in (key for key in covariates if gaps[key].any()):
            rows = np.flatnonzero(gaps[key])
            predicted = _predicted(current, key, [other for other in covariates if other != key], gaps[key])
            proposed = np.c_[values[key][rows], _matches(current, key, predicted, gaps[key], PROPOSALS, rng)]
            copies = rows.repeat(PROPOSALS + 1)
            tried = {other: values[other][copies] for other in covariates} | {key: proposed.ravel()}
            means = fit.mean(fit.predictor(design(tried, sample.groups[copies]), sample.groups[copies]))
            errors = np.nan_to_num(response[copies] - means).reshape(proposed.shape)
            likelihoods = (
                np.log1p(-abs(errors)) if link == "logit" else -(errors**2) / (2 * variance + 1e-300)
            )
            chosen = (likelihoods + rng.gumbel(size=proposed.shape)).argmax(axis=1)
            values[key][rows] = proposed[np.arange(len(rows)), chosen]


def _predicted(sample: Sample, key: Key, others: list[Key], gap: np.ndarray) -> np.ndarray:
    """(rows,): by ridge regression on the groups and the others. For levels, their best-predicted score."""
    column, values = sample.columns[key], sample.values[key]
    target = lines_of(sample, [key]) if column.kind == "nominal" else column.transformed(values)[:, None]
    if not target.shape[1]:
        return np.zeros(len(sample))
    observed = replace(sample, weights=sample.weights * np.where(gap, 1e-9, 1))
    design, centred = observed.within(lines_of(sample, others)), observed.within(target)
    weighted = design.T * observed.weights
    ridge = observed.weights.mean() * np.eye(len(weighted))
    fitted = target - centred + design @ np.linalg.solve(weighted @ design + ridge, weighted @ centred)
    if column.kind != "nominal":
        return fitted[:, 0]
    return fitted @ np.linalg.eigh(np.atleast_2d(np.cov(fitted.T)))[1][:, -1]


def _matches(
    sample: Sample, key: Key, predicted: np.ndarray, gap: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(gaps, count): values of rows with like predictions. A number takes the donor's residual."""
    column, values = sample.columns[key], sample.values[key]
    # Ties are broken by lot, so that equal predictions share all their donors.
    ranked = (
        predicted + 1e-6 * np.ptp(predicted) * rng.random(len(gap))
        if np.ptp(predicted)
        else rng.random(len(gap))
    )
    donors = np.flatnonzero(~gap)[np.argsort(ranked[~gap])]
    reach = max(int(DONOR_SHARE * len(donors)), 3)
    if column.is_discrete:  # no residual makes up for a distant donor
        reach = max(int(np.sqrt(len(donors)) / 2), 3)
    cumulative = np.append(0, sample.weights[donors].cumsum())
    places = np.searchsorted(ranked[donors], ranked[gap])
    low, high = (cumulative[np.clip(places + side * reach, 0, len(donors)), None] for side in (-1, 1))
    drawn = np.searchsorted(cumulative, low + (high - low) * rng.random((gap.sum(), count))) - 1
    chosen = donors[drawn.clip(0, len(donors) - 1)]
    if column.is_discrete:
        return values[chosen]
    wanted = predicted[gap, None] + column.transformed(values[chosen]) - predicted[chosen]
    observed = np.unique(values[~gap])
    scale = column.transformed(observed)
    return observed[np.searchsorted((scale[1:] + scale[:-1]) / 2, wanted)]
