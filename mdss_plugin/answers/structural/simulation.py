"""The one simulation behind effects, interventions and attributions.

Values have the axes (draws, arms, rows): draws of the parameters, worlds that are compared, and units. All
draws and arms share each row's random numbers. What is equal along an axis is computed once, by broadcasting.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...constants import COEFFICIENT_DRAWS
from .mechanism import FittedMechanism
from .model import StructuralModel
from .parameters import Law, Values

#: Values that one simulation may compute: about a second, and 130 MB. Large models get fewer rows.
SIMULATED_VALUES = 2**24
#: A series has settled when this share of its start is left, and is followed for at most so many steps.
FORGOTTEN, MOST_SETTLING_STEPS = 0.003, 200

#: What a variable is set to, given the values that its mechanism drew and the step.
Setting = Callable[[np.ndarray, int], np.ndarray]
FARTHEST = 1e12  # sds. An explosive series stops there, and stays finite
LEAST_ROWS, SETTLING_ROWS = 4, 128


@dataclass(frozen=True)
class Sampler:
    model: StructuralModel
    laws: Mapping[int, Law]  # by child, in causal order
    rows: int
    do: Mapping[int, Setting] = field(default_factory=dict)
    steps: int = 0  # after the first, whose past is drawn as the domain had it
    seed: int = 0
    rerolled: frozenset[int] = frozenset()  # these variables get other random numbers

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
        """Of one domain, or of all in their shares: each with its `own` weights, or with the overall ones."""
        domains, places = np.unique(
            domains_of(model, domain, rows if domain is None else 1, seed), return_inverse=True
        )
        return cls(
            model, {m.child: Law.of(m, domains, places[None], own) for m in mechanisms}, rows, seed=seed
        )

    def run(self) -> Values:
        """The last step."""
        return deque(self._history(), maxlen=1)[0]

    def read(self, reading: Callable[[Law, Values], np.ndarray], law: Law, arms: int) -> np.ndarray:
        """(draws, arms, rows) of what `law` makes of the last step, with a few draws at a time in memory."""
        size = max(SIMULATED_VALUES // (self._width * arms * self.rows), 1)
        parts = []
        for start in range(0, law.intercepts.shape[1], size):
            some = slice(start, start + size)
            values = replace(self, laws={c: each.some_draws(some) for c, each in self.laws.items()}).run()
            part = reading(law.some_draws(some), values)
            parts.append(np.broadcast_to(part, (len(part), arms, self.rows)))
        return np.concatenate(parts)

    def affordable(self, most: int, arms: int, drawn: bool = False) -> "Sampler":
        """With its first rows only: at most `most`, and fewer where the model is large."""
        cost = self._width * arms * (self.steps + 1) * (COEFFICIENT_DRAWS if drawn else 1)
        rows = min(max(SIMULATED_VALUES // cost, LEAST_ROWS), most, self.rows)
        laws = {child: law._replace(places=law.places[:, :rows]) for child, law in self.laws.items()}
        return replace(self, laws=laws, rows=rows)

    def steps_to_settle(self) -> int | None:
        """How many a series needs to forget its start, seen by running it from two. None for never."""
        if not (copies := [copy for copy in self.model.sources if copy in self.laws]):
            return 0
        starts = dict.fromkeys(copies, lambda x, _: np.hstack([x[:, :1], np.roll(x[:, :1], 1, axis=-1)]))
        laws = {
            c: law._replace(places=np.resize(law.places, (1, SETTLING_ROWS))) for c, law in self.laws.items()
        }
        trial = replace(self, laws=laws, rows=SETTLING_ROWS, seed=0, do=starts, steps=MOST_SETTLING_STEPS)
        for step, values in enumerate(trial._history()):
            if max(np.ptp(values[copy], axis=1).mean() for copy in copies) < FORGOTTEN:
                return step
        return None

    @property
    def _width(self) -> int:
        return sum(len(law.intercepts) for law in self.laws.values())

    def _history(self) -> Iterator[Values]:
        """The context is drawn once. After that a lagged copy follows its source, and the rest stays."""
        variables, sources, start = self.model.variables, self.model.sources, {}
        past: deque[Values] = deque(maxlen=max((variables[child].lag for child in self.laws), default=0))
        followed = {sources[child] for child in self.laws if child in sources}
        for step in range(self.steps + 1):
            values: dict[int, np.ndarray] = {}
            for child, law in self.laws.items():
                variable = variables[child]
                if not (step and variable.in_context):
                    chances = np.roll(
                        _spread(self.rows, self.seed, 1 + self.model.twins.get(child, child), step),
                        int(child in self.rerolled),
                    )
                    drawn = law.sample(values, chances)
                    drawn = drawn.clip(-FARTHEST, FARTHEST) if step else drawn
                    values[child] = self.do[child](drawn, step) if child in self.do else drawn
                    if variable.in_context:
                        start[child] = values[child]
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


def domains_of(model: StructuralModel, domain: int | None, rows: int, seed: int) -> np.ndarray:
    """Of each simulated row."""
    if domain is not None:
        return np.full(rows, domain)
    return np.searchsorted(model.shares.cumsum()[:-1], _spread(rows, seed), "right")


def _spread(rows: int, *seed: int) -> np.ndarray:
    """Uniform numbers, one in each of `rows` equal ranges, in a random order."""
    rng = np.random.default_rng(seed)
    return (rng.permutation(rows) + rng.uniform(1e-6, 1 - 1e-6, rows)) / rows
