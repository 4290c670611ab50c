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
    """Draw a linear series for each domain. The answer has `time`, `lagged` and `breaks` too.

    Parameters
    ----------
    variables, steps, domains : int
        With several domains, the means of the changing variables differ between them.
    edge_probability, changing_probability : float
        For each pair of variables within a step, and for each variable.
    drift : bool
        The means of the changing variables wander smoothly.
    breaks : int
        At so many times, about evenly spread, the means of two variables jump.
    memory : bool
        Each variable's noise is white, smooth or a random walk.
    lags : int
        Each variable follows its own last value, and has on average one other cause up to so many steps back.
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
    weights = dag * _signed(rng, 0.5, 1, dag.shape)
    total_effects = np.linalg.inv(np.eye(variables) - weights)
    changing = (rng.random(variables) < changing_probability) & (drift or panel or domains > 1)

    inputs = rng.normal(size=(steps, domains, variables))
    if memory:
        inputs = _with_memory(inputs, rng)
    inputs += _mean_shifts(inputs.shape, drift, panel, rng) * changing
    positions = np.arange(1, breaks + 1) + rng.uniform(-0.25, 0.25, breaks)
    starts = (positions * steps / (breaks + 1)).astype(int)
    for start in starts:
        jumping = rng.permutation(variables)[:2]
        inputs[start:, :, jumping] += _signed(rng, 1, 2, len(jumping))
        changing[jumping] = True

    values = inputs @ total_effects
    past = _lagged_weights(lags, total_effects, rng)
    if lags:
        for step in range(1, steps):
            earlier = values[step - 1 :: -1][:lags]  # the latest first
            values[step] += (earlier @ past[: len(earlier)]).sum(axis=0) @ total_effects
    values *= rng.uniform(0.5, 2, variables) / (values.std(axis=(0, 1)) + TINY)
    names = [f"X{i + 1}" for i in range(variables)]
    lagged = [(names[i], names[j], lag + 1) for lag, i, j in np.argwhere(past).tolist() if i != j]
    problem = simulation_of(values.T, names, dag, changing)
    return replace(problem, time=np.tile(np.arange(steps), domains), lagged=lagged, breaks=starts.tolist())


def _signed(rng: np.random.Generator, low: float, high: float, shape: int | tuple[int, ...]) -> np.ndarray:
    """Draws from U(low, high), each with a random sign."""
    return rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)


def _with_memory(white: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make each variable of `white` (steps, domains, variables) AR(1), with a coefficient from `MEMORIES`.

    Each is scaled so that its standard deviation within a domain is 1 on average.
    """
    coefficients = rng.choice(MEMORIES, white.shape[-1])
    noise = white.copy()
    for step in range(1, len(noise)):
        noise[step] += coefficients * noise[step - 1]
    sds = noise.std(axis=0).mean(axis=0)
    return noise / np.where(sds > 0, sds, 1)


def _mean_shifts(shape: tuple[int, ...], drift: bool, panel: bool, rng: np.random.Generator) -> np.ndarray:
    """The means that changing variables get, of the `shape` (steps, domains, variables).

    They are N(0, 1) in each of several domains. `drift` adds three sine waves of 0.5 to 5 cycles. `panel`
    adds a multiple of one trend with N(0, 1) shocks, which all domains and variables share.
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
        loadings = _signed(rng, 0.5, 1.5, variables)
        shifts += loadings * (2 * clock + rng.normal(size=clock.shape))
    return shifts


def _lagged_weights(lags: int, total_effects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The weights (lags, causes, effects) of a stable vector autoregression, from lag 1.

    Each variable follows its own last value, and has on average one other lagged cause. The strongest of
    those are removed until the spectral radius of the companion matrix is below `MOST_GROWTH`.
    `total_effects` (causes, effects) is ``(I - B)^-1`` for the weights B within a step.
    """
    size = len(total_effects)
    others = _signed(rng, 0.25, 0.5, (lags, size, size)) * (1 - np.eye(size))
    others *= rng.random(others.shape) * lags * size < 1
    own = np.zeros_like(others)
    own[:1] = np.diag(rng.uniform(0.2, 0.6, size))
    while others.any():
        reduced_form = np.vstack((others + own) @ total_effects)
        companion = np.hstack([reduced_form, np.eye(lags * size, (lags - 1) * size)])
        if abs(np.linalg.eigvals(companion)).max() < MOST_GROWTH:
            break
        others.flat[abs(others).argmax()] = 0
    return others + own
