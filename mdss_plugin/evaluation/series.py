"""Simulated time series and panels with a known graph."""

from dataclasses import replace

import numpy as np

from ..constants import TINY
from ..errors import InputError
from .simulate import Simulation, check_ranges, random_dag, simulation_of

MEMORIES = (0.0, 0.9, 1.0)  # white, smooth, and a random walk
MOST_GROWTH = 0.95  # per step, of the system's slowest mode


def series(
    variables: int = 6,
    steps: int = 1000,
    domains: int = 1,
    *,
    edge_probability: float = 0.3,
    changing_probability: float = 0.5,
    drift: bool = False,
    breaks: int = 0,
    memory: bool = False,
    lags: int = 0,
    panel: bool = False,
    seed: int = 0,
) -> Simulation:
    """Simulate a linear structural time series, with a random graph, in each of several domains.

    As a row vector, ``x_t = x_t B + sum_l x_(t-l) A_l + mean_t + noise_t``. B has weights of size U(0.5, 1)
    on a random DAG, and A_l are the lagged weights. A variable is "changing" if its own entry of ``mean_t``
    differs between domains or over time. At the end each variable is scaled to an sd from U(0.5, 2).

    Returns a `Simulation` whose data are (domains * steps, variables), sorted by domain and then time. It
    also has each row's `time`, the (cause, effect, lag) triples `lagged` between distinct variables, and the
    steps `breaks` at which means jump.

    Parameters
    ----------
    variables, steps, domains : int
        With several domains, the means of the changing variables differ between them.
    edge_probability, changing_probability : float
        The chance that a pair of variables has an edge within a step, and that a variable is changing.
        The second applies only with several domains, `drift` or `panel`.
    drift : bool
        The means of the changing variables wander smoothly.
    breaks : int
        At so many times, about evenly spread, the means of two random variables jump, so those are changing.
    memory : bool
        Each variable's noise is white, AR(1) or a random walk.
    lags : int
        Unless 0, each variable follows its own last value and about one other cause up to so many steps back.
    panel : bool
        At each time one shock, on top of a trend, moves the changing variables of all domains.
    seed : int

    Examples
    --------
    >>> problem = mdss.simulate.series(variables=3, steps=200, domains=2, lags=1)
    >>> problem.data.shape, int(problem.time.max())
    ((400, 3), 199)
    """
    check_ranges(
        {"variables": variables, "steps": steps, "domains": domains},
        edge_probability=edge_probability,
        changing_probability=changing_probability,
    )
    if not 0 <= min(breaks, lags) <= max(breaks, lags) < steps:
        raise InputError(f"breaks and lags must each be from 0 to {steps - 1}.")

    rng = np.random.default_rng(seed)
    dag = random_dag(variables, edge_probability, rng)
    weights = dag * _uniform_with_random_sign(rng, 0.5, 1, dag.shape)
    total_effects = np.linalg.inv(np.eye(variables) - weights)  # (I - B)^-1, at [cause, effect]
    changing = (rng.random(variables) < changing_probability) & (drift or panel or domains > 1)

    inputs = rng.normal(size=(steps, domains, variables))
    if memory:
        inputs = _with_memory(inputs, rng)
    inputs += _mean_shifts(inputs.shape, drift, panel, rng) * changing
    # Evenly spaced breaks, each moved by up to a quarter of the spacing.
    positions = np.arange(1, breaks + 1) + rng.uniform(-0.25, 0.25, breaks)
    starts = (positions * steps / (breaks + 1)).astype(int)
    for start in starts:
        jumping = rng.permutation(variables)[:2]
        inputs[start:, :, jumping] += _uniform_with_random_sign(rng, 1, 2, len(jumping))
        changing[jumping] = True

    values = inputs @ total_effects  # (steps, domains, variables)
    past = _lagged_weights(lags, total_effects, rng)  # (lags, causes, effects); past[0] is lag 1
    if lags:
        for step in range(1, steps):
            earlier = values[step - 1 :: -1][:lags]  # the latest first
            values[step] += (earlier @ past[: len(earlier)]).sum(axis=0) @ total_effects
    values *= rng.uniform(0.5, 2, variables) / (values.std(axis=(0, 1)) + TINY)
    names = [f"X{i + 1}" for i in range(variables)]
    lagged = [(names[i], names[j], lag + 1) for lag, i, j in np.argwhere(past).tolist() if i != j]
    problem = simulation_of(values.T, names, dag, changing)
    return replace(problem, time=np.tile(np.arange(steps), domains), lagged=lagged, breaks=starts.tolist())


def _uniform_with_random_sign(
    rng: np.random.Generator, low: float, high: float, shape: int | tuple[int, ...]
) -> np.ndarray:
    """Draws from U(low, high), each with a random sign."""
    return rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)


def _with_memory(white: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make each variable of `white` (steps, domains, variables) AR(1), with a coefficient from `MEMORIES`.

    The recursion is ``x_t = a x_(t-1) + white_t``, with one random a per variable; a = 1 is a random walk.
    Each variable is then divided by its sd over time, averaged over the domains. The shape is kept.
    """
    coefficients = rng.choice(MEMORIES, white.shape[-1])
    noise = white.copy()
    for step in range(1, len(noise)):
        noise[step] += coefficients * noise[step - 1]
    sds = noise.std(axis=0).mean(axis=0)
    return noise / np.where(sds > 0, sds, 1)


def _mean_shifts(shape: tuple[int, ...], drift: bool, panel: bool, rng: np.random.Generator) -> np.ndarray:
    """Random means, of the `shape` (steps, domains, variables), for variables that are not stationary.

    They are a sum of up to three parts. With more than one domain, each domain and variable has an N(0, 1)
    intercept. `drift` adds to each variable three sine waves of amplitude 1, random phase and 0.5 to 5
    cycles, the same in all domains. `panel` adds one series that is common to all domains, a line from 0 to 2
    plus N(0, 1) shocks, times a loading for each variable of size U(0.5, 1.5) and random sign.
    """
    steps, domains, variables = shape
    clock = np.linspace(0, 1, steps)[:, None, None]
    shifts = np.zeros(shape)
    intercepts = rng.normal(size=(domains, variables))
    if domains > 1:
        shifts += intercepts
    if drift:
        for _ in range(3):
            cycles = rng.uniform(0.5, 5, variables)
            phases = rng.random(variables)
            shifts += np.sin(2 * np.pi * (clock * cycles + phases))
    if panel:
        loadings = _uniform_with_random_sign(rng, 0.5, 1.5, variables)
        shifts += loadings * (2 * clock + rng.normal(size=clock.shape))
    return shifts


def _lagged_weights(lags: int, total_effects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The weights (lags, causes, effects) of a random vector autoregression, from lag 1.

    Each variable depends on its own last value with a weight from U(0.2, 0.6). Each lag of each other
    variable is a cause with the chance ``1 / (lags variables)``, and a weight of size U(0.25, 0.5). The
    strongest of those cross-weights are removed until the spectral radius of the companion matrix is below
    `MOST_GROWTH`, or none is left. `total_effects` (causes, effects) is ``(I - B)^-1`` for the weights B
    within a step. B is acyclic, so without cross-weights the radius is the largest own weight, under 0.6.
    """
    size = len(total_effects)
    others = _uniform_with_random_sign(rng, 0.25, 0.5, (lags, size, size)) * (1 - np.eye(size))
    others *= rng.random(others.shape) * lags * size < 1
    own = np.zeros_like(others)
    own[:1] = np.diag(rng.uniform(0.2, 0.6, size))  # lag 1; a slice, as `lags` may be 0
    while others.any():
        reduced_form = np.vstack((others + own) @ total_effects)  # (lags * causes, effects)
        # The state is a row vector of the last `lags` steps, and the identity moves each one step back.
        companion = np.hstack([reduced_form, np.eye(lags * size, (lags - 1) * size)])
        if abs(np.linalg.eigvals(companion)).max() < MOST_GROWTH:
            break
        others.flat[abs(others).argmax()] = 0
    return others + own
