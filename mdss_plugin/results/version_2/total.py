"""The total effect of one variable on another: the sum over paths of the products of slopes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from ...constants import TINY
from ...structural.pooling import margin
from .equation import Equation, Slopes


@dataclass(frozen=True)
class Traced:
    estimate: float
    margin: float
    passed: tuple[Equation, ...] = ()  # those of the variables on the paths, after the cause


def trace(equations: Mapping[str, Equation], cause: str, outcome: str, domain: str | None) -> Traced:
    """`equations` is by child, acyclic, and may lack those that no path from `cause` reaches.

    One pass forwards gives how far each variable moves with the cause, and one backwards how far the outcome
    moves with each. Together they are the gradient for the delta method. Families err independently.
    """
    on_paths = list(_on_paths(equations, cause, outcome))
    if not on_paths:
        return Traced(0.0, 0.0)
    moved, steps = {cause: np.ones(1)}, []
    for equation in on_paths:
        used = [p for p, each in enumerate(equation.inputs) if not each.lag and each.variable in moved]
        slopes = equation.slopes(domain).of(used)
        causes = list(dict.fromkeys(equation.inputs[place].variable for place in used))
        push = np.concatenate([moved[name] for name in causes])
        response = np.eye(1) if equation.child == outcome else slopes.response
        moved[equation.child] = push @ slopes.values @ response
        steps.append((equation.child, causes, push, slopes, response))

    pulls = {name: np.full(len(values), float(name == outcome)) for name, values in moved.items()}
    errors = []
    for child, causes, push, slopes, response in reversed(steps):
        pull = response @ pulls[child]
        errors.append(_variance(np.outer(push, pull), slopes))
        bounds = np.cumsum([len(moved[name]) for name in causes])[:-1]
        for name, part in zip(causes, np.split(slopes.values @ pull, bounds), strict=True):
            pulls[name] += part
    estimate, (variances, freedoms) = float(moved[outcome][0]), np.transpose(errors)
    half = 0.0
    if variance := variances.sum():  # with Welch and Satterthwaite's degrees of freedom
        half = float(margin(variance, 1 / ((variances / variance) ** 2 / freedoms).sum()))
    return Traced(estimate, half, tuple(on_paths))


def _variance(gradient: np.ndarray, slopes: Slopes) -> tuple[float, float]:
    """Of one family's part, with its degrees of freedom."""
    parts = gradient**2 * slopes.variances + TINY
    variance = gradient.ravel() @ slopes.covariance @ gradient.ravel()
    return float(variance), float(parts.sum() / (parts / slopes.freedom).sum())


def _on_paths(equations: Mapping[str, Equation], cause: str, outcome: str) -> Iterator[Equation]:
    """In causal order."""
    order = list(TopologicalSorter({name: sorted(e.parents) for name, e in equations.items()}).static_order())
    above, below = {outcome}, {cause}
    for name in reversed(order):
        if name in above and name in equations:
            above |= equations[name].parents
    for name in order:
        if name in above and name in equations and equations[name].parents & below:
            below.add(name)
            yield equations[name]
