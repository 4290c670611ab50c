"""Data from several domains with a known graph: the paper's set-ups, and other kinds of change."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..data.graphs import as_graph
from ..errors import InputError, require_choice
from ..graphs import causal_order, is_acyclic
from ..scores.mechanism import KINDS

CHANGES = (*KINDS, "mixed")
EXPERIMENTS = ("hard", "soft")
NON_GAUSSIAN_NOISES = ("skewed", "flat", "heavy")
NOISES = ("gaussian", *NON_GAUSSIAN_NOISES, "mixed")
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
    """Simulate data from a random causal graph in several domains, by default linear with shifting means.

    Each variable is a weighted sum of its parents, plus noise of variance 1. For a "changing" variable, the
    intercept, the noise's scale or the weights differ between domains. At the end each numeric column is
    scaled to an sd from U(0.5, 2). Without `dag`, the causal order is unrelated to that of the columns.

    Returns a `Simulation` with the data (domains * rows, variables), each row's domain, the true graph, the
    changing variables' names, and the `targets` of any experiments by domain.

    Parameters
    ----------
    variables, domains, rows : int
        `rows` is per domain.
    edge_probability, changing_probability : float
        The chance that a pair of variables has an edge, and that a variable is changing.
    change : "mean", "noise", "weights" or "mixed"
        "mixed" draws one of the three per variable. A root has no weights, so its noise changes instead.
    nonlinear : bool
        Pass each parent through a sine, cosine or sigmoid.
    shared_shift : float
        The share of the mean shifts' variance that comes from one cause common to all variables.
    autocorrelation : float
        The lag-one autocorrelation of the noise within a domain.
    dag : array of shape (variables, variables), optional
        Use this graph in place of a random one. Its size overrides `variables`.
    seed : int
    experiments : "hard" or "soft", optional
        Domain 0 is the control, and each other one acts on one variable; `changing_probability` is ignored.
        A hard experiment sets its target at random, whatever its parents. A soft one shifts it.
    driver : float
        Each domain has one trait, which shifts every variable by about this many standard deviations of
        noise. Unless it is 0, every variable counts as changing.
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
    if experiments is not None:
        require_choice("experiments", experiments, EXPERIMENTS)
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
    common_cause = rng.uniform(-1, 1, (domains, 1))  # of the mean shifts, one value per domain
    # A second generator keeps `driver`, `discrete` and `missing` from changing the weights.
    extras = np.random.default_rng([seed, 1])
    trait = extras.normal(size=(domains, 1))  # a property of each domain, which acts through `driver`
    target_of = np.resize(extras.permutation(len(names)), domains - 1)  # of domains 1, 2, ...
    largest_weight = 2 if len(names) <= STRONG_WEIGHT_VARIABLES else 1

    values = np.zeros((len(names), domains, rows))
    categorical = {}
    for child in causal_order(graph):
        parents = np.flatnonzero(graph[:, child])  # graph[i, j] marks i -> j
        kind = _kind_of_change(change, len(parents), rng) if changing[child] else None
        shape = extras.choice(NON_GAUSSIAN_NOISES) if noise == "mixed" else noise
        column = _noise(domains, rows, shape, autocorrelation, rng)  # (domains, rows)
        if kind == "mean":
            column += _mean_shifts(common_cause, shared_shift, rng)
        elif kind == "noise":
            column *= rng.uniform(0.5, 2, (domains, 1))
        for parent in parents:
            column += _parents_term(values[parent], largest_weight, kind == "weights", nonlinear, rng)
        column += driver * _signed_size(extras, 0.5, 1.5) * trait
        if experiments:
            for domain in 1 + np.flatnonzero(target_of == child):
                column[domain] = _after_experiment(column[domain], experiments, extras)
        if extras.random() < discrete:
            column, categorical[names[child]] = _discretised(column, extras)
        values[child] = column
    values *= rng.uniform(0.5, 2, (len(names), 1, 1)) / values.std(axis=(1, 2), keepdims=True)

    changing |= driver != 0
    targets = {}
    if experiments:
        changing[target_of] = True
        targets = {domain: [names[child]] for domain, child in enumerate(target_of, 1)}
    problem = simulation_of(values, names, graph, changing)
    data = problem.data.assign(**categorical)
    if missing:
        data = data.mask(extras.random(data.shape) < missing)
    return replace(problem, data=data, targets=targets)


def toy(seed: int = 0) -> Simulation:
    """Simulate the chain V1 -> V2 -> V3 -> V4 in 10 domains of 100 rows: the MDSS paper's toy case (A.9).

    The weights are 1 and the noise is N(0, 1). Each domain draws c and u from U(-1, 1), and the intercepts
    of V1 to V4 are 4 c, u, 0 and -4 c. So only V3 has the same distribution given its parent in all domains.

    Examples
    --------
    >>> mdss.simulate.toy().changing
    ['V1', 'V2', 'V4']
    """
    rng = np.random.default_rng(seed)
    common_cause, own = rng.uniform(-1, 1, (2, 10, 1))
    shifts = np.array([4 * common_cause, own, np.zeros_like(own), -4 * common_cause])
    # (variables, domains, rows): the running sum adds each variable's parent to it.
    values = np.cumsum(shifts + rng.normal(size=(4, 10, 100)), axis=0)
    changing = np.array([True, True, False, True])
    return simulation_of(values, ["V1", "V2", "V3", "V4"], np.eye(4, k=1), changing)


def check_ranges(sizes: dict[str, int], **shares: float) -> None:
    """Raise unless each of three `sizes` is at least 1, and each of the `shares` is from 0 to 1."""
    if min(sizes.values()) < 1:
        raise InputError("{}, {} and {} must each be at least 1.".format(*sizes))
    for name, value in shares.items():
        if not 0 <= value <= 1:
            raise InputError(f"{name} must be from 0 to 1, not {value!r}.")


def random_dag(variables: int, edge_probability: float, rng: np.random.Generator) -> np.ndarray:
    """An Erdős-Rényi graph (variables, variables), directed along a random order."""
    rank = rng.permutation(variables)
    return (rank[:, None] < rank) & (rng.random((variables, variables)) < edge_probability)


def _kind_of_change(change: str, parents: int, rng: np.random.Generator) -> str:
    """The kind `change`, or a random one if "mixed". With no parents, "weights" becomes "noise"."""
    kind = rng.choice(KINDS) if change == "mixed" else change
    return "noise" if kind == "weights" and not parents else kind


def _signed_size(rng: np.random.Generator, low: float, high: float) -> float:
    """A random sign times U(low, high)."""
    return rng.choice([-1, 1]) * rng.uniform(low, high)


def _mean_shifts(common_cause: np.ndarray, shared: float, rng: np.random.Generator) -> np.ndarray:
    """``U(1, 3) (sqrt(1 - shared) u + sqrt(shared) common_cause)``, with u from U(-1, 1): (domains, 1)."""
    own = np.sqrt(1 - shared) * rng.uniform(-1, 1, common_cause.shape)
    return rng.uniform(1, 3) * (own + np.sqrt(shared) * common_cause)


def _parents_term(
    parent: np.ndarray, largest_weight: float, varies: bool, nonlinear: bool, rng: np.random.Generator
) -> np.ndarray:
    """One parent's contribution (domains, rows) to its child: a random weight times `parent` (domains, rows).

    The weight has a random sign and a size from U(0.5, `largest_weight`). If it `varies`, it is multiplied by
    U(0.3, 1.7) in each domain. If `nonlinear`, the parent first passes through a random function of `LINKS`.
    """
    weights = np.full((len(parent), 1), _signed_size(rng, 0.5, largest_weight))
    if varies:
        weights *= rng.uniform(0.3, 1.7, weights.shape)
    if nonlinear:
        parent = LINKS[rng.integers(len(LINKS))](parent)
    return weights * parent


def _after_experiment(values: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Shift `values` (rows,) by 1 to 2 either way. A hard experiment first replaces them by noise."""
    if kind == "hard":
        values = rng.normal(0, rng.uniform(0.1, 1), len(values))
    return values + _signed_size(rng, 1, 2)


def _discretised(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, pd.Categorical]:
    """Cut `values` (domains, rows) at quantiles into 2 levels, 3 unordered ones or 4 ordered ones.

    The number of levels is drawn at random, and the levels are equally frequent. Returns each row's
    standardised level number (domains, rows), through which the variable acts on its children, and the labels
    "a", "b", ... (domains * rows,) that go in the table. With 3 levels the numbers are permuted, so that the
    labels' order means nothing.
    """
    count = rng.integers(2, 5)
    codes = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    effects = rng.permutation(count)[codes] if count == 3 else codes
    recorded = pd.Categorical.from_codes(codes.ravel(), list("abcd"[:count]), ordered=count == 4)
    return (effects - effects.mean()) / effects.std(), recorded


def _noise(
    domains: int, rows: int, shape: str, autocorrelation: float, rng: np.random.Generator
) -> np.ndarray:
    """AR(1) noise (domains, rows) with mean 0 and variance 1, whose innovations have this `shape`.

    `shape` names their distribution: normal, gamma(2), uniform or Laplace, each standardised. Along a
    domain's rows, ``x_t = r x_(t-1) + sqrt(1 - r^2) e_t`` for r = `autocorrelation`, from ``x_0 = e_0``.
    """
    draws: dict[str, Callable[[tuple[int, int]], np.ndarray]] = {
        "gaussian": lambda size: rng.normal(size=size),
        "skewed": lambda size: (rng.gamma(2, size=size) - 2) / np.sqrt(2),
        "flat": lambda size: rng.uniform(-1, 1, size) * np.sqrt(3),
        "heavy": lambda size: rng.laplace(size=size) / np.sqrt(2),
    }
    noise = draws[shape]((domains, rows))
    if autocorrelation:
        innovations = np.sqrt(1 - autocorrelation**2) * noise
        for row in range(1, rows):
            noise[:, row] = autocorrelation * noise[:, row - 1] + innovations[:, row]
    return noise


def simulation_of(
    values: np.ndarray, names: list[str], graph: np.ndarray, changing: np.ndarray
) -> Simulation:
    """Pack simulated `values` (variables, domains, rows) and their true structure into a `Simulation`.

    Its table is (domains * rows, variables), sorted by domain, and each row's label is its domain's number.
    `graph` (variables, variables) has ``[i, j]`` for ``i -> j``. The mask `changing` (variables,) has the
    variables whose distribution given their parents varies, and is stored as their `names`.
    """
    data = pd.DataFrame(values.reshape(len(names), -1).T, columns=names)
    labels = np.repeat(np.arange(values.shape[1]), values.shape[2])
    return Simulation(data, labels, graph.astype(int), list(compress(names, changing)))
