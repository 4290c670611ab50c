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
    from scipy.signal import lfilter  # it would add half a second to every import of this package

    rng = np.random.default_rng(seed)
    dag = random_dag(variables, edge_probability, rng)
    total_effects = np.linalg.inv(np.eye(variables) - dag * _signed(rng, 0.5, 1, dag.shape))
    changing = (rng.random(variables) < changing_probability) & (drift or panel or domains > 1)

    inputs = rng.normal(size=(steps, domains, variables))
    for variable, weight in enumerate(rng.choice(MEMORIES, variables) if memory else ()):
        noise = lfilter([1], [1, -weight], inputs[..., variable], axis=0)
        inputs[..., variable] = noise / (noise.std(axis=0).mean() or 1)
    clock = np.linspace(0, 1, steps)[:, None, None]
    shifts = np.zeros_like(inputs) + rng.normal(size=(domains, variables)) * (domains > 1)
    for _ in range(3 * drift):
        shifts += np.sin(2 * np.pi * (clock * rng.uniform(0.5, 5, variables) + rng.random(variables)))
    if panel:
        shifts += _signed(rng, 0.5, 1.5, variables) * (2 * clock + rng.normal(size=clock.shape))
    inputs += shifts * changing
    starts = ((np.arange(1, breaks + 1) + rng.uniform(-0.25, 0.25, breaks)) * steps / (breaks + 1)).astype(
        int
    )
    for start in starts:
        jumping = rng.permutation(variables)[:2]
        inputs[start:, :, jumping] += _signed(rng, 1, 2, len(jumping))
        changing[jumping] = True

    past, values = _past_weights(lags, total_effects, rng), inputs @ total_effects
    for step in range(1, steps) if lags else ():
        values[step] += (values[step - 1 :: -1][:lags] @ past[:step]).sum(axis=0) @ total_effects
    values *= rng.uniform(0.5, 2, variables) / (values.std(axis=(0, 1)) + TINY)
    names = [f"X{i + 1}" for i in range(variables)]
    return replace(
        simulation_of(values.T, names, dag, changing),
        time=np.tile(np.arange(steps), domains),
        lagged=[(names[i], names[j], lag + 1) for lag, i, j in np.argwhere(past).tolist() if i != j],
        breaks=starts.tolist(),
    )


def _signed(rng: np.random.Generator, low: float, high: float, shape: int | tuple[int, ...]) -> np.ndarray:
    return rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)


def _past_weights(lags: int, total_effects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(lags, causes, effects). The strongest lagged causes are taken out until the system is stable."""
    size = len(total_effects)
    past = _signed(rng, 0.25, 0.5, (lags, size, size)) * (1 - np.eye(size))
    past *= rng.random(past.shape) * lags * size < 1
    own = np.diag(rng.uniform(0.2, 0.6, size)) * (np.arange(lags) == 0)[:, None, None]
    while lags:
        companion = np.hstack(
            [np.vstack((past + own) @ total_effects), np.eye(lags * size, (lags - 1) * size)]
        )
        if abs(np.linalg.eigvals(companion)).max() < MOST_GROWTH:
            break
        past.flat[abs(past).argmax()] = 0
    return past + own
