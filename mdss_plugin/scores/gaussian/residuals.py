"""What the rows show of a regression's noise, and its first two moments do not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from ...constants import SPREAD_COST, TINY
from .dense import noise_by_domain
from .moments import Moments
from .regressions import Regressions
from .terms import Terms


@dataclass(frozen=True)
class Spread:
    """Noise whose variance depends on the parents: ``log variance = b t + c t^2``, t = tanh(signal)."""

    log_variances: np.ndarray  # (batch, rows): 0 where that does not pay
    gain: np.ndarray  # (batch,): in log likelihood per row, less its price


class Residuals:
    """Of a batch of regressions, on the rows of `Moments.sample`. Arrays have the axes (batch, rows)."""

    def __init__(self, moments: Moments, terms: Terms) -> None:
        self._moments, self._terms, self._sample = moments, terms, moments.sample
        self.regressions = regressions = terms.regressions(moments)
        self._columns = terms.columns(moments)
        self.used = self._sample.spread_out(regressions.counts > 1)
        #: The independent rows that the used ones equal.
        self.rows = np.maximum(self.used.sum(axis=-1) * min(moments.rows / moments.dataset.rows, 1), 1)

        contrasts = np.repeat(regressions.pooled.contrast[..., None], len(moments.counts), axis=-1)
        own = np.zeros_like(contrasts)
        own[: terms.varying], own[-1] = -regressions.own.weights, 1
        contrasts = np.where(regressions.prefers_own, own, contrasts)
        values = np.einsum("ibr,ibr->br", self._columns, self._sample.spread_out(contrasts))
        #: About each domain's own mean, and under its own weights where those pay.
        self.values = self.centred(values) * self.used

    @cached_property
    def standardised(self) -> np.ndarray:
        """With variance 1 in every domain, as far as its rows tell its variance."""
        counts = self._sample.counts
        precisions = noise_by_domain(self.regressions).precisions * counts / np.maximum(counts - 1, 1)
        return self._unit(self.values * self._sample.spread_out(np.sqrt(precisions)))

    @cached_property
    def spread(self) -> Spread:
        """One scoring step of the gamma regression of the squared residuals, within domains."""
        signal = np.einsum("ibr,ib->br", self._columns[:-1], self.regressions.pooled.coefficients)
        signal -= signal.mean(axis=-1, keepdims=True)
        bounded = np.tanh(signal / (signal.std(axis=-1, keepdims=True) + 1e-9))
        features = np.array([bounded, bounded**2])
        centred, squares = self.centred(features) * self.used, self.standardised**2
        gram = np.einsum("ibr,jbr->bij", centred, centred) + np.eye(2)
        slopes = np.linalg.solve(gram, np.einsum("ibr,br->bi", centred, squares)[..., None])[..., 0]
        gain = -np.log(self.mean(squares * np.exp(-np.einsum("ibr,bi->br", centred, slopes))) + TINY) / 2
        # Heavy tails make squares scatter more, and so make a chance gain larger.
        gain -= SPREAD_COST * np.maximum((self.mean(squares**2) - 1) / 2, 1) / self.rows
        gain = np.where(squares.any(axis=-1), np.maximum(gain, 0), 0)
        return Spread(np.einsum("ibr,bi->br", features, slopes * (gain > 0)[:, None]), gain)

    @property
    def noise(self) -> np.ndarray:
        """`standardised`, and freed of a spread that depends on the parents."""
        return self._unit(self.standardised * np.exp(-self.centred(self.spread.log_variances) / 2))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Over the used rows."""
        return (values * self.used).sum(axis=-1) / np.maximum(self.used.sum(axis=-1), 1)

    def weighted_regressions(self) -> Regressions:
        """The regressions with each row weighted by the precision that its parents give it."""
        moments, sample, weights = self._moments, self._sample, np.exp(-self.spread.log_variances)
        totals = sample.sums(weights)
        means = sample.sums(self._columns * weights) / totals
        centred = self._columns - sample.spread_out(means)
        scatter = np.array([sample.sums(centred * (column * weights)) for column in centred])
        rows = np.maximum(moments.dataset.counts, moments.counts)  # of data, if these are stand-ins
        counts = np.maximum(moments.counts * sample.counts / rows, 1)
        scatter *= counts / sample.counts
        mean_counts = moments.mean_counts * totals / rows
        return self._terms.summarised(moments, scatter, means, counts, mean_counts)

    def chance_of_equal_noise(self) -> np.ndarray:
        """A p-value that each regression's noise is alike in all domains, which heavy tails do not fool.

        It is the Brown-Forsythe F test or its contrasts of one domain with all, under Bonferroni's bound.
        """
        sample, values = self._sample, self.values * np.exp(-self.spread.log_variances / 2)
        counts = sample.counts * (self.regressions.counts > 1)  # (batch, domains)
        groups, rows = (counts > 0).sum(axis=-1), np.maximum(counts.sum(axis=-1), 1)
        distances = abs(values - sample.spread_out(sample.medians(values)))
        means = sample.sums(distances) / sample.counts
        within = ((distances - sample.spread_out(means)) ** 2).sum(axis=-1) / np.maximum(rows - groups, 1)
        parts = counts * (means - self.mean(distances)[:, None]) ** 2
        parts *= (self.rows / rows / (within + TINY))[:, None]
        single = (parts / np.maximum(1 - counts / rows[:, None], 1e-9)).max(axis=-1)
        between, df = np.maximum(groups - 1, 1), np.maximum(self.rows - groups, 1)
        whole, one = fdtrc(between, df, parts.sum(axis=-1) / between), groups * fdtrc(1, df, single)
        return np.where(groups > 1, np.minimum(whole, one) * np.where(groups > 2, 2, 1), 1.0)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Less each domain's mean."""
        return values - self._sample.spread_out(self._sample.sums(values) / self._sample.counts)

    def _unit(self, values: np.ndarray) -> np.ndarray:
        return values / np.sqrt(self.mean(values**2) + TINY)[:, None]
