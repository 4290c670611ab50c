"""The one simulation behind effects, interventions and attributions.

Values have the axes (draws, arms, rows): draws of the parameters, worlds that are compared, and units. All
draws and arms share each row's random numbers. What is equal along an axis is computed once, by broadcasting.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...constants import COEFFICIENT_DRAWS
from .equation import Equation, Values
from .mechanism import FittedMechanism
from .model import StructuralModel

#: Values that one simulation may compute: about a second, and 130 MB. Large models get fewer rows.
SIMULATED_VALUES = 2**24
#: Even the largest model gets so many rows, so that their variance can be taken.
LEAST_ROWS = 4
#: A series has settled when two starts leave it this many sds apart, which no printed figure would show.
FORGOTTEN = 0.003
#: That is tried on so many rows, for so many steps: enough for an autocorrelation of 0.97.
SETTLING_ROWS, MOST_SETTLING_STEPS = 128, 200
#: An explosive series stops at so many sds, and so stays finite.
FARTHEST = 1e12

#: What a variable is set to, given the values that its mechanism drew and the step.
Setting = Callable[[np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Sampler:
    """Ancestral sampling from some of a model's equations, for one time step or several."""

    model: StructuralModel
    equations: Mapping[int, Equation]  # by child, in causal order
    rows: int
    do: Mapping[int, Setting] = field(default_factory=dict)
    steps: int = 0  # after the first, whose past is drawn as the domain had it
    seed: int = 0
    redrawn: frozenset[int] = frozenset()  # these variables get other random numbers

    @classmethod
    def of(
        cls,
        model: StructuralModel,
        mechanisms: Iterable[FittedMechanism],
        domain: int | None,
        rows: int,
        seed: int = 0,
        own: bool = True,
    ) -> "Sampler":
        """Sample one domain, or all in their shares, with each domain's `own` weights or their mean."""
        row_domains = domains_of(model, domain, rows if domain is None else 1, seed)
        domains, places = np.unique(row_domains, return_inverse=True)
        by_child = {each.child: Equation.of(each, domains, places[None], own) for each in mechanisms}
        return cls(model, by_child, rows, seed=seed)

    def run(self) -> Values:
        """By variable, the standardised values (parameter draws, scenarios, rows) at the last time step."""
        return deque(self._history(), maxlen=1)[0]

    def read(
        self, reading: Callable[[Equation, Values], np.ndarray], outcome: Equation, arms: int
    ) -> np.ndarray:
        """(parameter draws, `arms` scenarios, rows): ``reading(outcome, last values)``, in batches."""
        batch = max(SIMULATED_VALUES // (self._width * arms * self.rows), 1)
        parts = []
        for start in range(0, outcome.intercepts.shape[1], batch):
            draws = slice(start, start + batch)
            by_child = {child: equation.some_draws(draws) for child, equation in self.equations.items()}
            part = reading(outcome.some_draws(draws), replace(self, equations=by_child).run())
            parts.append(np.broadcast_to(part, (len(part), arms, self.rows)))
        return np.concatenate(parts)

    def affordable(self, most: int, arms: int, drawn: bool = False) -> "Sampler":
        """Keep up to `most` rows: fewer, down to `LEAST_ROWS`, if the work exceeds `SIMULATED_VALUES`."""
        per_row = self._width * arms * (self.steps + 1) * (COEFFICIENT_DRAWS if drawn else 1)
        rows = min(max(SIMULATED_VALUES // per_row, LEAST_ROWS), most, self.rows)
        by_child = {
            child: each._replace(places=each.places[:, :rows]) for child, each in self.equations.items()
        }
        return replace(self, equations=by_child, rows=rows)

    def steps_to_settle(self) -> int | None:
        """The steps until two runs with the same noise but different pasts agree. 0 if there are no lags.

        They agree when each lag's mean absolute gap is under `FORGOTTEN` sds. None
        if `MOST_SETTLING_STEPS` fail.
        """
        copies = [copy for copy in self.model.sources if copy in self.equations]
        if not copies:
            return 0

        def two_starts(drawn: np.ndarray, _: int) -> np.ndarray:
            """In the second arm each row starts from its neighbour's past."""
            return np.hstack([drawn[:, :1], np.roll(drawn[:, :1], 1, axis=-1)])

        by_child = {
            child: equation._replace(places=np.resize(equation.places, (1, SETTLING_ROWS)))
            for child, equation in self.equations.items()
        }
        starts = dict.fromkeys(copies, two_starts)
        trial = replace(
            self, equations=by_child, rows=SETTLING_ROWS, seed=0, do=starts, steps=MOST_SETTLING_STEPS
        )
        for step, values in enumerate(trial._history()):
            if max(np.ptp(values[copy], axis=1).mean() for copy in copies) < FORGOTTEN:
                return step
        return None

    @property
    def _width(self) -> int:
        """The number of linear predictors per row: one for each number, and one for each level."""
        return sum(len(equation.intercepts) for equation in self.equations.values())

    def _history(self) -> Iterator[Values]:
        """Yield each time step's standardised values (parameter draws, scenarios, rows), by variable.

        Lags, cycles and hidden factors are drawn at step 0 and kept, but lag k
        follows its source from step k on.
        """
        variables, sources = self.model.variables, self.model.sources
        followed = {sources[child] for child in self.equations if child in sources}
        past: deque[Values] = deque(maxlen=max((variables[child].lag for child in self.equations), default=0))
        start = {}
        for step in range(self.steps + 1):
            values: dict[int, np.ndarray] = {}
            for child in self.equations:
                variable = variables[child]
                if not variable.in_context:
                    values[child] = self._draw(child, values, step)
                elif step == 0:
                    values[child] = start[child] = self._draw(child, values, step)
                elif child in sources and variable.lag <= step:
                    source = variables[sources[child]]
                    searched = past[-variable.lag][sources[child]] * source.scale + source.centre
                    values[child] = (searched - variable.centre) / variable.scale
                else:
                    values[child] = start[child]
                # A panel's past is taken less the time's effect, which therefore acts only on the last step.
                if variable.role == "shared" and step < self.steps:
                    values[child] = np.full((1, 1, 1), -variable.centre / variable.scale)
            past.append({source: values[source] for source in followed.intersection(values)})
            yield values

    def _draw(self, child: int, values: Values, step: int) -> np.ndarray:
        """One variable at one step, given its parents' `values`, and after any intervention on it."""
        chances = _stratified_uniforms(self.rows, self.seed, 1 + self.model.twins.get(child, child), step)
        if child in self.redrawn:
            chances = np.roll(chances, 1)
        drawn = self.equations[child].sample(values, chances)
        if step:
            drawn = drawn.clip(-FARTHEST, FARTHEST)
        return self.do[child](drawn, step) if child in self.do else drawn


def domains_of(model: StructuralModel, domain: int | None, rows: int, seed: int) -> np.ndarray:
    """(rows,): each simulated row's domain. If none is named, they are drawn in the population's shares."""
    if domain is not None:
        return np.full(rows, domain)
    return np.searchsorted(model.shares.cumsum()[:-1], _stratified_uniforms(rows, seed), "right")


def _stratified_uniforms(rows: int, *seed: int) -> np.ndarray:
    """(rows,): uniform numbers, one in each of `rows` equal ranges of (0, 1), in a random order."""
    rng = np.random.default_rng(seed)
    return (rng.permutation(rows) + rng.uniform(1e-6, 1 - 1e-6, rows)) / rows
