"""What the rows show of a regression's noise, and its first two moments do not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from ...constants import SPREAD_COST, TINY
from ...groups import centred
from .moments import Moments
from .regressions import Regressions
from .terms import Terms
from .variances import noise_by_domain


@dataclass(frozen=True)
class Heteroscedasticity:
    """Heteroscedastic noise: ``log variance = b t + c t^2``, with t = tanh(standardised prediction)."""

    log_variances: np.ndarray  # (batch, rows): 0 where the gain is 0
    gain: np.ndarray  # (batch,): in log likelihood per row, less its cost, and at least 0


class Residuals:
    """The residuals of a batch of regressions, in the rows of `Moments.sample`. Each part is computed once.

    Attributes
    ----------
    used : bool array (batch, rows)
        The rows of domains that have more than one, and do not hold the child constant.
    rows : array (batch,)
        The effective number of used rows.
    """

    def __init__(self, moments: Moments, terms: Terms) -> None:
        """Set up the regressions on `terms`, and find the sampled rows on which their residuals count.

        `used` (batch, sampled rows) marks the rows of domains that have over one effective row and do not
        hold the child constant. `rows` (batch,) is their effective number: their count times the whole
        table's ratio of effective to actual rows. That ratio is capped at 1, and the result is at least 1.
        """
        self._moments = moments
        self._sample = moments.sample
        self.terms = terms
        self.regressions = terms.regressions(moments)
        # `counts` (batch, domains) are effective rows, and 0 where the child is held constant.
        self.used = self._sample.by_row(self.regressions.counts > 1)
        self._used_count = np.maximum(self.used.sum(axis=-1), 1)
        self.rows = np.maximum(self._used_count * min(moments.rows / moments.dataset.rows, 1), 1)

    @cached_property
    def _columns(self) -> np.ndarray:
        """The values (q, batch, sampled rows) of each regression's terms and, last, its child."""
        return self.terms.columns(self._moments)

    @cached_property
    def values(self) -> np.ndarray:
        """The residuals (batch, rows) about each domain's mean, and 0 in unused rows.

        They use the pooled slopes, or a domain's own where those gain more likelihood than they cost.

        A domain's own slopes are for the first `varying` of the q columns, one per parent; further
        splines get 0. Their cost is BIC's and AICc's penalty, and `prefers_own` (batch, domains)
        marks where they beat it.
        """
        # A contrast is ``(-slopes, 1)``, as the child is the last column. The pooled one is (q, batch).
        regressions = self.regressions
        own = np.zeros_like(regressions.means)  # (q, batch, domains)
        own[: regressions.varying] = -regressions.own.weights
        own[-1] = 1
        contrasts = np.where(regressions.prefers_own, own, regressions.pooled.contrast[..., None])
        # `_columns` (q, batch, rows) holds the data, and `by_row` gives each row its domain's contrast.
        values = np.einsum("ibr,ibr->br", self._columns, self._sample.by_row(contrasts))
        return centred(values, self._sample.domains) * self.used

    @cached_property
    def standardised(self) -> np.ndarray:
        """The residuals (batch, rows) over their domain's noise sd, rescaled to an overall variance of 1.

        The domains' precisions (batch, domains) are shrunk towards each other by empirical Bayes. Residuals
        are about the mean of their domain's n sampled rows, so they are also multiplied by
        ``sqrt(n / (n - 1))``.
        """
        # n, of shape (domains,).
        counts = self._sample.counts
        precisions = noise_by_domain(self.regressions).precisions * counts / np.maximum(counts - 1, 1)
        return self._with_unit_variance(self.values * self._sample.by_row(np.sqrt(precisions)))

    @cached_property
    def heteroscedasticity(self) -> Heteroscedasticity:
        """Fit ``log variance = b t + c t^2``, with t = tanh(standardised prediction), to the residuals e.

        It takes one scoring step, from 0, of a gamma regression of e^2 within domains. The gain per row is
        ``-log(mean(e^2 / variance)) / 2``, less ``SPREAD_COST max((kurtosis - 1) / 2, 1) / rows``. Returns
        the log variances (batch, rows) and that gain (batch,), both 0 unless the gain is positive.

        e is standardised within domains, so its kurtosis is ``mean(e^4)``. `rows` (batch,) are effective
        rows. The gain uses t and t^2 centred within domains; the returned log variances use them uncentred.
        """
        # `_columns` is (terms + 1, batch, rows), with the child last. The pooled slopes are (terms, batch).
        prediction = np.einsum("ibr,ib->br", self._columns[:-1], self.regressions.pooled.coefficients)
        prediction -= prediction.mean(axis=-1, keepdims=True)
        bounded = np.tanh(prediction / (prediction.std(axis=-1, keepdims=True) + 1e-9))
        features = np.array([bounded, bounded**2])
        # (2, batch, rows), and 0 in the rows that are not used.
        within = centred(features, self._sample.domains) * self.used
        squares = self.standardised**2
        gram = np.einsum("ibr,jbr->bij", within, within) + np.eye(2)  # a ridge, for a constant prediction
        crossed = np.einsum("ibr,br->bi", within, squares)
        # b and c (batch, 2). At variance 1, the scoring step is least squares of e^2 on the centred features.
        slopes = np.linalg.solve(gram, crossed[..., None])[..., 0]

        precisions = np.exp(-np.einsum("ibr,bi->br", within, slopes))
        gain = -np.log(self.mean_of_used(squares * precisions) + TINY) / 2
        kurtosis = self.mean_of_used(squares**2)
        gain -= SPREAD_COST * np.maximum((kurtosis - 1) / 2, 1) / self.rows
        pays = (gain > 0) & squares.any(axis=-1)
        log_variances = np.einsum("ibr,bi->br", features, slopes * pays[:, None])
        return Heteroscedasticity(log_variances, np.where(pays, gain, 0))

    @cached_property
    def noise(self) -> np.ndarray:
        """The standardised residuals (batch, rows) over each row's fitted sd, rescaled to variance 1.

        The log variances are centred within domains, as `standardised` has evened out the domains' own.
        """
        log_variances = centred(self.heteroscedasticity.log_variances, self._sample.domains)
        return self._with_unit_variance(self.standardised * np.exp(-log_variances / 2))

    def mean_of_used(self, values: np.ndarray) -> np.ndarray:
        """The mean (batch,) of `values` (batch, rows) over the used rows."""
        return (values * self.used).sum(axis=-1) / self._used_count

    def weighted_regressions(self) -> Regressions:
        """The regressions on the sampled rows, each row weighted by the inverse of its fitted noise variance.

        A domain's effective rows are multiplied by the fraction of its rows that was sampled, and are at
        least 1. Its scatter is rescaled from the sampled to those effective rows. The effective rows of its
        mean are multiplied by the sampled rows' total weight over all its rows.
        """
        moments, sample = self._moments, self._sample
        # `weights` is (batch, rows), and `_columns` (q, batch, rows): the terms and then the child. `sums`
        # and `scatter` sum over each domain's rows, so that the last axis becomes the domains.
        weights = np.exp(-self.heteroscedasticity.log_variances)
        totals = sample.sums(weights)
        means = sample.sums(self._columns * weights) / totals
        deviations = self._columns - sample.by_row(means)
        scatter = sample.scatter(deviations * np.sqrt(weights))
        # All (domains,): `dataset.counts` are stored rows, `moments.counts` effective rows, and
        # `sample.counts` sampled rows. Pseudo-data are a few weighted rows that stand for summaries.
        observations = np.maximum(moments.dataset.counts, moments.counts)  # pseudo-data have fewer rows
        counts = np.maximum(moments.counts * sample.counts / observations, 1)
        scatter *= counts / sample.counts
        mean_counts = moments.mean_counts * totals / observations
        return self.terms.summarised(moments, scatter, means, counts, mean_counts)

    def equal_noise_p_value(self) -> np.ndarray:
        """The p-value (batch,) of equal noise in all domains, by the test of Brown and Forsythe (1974).

        That is an analysis of variance of the residuals' distances from their domain's median, here after
        dividing by each row's fitted sd, and deflated by the design effect. Its F test is joined, under
        Bonferroni's bound, by those of each domain against the rest. The bound may exceed 1.

        The result is ``2 min(overall p, domains x least single p)``, without the 2 for two
        domains, and 1 for fewer. Only domains with over one effective row count. The design effect
        is actual over effective rows.
        """
        sample = self._sample
        # (batch, rows), and 0 in the domains that do not count.
        values = self.values * np.exp(-self.heteroscedasticity.log_variances / 2)
        distances = abs(values - sample.by_row(sample.medians(values)))
        counts = sample.counts * (self.regressions.counts > 1)  # (batch, domains)
        groups = (counts > 0).sum(axis=-1)
        # (batch,): the actual rows that count. `self.rows` is their effective number.
        rows = self._used_count
        means = sample.sums(distances) / sample.counts
        within = ((distances - sample.by_row(means)) ** 2).sum(axis=-1) / np.maximum(rows - groups, 1)
        between = counts * (means - self.mean_of_used(distances)[:, None]) ** 2
        design_effect = rows / self.rows
        # (batch, domains): each domain's term of the between sum of squares, over the within mean square.
        ratios = between / (design_effect * (within + TINY))[:, None]

        between_df = np.maximum(groups - 1, 1)
        within_df = np.maximum(self.rows - groups, 1)
        overall = fdtrc(between_df, within_df, ratios.sum(axis=-1) / between_df)
        # For n of N rows, the F of a domain against the rest is its term over ``1 - n / N``.
        against_the_rest = ratios / np.maximum(1 - counts / rows[:, None], 1e-9)
        single = groups * fdtrc(1, within_df, against_the_rest.max(axis=-1))
        tests = np.where(groups > 2, 2, 1)  # with two domains, both are the same test
        return np.where(groups > 1, tests * np.minimum(overall, single), 1.0)

    def _with_unit_variance(self, values: np.ndarray) -> np.ndarray:
        """`values` (batch, rows) over their root mean square in the used rows."""
        return values / np.sqrt(self.mean_of_used(values**2) + TINY)[:, None]
