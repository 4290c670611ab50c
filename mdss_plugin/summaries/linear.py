"""The linear model, judged from means and scatter alone, without a look at any residual."""

from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from ..constants import JITTER
from ..data.knowledge import targets_in
from ..scores.gaussian.fitting import EQUAL_NOISE_CHANCE
from ..scores.gaussian.model import LinearModel
from ..scores.gaussian.moments import Moments
from ..scores.gaussian.regressions import Regressions
from ..scores.gaussian.terms import Terms
from ..scores.gaussian.verdicts import Verdict, verdicts_on
from ..scores.model import Cues


class UnroundedMoments(Moments):
    @cached_property
    def least_variances(self) -> np.ndarray:
        """(variables,): floors for residual variances. All are `JITTER`, as a summary hides any rounding."""
        return np.full(self.dataset.size, JITTER)


class MomentsModel(LinearModel):
    """Its scores are those of `LinearModel`. Where that examines residuals, this takes them as normal."""

    @cached_property
    def moments(self) -> Moments:
        targeted = targets_in(self.dataset, self.options.knowledge)
        return UnroundedMoments(self.dataset, splines=False, targeted=targeted)

    def cues(self, dag: np.ndarray) -> Cues:
        """The evidence for directions: the likelihood alone, since the residuals' shapes are unknown."""
        return Cues(self.likelihood)

    @staticmethod
    def judge(moments: Moments, terms: Terms, penalty: float) -> tuple[Regressions, list[Verdict]]:
        """The regressions on a batch of `terms`, and for each the test of whether it differs between domains.

        Each is first tested with a separate noise variance allowed in every domain. If the log odds of a
        change (`evidence`) are positive, a second test is returned in its place. That assumes equal
        variances, unless they are rejected at the level `EQUAL_NOISE_CHANCE`. `penalty` multiplies the
        cost of parameters.
        """
        regressions = terms.regressions(moments)
        noise_differs = p_value_of_equal_noise(regressions) < EQUAL_NOISE_CHANCE
        first_tests = verdicts_on(regressions, penalty, noise_may_change=np.ones_like(noise_differs))
        second_tests = verdicts_on(regressions, penalty, noise_may_change=noise_differs)
        pairs = zip(first_tests, second_tests, strict=True)
        return regressions, [second if first.change.evidence > 0 else first for first, second in pairs]


def p_value_of_equal_noise(regressions: Regressions) -> np.ndarray:
    """P-values (batch,) that each regression's noise variance is equal in all domains. They can exceed 1.

    This is the Brown-Forsythe analysis of variance of absolute residuals, with their normal expectations: for
    the sd s, the mean ``s sqrt(2 / pi)`` and the variance ``s^2 (1 - 2 / pi)``. s^2 is a domain's residual
    sum of squares over its rows less 1, with no allowance for the slopes. The F test over all domains and the
    contrasts of one domain with the rest are combined by Bonferroni's bound. Domains of one row are ignored,
    and with under two domains left the p-value is 1.
    """
    counts = np.where(regressions.counts > 1, regressions.counts, 0)  # (batch, domains)
    domains = (counts > 0).sum(axis=-1)
    rows = np.maximum(counts.sum(axis=-1), 1)
    shares = counts / rows[:, None]
    # (batch, domains): the residual sums of squares, under the domain's own slopes where those fit clearly
    # better, and else under the slopes common to all domains.
    squares = np.where(regressions.prefers_own, regressions.own.squares, regressions.pooled_squares)
    variances = squares / np.maximum(counts - 1, 1)

    means = np.sqrt(variances * 2 / np.pi)
    grand_mean = (shares * means).sum(axis=-1, keepdims=True)
    within = (shares * variances).sum(axis=-1, keepdims=True) * (1 - 2 / np.pi)
    # (batch, domains): each domain's between-groups sum of squares, over the within-groups variance.
    between = counts * (means - grand_mean) ** 2 / (within + JITTER**2)

    between_df = np.maximum(domains - 1, 1)
    within_df = np.maximum(rows - domains, 1)
    overall = fdtrc(between_df, within_df, between.sum(axis=-1) / between_df)  # upper tail of F
    largest_contrast = (between / np.maximum(1 - shares, JITTER)).max(axis=-1)
    single = domains * fdtrc(1, within_df, largest_contrast)
    tests = np.where(domains > 2, 2, 1)  # with two domains, both are the same test
    return np.where(domains > 1, tests * np.minimum(overall, single), 1.0)
