"""Fit one family within domains, in the forms that the search chose for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.columns import Context
from ..data.dataset import Dataset
from .design import Design, design_of
from .equation import Equation, Slopes
from .regression import Regression, regress
from .slopes import average_slopes, mean_over_domains


@dataclass(frozen=True)
class Recipe:
    """What the search says about a family."""

    child: int
    curved: Mapping[int, bool]  # for each parent, and then each column of its context
    cut: np.ndarray  # (domains,): where the parents have no effect
    varying: bool  # whether the weights differ between the other domains


class FamilyFit:
    def __init__(self, dataset: Dataset, recipe: Recipe) -> None:
        """`dataset` includes the context."""
        self.dataset, self.recipe = dataset, recipe
        self.design, self.terms = design_of(dataset, recipe.child, recipe.curved, recipe.cut)
        self.pooled = regress(self.design)

    @cached_property
    def mixing(self) -> np.ndarray:
        """(inputs, features). A changing weight scales a parent's whole curve, whose shape is shared."""
        mixing = self.design.owners.copy()
        for row in mixing:
            if (own := row > 0).sum() > 1:
                row[own] = np.linalg.svd(np.nan_to_num(self.pooled.weights[own]))[0][:, 0]
        return mixing

    @cached_property
    def own(self) -> list[tuple[Design, Regression]]:
        """Where the weights vary, each domain's fit on the features that `mixing` gives."""
        if not self.recipe.varying:
            return []
        parts = map(self.design.mixed(self.mixing).in_domain, range(len(self.design.counts)))
        return [(part, regress(part)) for part in parts]

    def equation(self) -> Equation:
        dataset, (overall, by_place) = self.dataset, self._slopes()
        by_domain = dict(zip(self.design.domains.tolist(), by_place, strict=False))
        if self.own:
            unknown = overall._replace(values=overall.values * np.nan)
            by_domain = {domain: by_domain.get(domain, unknown) for domain in range(len(dataset.labels))}
        none = overall._replace(
            values=np.zeros_like(overall.values), covariance=np.zeros_like(overall.covariance)
        )
        by_domain |= dict.fromkeys(np.flatnonzero(self.recipe.cut).tolist(), none)

        inputs = [(each, term) for term in self.terms for each in term.inputs]
        causes = [place for place, (_, term) in enumerate(inputs) if not isinstance(term.column, Context)]
        return Equation(
            dataset.column(self.recipe.child).name,
            tuple(inputs[place][0] for place in causes),
            overall.of(causes),
            {dataset.labels[domain]: slopes.of(causes) for domain, slopes in by_domain.items()},
            any(inputs[place][1].basis for place in causes),
        )

    def _slopes(self) -> tuple[Slopes, list[Slopes]]:
        """Over all domains, and in each of `design`'s if they differ."""
        design, fit = self.design, self.pooled
        pooled = average_slopes(design, fit, np.average(fit.responses, 0, design.counts), design)
        shared = [
            average_slopes(design.in_domain(place), fit, response, design)
            if design.bends
            else pooled._replace(response=response)
            for place, response in enumerate(
                fit.responses if design.bends or design.scores is not None else ()
            )
        ]
        if not self.own:
            return pooled, shared
        parts = [average_slopes(part, own, own.responses[0], part) for part, own in self.own]
        mean = mean_over_domains(parts, pooled)
        # The shape of a curve is uncertain too, and alike for all domains.
        curved = np.repeat(design.owners.sum(axis=1) > 1, fit.weights.shape[1])
        mean, *parts = (
            own._replace(covariance=own.covariance + shape.covariance * np.outer(curved, curved))
            for own, shape in zip([mean, *parts], [pooled, *(shared or [pooled] * len(parts))], strict=True)
        )
        return mean, parts
