"""Data from several domains with a known graph: the paper's set-ups, and other kinds of change."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..data.graphs import as_graph
from ..errors import InputError, require_choice
from ..graphs import causal_order, is_acyclic

CHANGES = ("mean", "noise", "weights", "mixed")
EXPERIMENTS = ("hard", "soft")
NOISES = ("gaussian", "skewed", "flat", "heavy", "mixed")
LINKS = (np.sin, np.cos, expit)
# Above this many variables weights stay under 1, or variances would explode along long paths.
STRONG_WEIGHT_VARIABLES = 10


@dataclass(frozen=True)
class Simulation:
    """A simulated table, with the truth behind it."""

    data: pd.DataFrame
    domains: np.ndarray  # one label per row
    dag: np.ndarray  # [i, j] = 1 for i -> j
    changing: list[str]
    targets: dict[int, list[str]] = field(default_factory=dict)  # by label: what each experiment acted on
    time: np.ndarray | None = None  # one step number per row
    lagged: list[tuple[str, str, int]] = field(default_factory=list)  # (cause, effect, lag), less own pasts
    breaks: list[int] = field(default_factory=list)  # the first time of each new regime


def sample(
    variables: int = 6,
    domains: int = 10,
    rows: int = 100,
    *,
    edge_probability: float = 0.3,
    changing_probability: float = 0.6,
    change: str = "mean",
    nonlinear: bool = False,
    shared_shift: float = 0.0,
    autocorrelation: float = 0.0,
    dag: Any = None,
    seed: int = 0,
    experiments: str | None = None,
    driver: float = 0.0,
    noise: str = "gaussian",
    discrete: float = 0.0,
    missing: float = 0.0,
) -> Simulation:
    """Draw a random problem. The defaults are the paper's linear set-up.

    Columns come in random order and on random scales, so neither gives the causal order away.

    Parameters
    ----------
    variables, domains, rows : int
        `rows` is per domain.
    edge_probability, changing_probability : float
        For each pair of variables, and for each variable.
    change : "mean", "noise", "weights" or "mixed"
        "mixed" draws one of the three per variable. A root has no weights, so its noise changes instead.
    nonlinear : bool
        Pass each parent through a sine, cosine or sigmoid, as in the paper's nonlinear set-up.
    shared_shift : float
        The share of the mean shifts' variance that one common cause drives, the paper's g(C).
    autocorrelation : float
        The lag-one autocorrelation of the noise within a domain.
    dag : array of shape (variables, variables), optional
        Use this graph in place of a random one.
    seed : int
    experiments : "hard" or "soft", optional
        Domain 0 is the control, and each other one acts on one variable; nothing else changes. A hard
        experiment sets its target at random, whatever its parents. A soft one shifts it.
    driver : float
        Each domain has one trait, which shifts every variable by about this many noise sds.
    noise : "gaussian", "skewed", "flat", "heavy" or "mixed"
        "mixed" draws one of the three shapes that are not Gaussian for each variable.
    discrete : float
        The chance that a variable is cut into two levels, four ordered ones, or three without an order.
    missing : float
        The share of the cells that are left out, completely at random.

    Examples
    --------
    >>> mdss.simulate.sample(variables=4, domains=3, rows=50).data.shape
    (150, 4)
    """
    require_choice("change", change, CHANGES)
    require_choice("noise", noise, NOISES)
    require_choice("experiments", EXPERIMENTS[0] if experiments is None else experiments, EXPERIMENTS)
    check_ranges(
        {"variables": variables, "domains": domains, "rows": rows},
        edge_probability=edge_probability,
        changing_probability=changing_probability,
        shared_shift=shared_shift,
        autocorrelation=autocorrelation,
        discrete=discrete,
        missing=missing,
    )

    rng = np.random.default_rng(seed)
    names = [f"X{i + 1}" for i in range(variables if dag is None else len(dag))]
    graph = random_dag(len(names), edge_probability, rng) if dag is None else as_graph(dag, names, "dag")
    if not is_acyclic(graph):
        raise InputError("dag has a cycle.")
    changing = (rng.random(len(names)) < changing_probability) & (experiments is None)
    common_cause = rng.uniform(-1, 1, (domains, 1))
    # A generator of their own keeps a seed's graph and weights the same, whatever else is asked for.
    extras = np.random.default_rng([seed, 1])
    trait, targeted = extras.normal(size=(domains, 1)), np.resize(extras.permutation(len(names)), domains - 1)
    values, levels = np.zeros((len(names), domains, rows)), {}
    for child in causal_order(graph):
        parents = np.flatnonzero(graph[:, child])
        kind = (rng.choice(CHANGES[:3]) if change == "mixed" else change) if changing[child] else None
        shape = extras.choice(NOISES[1:4]) if noise == "mixed" else noise
        values[child] = _noise(domains, rows, shape, autocorrelation, rng)
        if kind == "mean":
            own = np.sqrt(1 - shared_shift) * rng.uniform(-1, 1, (domains, 1))
            values[child] += rng.uniform(1, 3) * (own + np.sqrt(shared_shift) * common_cause)
        elif kind == "noise" or (kind == "weights" and not len(parents)):
            values[child] *= rng.uniform(0.5, 2, (domains, 1))
        for parent in parents:
            weight: float | np.ndarray
            weight = rng.choice([-1, 1]) * rng.uniform(0.5, 2 if len(names) <= STRONG_WEIGHT_VARIABLES else 1)
            if kind == "weights":
                weight = weight * rng.uniform(0.3, 1.7, (domains, 1))
            values[child] += weight * (
                LINKS[rng.integers(len(LINKS))](values[parent]) if nonlinear else values[parent]
            )
        values[child] += driver * extras.choice([-1, 1]) * extras.uniform(0.5, 1.5) * trait
        for domain in 1 + np.flatnonzero(targeted == child) if experiments else ():
            if experiments == "hard":
                values[child, domain] = extras.normal(0, extras.uniform(0.1, 1), rows)
            values[child, domain] += extras.choice([-1, 1]) * extras.uniform(1, 2)
        if extras.random() < discrete:
            values[child], levels[names[child]] = _discretised(values[child], extras)
    values *= rng.uniform(0.5, 2, (len(names), 1, 1)) / values.std(axis=(1, 2), keepdims=True)
    changing |= driver != 0
    changing[targeted] |= experiments is not None
    problem = simulation_of(values, names, graph, changing)
    data = problem.data.assign(**levels)
    targets = {domain: [names[child]] for domain, child in enumerate(targeted, 1) if experiments}
    return replace(
        problem, data=data.mask(extras.random(data.shape) < missing) if missing else data, targets=targets
    )


def toy(seed: int = 0) -> Simulation:
    """The paper's toy case (A.9): V1 -> V2 -> V3 -> V4 with unit weights and noise, in ten domains.

    The means of V1, V2 and V4 shift, those of V1 and V4 together, and V3 is stationary.

    Examples
    --------
    >>> mdss.simulate.toy().changing
    ['V1', 'V2', 'V4']
    """
    rng = np.random.default_rng(seed)
    common_cause, own = rng.uniform(-1, 1, (2, 10, 1))
    shifts = np.array([4 * common_cause, own, np.zeros_like(own), -4 * common_cause])
    values = np.cumsum(shifts + rng.normal(size=(4, 10, 100)), axis=0)
    return simulation_of(
        values, ["V1", "V2", "V3", "V4"], np.eye(4, k=1), np.array([True, True, False, True])
    )


def check_ranges(sizes: dict[str, int], **shares: float) -> None:
    if min(sizes.values()) < 1:
        raise InputError("{}, {} and {} must each be at least 1.".format(*sizes))
    for name, value in shares.items():
        if not 0 <= value <= 1:
            raise InputError(f"{name} must be from 0 to 1, not {value!r}.")


def random_dag(variables: int, edge_probability: float, rng: np.random.Generator) -> np.ndarray:
    rank = rng.permutation(variables)
    return (rank[:, None] < rank) & (rng.random((variables, variables)) < edge_probability)


def _discretised(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, pd.Categorical]:
    """What the children then feel, and what is recorded."""
    count = rng.integers(2, 5)
    codes = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    effects = rng.permutation(count)[codes] if count == 3 else codes
    recorded = pd.Categorical.from_codes(codes.ravel(), list("abcd"[:count]), ordered=count == 4)
    return (effects - effects.mean()) / effects.std(), recorded


def _noise(
    domains: int, rows: int, shape: str, autocorrelation: float, rng: np.random.Generator
) -> np.ndarray:
    """With mean 0 and variance 1."""
    draws: dict[str, Callable[[tuple[int, int]], np.ndarray]] = {
        "gaussian": lambda size: rng.normal(size=size),
        "skewed": lambda size: (rng.gamma(2, size=size) - 2) / np.sqrt(2),
        "flat": lambda size: rng.uniform(-1, 1, size) * np.sqrt(3),
        "heavy": lambda size: rng.laplace(size=size) / np.sqrt(2),
    }
    noise = draws[shape]((domains, rows))
    for row in range(1, rows) if autocorrelation else ():
        noise[:, row] = autocorrelation * noise[:, row - 1] + np.sqrt(1 - autocorrelation**2) * noise[:, row]
    return noise


def simulation_of(
    values: np.ndarray, names: list[str], graph: np.ndarray, changing: np.ndarray
) -> Simulation:
    """`values` has the shape (variables, domains, rows)."""
    data = pd.DataFrame(values.reshape(len(names), -1).T, columns=names)
    labels = np.repeat(np.arange(values.shape[1]), values.shape[2])
    return Simulation(
        data, labels, graph.astype(int), [name for name, flag in zip(names, changing, strict=True) if flag]
    )
