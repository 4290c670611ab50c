"""Fill the missing cells several times, by data augmentation (Tanner and Wong, JASA 82, 1987)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..constants import IMPUTATIONS, TINY
from ..options import Options
from ..progress import progress_bar
from .columns import Column
from .sampling import Sampling

#: Sweeps over the columns before the first imputation, and between two. With half of the information missing,
#: they leave a millionth of the start, and a correlation of 0.03.
FIRST_SWEEPS, SWEEPS_BETWEEN_IMPUTATIONS = 20, 5


@dataclass(frozen=True)
class Gaps:
    """The missing cells, and several random imputations of them."""

    missing: np.ndarray  # variables x rows
    draws: list[np.ndarray]  # for each variable: (imputations, its missing cells)

    def of(self, variables: Iterable[int], rows: np.ndarray | slice = slice(None)) -> "Gaps | None":
        """None if these have no gap."""
        chosen = list(variables)
        if not (missing := self.missing[chosen][:, rows]).any():
            return None
        places = (self.missing[chosen].cumsum(axis=1) - 1)[:, rows]
        return Gaps(
            missing, [self.draws[v][:, at[gap]] for v, at, gap in zip(chosen, places, missing, strict=True)]
        )

    def rescaled(self, factors: np.ndarray, offsets: np.ndarray) -> "Gaps":
        return Gaps(self.missing, [d * f + o for d, f, o in zip(self.draws, factors, offsets, strict=True)])


@dataclass(frozen=True)
class _Variable:
    index: int
    features: slice  # its rows among all features
    levels: np.ndarray | None  # (levels, its features): the standardised indicators of each level


def draw_imputations(
    values: np.ndarray, columns: list[Column], counts: np.ndarray, sampling: Sampling, options: Options
) -> list[np.ndarray]:
    """For each column of `values` (columns x rows, grouped by domain), draws (imputations, its NaN cells).

    Columns, rows and domains are first put in an order that their content decides, and each column gets a
    sign and a scale of its own. So the draws do not depend on how the table was laid out.
    """
    gaps, domains = np.isnan(values), np.repeat(np.arange(len(counts)), counts)
    centres = np.nanmean(values, axis=1, keepdims=True)
    scales = np.ptp(np.where(gaps, centres, values), axis=1, keepdims=True)
    scales[scales == 0] = 1
    scores = np.where(gaps, 0, (values - centres) / scales)
    spreads = scores.std(axis=1, keepdims=True) + 1e-9
    spreads *= np.where((scores**3).sum(axis=1, keepdims=True) < -1e-9, -1, 1)
    scores, scales = scores / spreads, scales * spreads

    # Content that ignores units: how the column's size goes with that of its row.
    by_column = np.argsort((scores**2 + gaps) @ (scores**2).sum(axis=0) ** 2, kind="stable")
    content = np.sqrt(np.arange(2, len(values) + 2)) @ (scores + np.e * gaps)[by_column]
    content += sampling.weights_within(counts)
    by_domain = np.argsort(np.bincount(domains, content**2), kind="stable")
    by_row = np.lexsort((content, np.argsort(by_domain)[domains]))

    discrete = np.array([column.is_discrete for column in columns])
    table = np.where(discrete[:, None], values, np.where(gaps, np.nan, scores))[by_column][:, by_row]
    ordered = [columns[index] for index in by_column]
    drawn = _augment(table, ordered, counts[by_domain], sampling[by_row], options)
    imputations = []
    for index, place in enumerate(np.argsort(by_column)):
        draws = drawn[place][:, np.argsort(by_row[gaps[index, by_row]])]
        imputations.append(draws if discrete[index] else centres[index] + scales[index] * draws)
    return imputations


def _augment(
    values: np.ndarray,
    columns: list[Column],
    counts: np.ndarray,
    sampling: Sampling,
    options: Options,
) -> list[np.ndarray]:
    """Draw in turn each domain's means and covariance, and each cell given the rest of its row.

    The moments are drawn by the Bayesian bootstrap, so that the imputations differ as much as the data allow.
    A discrete column enters as indicators, and its level is drawn as in linear discriminant analysis.
    """
    gaps, domains = np.isnan(values), np.repeat(np.arange(len(counts)), counts)
    rng = np.random.default_rng(options.seed)
    for row, gap in zip(values, gaps, strict=True):
        row[gap] = rng.choice(row[~gap], gap.sum())
    variables, features = _features(values, columns)
    sizes = [variable.features.stop - variable.features.start for variable in variables]
    seen = np.repeat(np.add.reduceat(~gaps, np.cumsum(counts) - counts, axis=1, dtype=int), sizes, axis=0)
    weights, kept = sampling.weights_within(counts), []
    sweeps = range(FIRST_SWEEPS + SWEEPS_BETWEEN_IMPUTATIONS * (IMPUTATIONS - 1) + 1)
    for sweep in progress_bar(options.progress, "Filling gaps", "sweeps", sweeps):
        resampled = Sampling(weights * rng.exponential(size=len(weights))).weights_within(counts)
        means, covariances = _moments(features, resampled, counts, seen)
        precisions = np.linalg.inv(covariances)
        for variable in (variable for variable in variables if gaps[variable.index].any()):
            rows, own = np.flatnonzero(gaps[variable.index]), variable.features
            at = domains[rows]
            offsets = features[:, rows].T - means[at]
            offsets[:, own] = 0
            pull = np.einsum("rij,rj->ri", precisions[:, own][at], offsets)
            stiffness = precisions[:, own, own]
            if variable.levels is None:
                noise = rng.normal(size=pull.shape) * np.sqrt(stiffness[at, 0])
                drawn = means[at, own] - (pull - noise) / stiffness[at, 0]
                features[own, rows], values[variable.index, rows] = drawn.T, drawn[:, 0]
                continue
            away = variable.levels - means[:, None, own]  # (domains, levels, features)
            others = stiffness - np.linalg.inv(covariances[:, own, own])
            tally = np.zeros(away.shape[:2])
            np.add.at(tally, (domains, values[variable.index].astype(int)), resampled)
            prior = np.log(tally + tally.sum(axis=0) / len(domains) + TINY)
            prior -= np.einsum("kli,kij,klj->kl", away, others, away) / 2
            logits = prior[at] - np.einsum("rli,ri->rl", away[at], pull)
            codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
            features[own, rows], values[variable.index, rows] = variable.levels[codes].T, codes
        if sweep >= FIRST_SWEEPS and (sweep - FIRST_SWEEPS) % SWEEPS_BETWEEN_IMPUTATIONS == 0:
            kept.append(values[gaps])
    return np.split(np.array(kept), gaps.sum(axis=1).cumsum()[:-1], axis=1)


def _features(values: np.ndarray, columns: list[Column]) -> tuple[list[_Variable], np.ndarray]:
    variables: list[_Variable] = []
    blocks = []
    for index, (row, column) in enumerate(zip(values, columns, strict=True)):
        start, levels = variables[-1].features.stop if variables else 0, None
        if column.is_discrete:
            indicators = np.eye(max(len(column.levels), 2))[:, 1:]
            levels = indicators / np.maximum(indicators[row.astype(int)].std(axis=0), 0.05)
        blocks.append(row[None] if levels is None else levels[row.astype(int)].T)
        variables.append(_Variable(index, slice(start, start + len(blocks[-1])), levels))
    return variables, np.vstack(blocks)


def _moments(
    features: np.ndarray, weights: np.ndarray, counts: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Means (domains, features) and covariances, shrunk to the pooled one. `seen` counts real cells."""
    starts, size = np.cumsum(counts) - counts, len(features)
    means = np.add.reduceat(features * weights, starts, axis=1) / counts
    centred = np.split((features - np.repeat(means, counts, axis=1)) * np.sqrt(weights), starts[1:], axis=1)
    # Where a domain never measured a variable, nothing in it tells that variable's mean.
    usual = (means * seen).sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True)
    scatter = np.array([part @ part.T for part in centred])
    pooled = scatter.sum(axis=0) / max(counts.sum() - len(counts), 1)
    pooled += np.diag(size / counts.sum() * pooled.diagonal() / 10 + 1e-9)
    # Such a domain's own covariance would mostly echo the earlier draws, so it takes the pooled one.
    own = (counts - 1) / (counts - 1 + 5 * size) * (seen.min(axis=0) / counts) ** 2
    covariances = pooled + own[:, None, None] * (scatter / np.maximum(counts - 1, 1)[:, None, None] - pooled)
    return np.where(seen > 0, means, usual).T, covariances
