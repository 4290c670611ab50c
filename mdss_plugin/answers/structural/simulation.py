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
        """A sampler of `rows` rows from the fitted equations `mechanisms`, which must be in causal order.

        All rows come from `domain` or, if that is None, each from a domain drawn by its share of the
        population. `own` is passed on to `Equation.of`, and chooses each domain's own coefficients.
        """
        # (rows,), or (1,) for a single domain, which then broadcasts over the rows.
        row_domains = domains_of(model, domain, rows if domain is None else 1, seed)
        # `places` is each row's position in `domains`. `Equation` wants a first axis for the scenarios.
        domains, places = np.unique(row_domains, return_inverse=True)
        by_child = {each.child: Equation.of(each, domains, places[None], own) for each in mechanisms}
        return cls(model, by_child, rows, seed=seed)

    def run(self) -> Values:
        """By variable, the standardised values (parameter draws, scenarios, rows) at the last time step."""
        return deque(self._history(), maxlen=1)[0]

    def read(
        self, reading: Callable[[Equation, Values], np.ndarray], outcome: Equation, arms: int
    ) -> np.ndarray:
        """Simulate, and evaluate ``reading(outcome, values)`` as (parameter draws, `arms` scenarios, rows).

        `values` maps each variable to its simulated values at the last time step. `reading` must return three
        axes that broadcast to the result's. The parameter draws are those of the equation `outcome`. They are
        run in batches of at least one draw, and otherwise of at most `SIMULATED_VALUES` values.
        """
        # `_width` is the number of values that one draw computes for one scenario and row.
        batch = max(SIMULATED_VALUES // (self._width * arms * self.rows), 1)
        parts = []
        # `intercepts` is (1 or levels, parameter draws, domains).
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
        """The time steps until two runs with the same noise but different pasts agree, or 0 without lags.

        The runs have `SETTLING_ROWS` rows. They agree when, for every lagged variable, the mean absolute
        difference between its standardised values in the two is under `FORGOTTEN`. Returns None if that does
        not happen within `MOST_SETTLING_STEPS` steps.
        """
        # The lagged variables that are simulated. `sources` maps each to the variable whose past it is.
        copies = [copy for copy in self.model.sources if copy in self.equations]
        if not copies:
            return 0

        def two_starts(drawn: np.ndarray, _: int) -> np.ndarray:
            """From (draws, 1, rows) to (draws, 2, rows): in run 2, each row has its neighbour's past."""
            return np.hstack([drawn[:, :1], np.roll(drawn[:, :1], 1, axis=-1)])

        # `places` (1, rows) gives each row's domain. It is cut or repeated to the trial's number of rows.
        by_child = {
            child: equation._replace(places=np.resize(equation.places, (1, SETTLING_ROWS)))
            for child, equation in self.equations.items()
        }
        # As interventions on the lagged variables, which act at step 0 only: lags are not drawn later.
        starts = dict.fromkeys(copies, two_starts)
        trial = replace(
            self, equations=by_child, rows=SETTLING_ROWS, seed=0, do=starts, steps=MOST_SETTLING_STEPS
        )
        for step, values in enumerate(trial._history()):
            # The values are (parameter draws, 2 runs, rows), so the range on axis 1 is the absolute
            # difference.
            if max(np.ptp(values[copy], axis=1).mean() for copy in copies) < FORGOTTEN:
                return step
        return None

    @property
    def _width(self) -> int:
        """The number of linear predictors per row: one for each number, and one for each level."""
        return sum(len(equation.intercepts) for equation in self.equations.values())

    def _history(self) -> Iterator[Values]:
        """Simulate time steps 0 to `self.steps`, and yield each step's standardised values by variable.

        Each array broadcasts to (parameter draws, scenarios, rows). `self.equations` must be in causal order
        and, if `steps` reaches a lag, include the variable that it lags. The user's variables are drawn at
        every step. Added ones (`in_context`: lags, cycles and hidden causes) are drawn at step 0 and kept,
        with two exceptions. From step k on, a lag of k steps takes its source's value of k steps before. A
        panel's effect of time (role "shared") is 0 in unstandardised units at every step but the last.
        """
        # `sources` maps each lagged variable to the variable whose past it is.
        variables, sources = self.model.variables, self.model.sources
        lagged_sources = {sources[child] for child in self.equations if child in sources}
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
                    # `past[-k]` is k steps ago. Undo the source's standardisation, and then apply the lag's.
                    unscaled = past[-variable.lag][sources[child]] * source.scale + source.centre
                    values[child] = (unscaled - variable.centre) / variable.scale
                else:
                    values[child] = start[child]
                # A panel's past is taken less the time's effect, which therefore acts only on the last step.
                if variable.role == "shared" and step < self.steps:
                    values[child] = np.full((1, 1, 1), -variable.centre / variable.scale)
            past.append({source: values[source] for source in lagged_sources.intersection(values)})
            yield values

    def _draw(self, child: int, values: Values, step: int) -> np.ndarray:
        """Draw `child` at one time `step`, given its parents' `values`, and apply any intervention on it.

        The values and the result are standardised, and broadcast to (parameter draws, scenarios, rows). The
        noise comes from stratified uniforms that the seed, the variable and the step fix. A hidden cause that
        stands for a variable's noise uses that variable's uniforms (`model.twins` maps the one to the other).
        A variable in `self.redrawn` takes the neighbouring row's uniform, and so gets other noise. After step
        0, draws are clipped to +-`FARTHEST`, so that an explosive series stays finite.
        """
        # (rows,). The 1 keeps these random streams apart from the one that assigns rows to domains.
        chances = _stratified_uniforms(self.rows, self.seed, 1 + self.model.twins.get(child, child), step)
        if child in self.redrawn:
            chances = np.roll(chances, 1)
        drawn = self.equations[child].sample(values, chances)
        if step:
            drawn = drawn.clip(-FARTHEST, FARTHEST)
        return self.do[child](drawn, step) if child in self.do else drawn


def domains_of(model: StructuralModel, domain: int | None, rows: int, seed: int) -> np.ndarray:
    """(rows,): the index of each simulated row's domain, which is `domain` for all if that is given.

    Otherwise they are drawn by inverting the cumulative `model.shares` (domains,), the domains' shares of the
    population, at stratified uniforms. The last cumulative share is 1, and so is not needed as a boundary.
    """
    if domain is not None:
        return np.full(rows, domain)
    return np.searchsorted(model.shares.cumsum()[:-1], _stratified_uniforms(rows, seed), "right")


def _stratified_uniforms(rows: int, *seed: int) -> np.ndarray:
    """(rows,): uniform numbers, one in each of `rows` equal ranges of (0, 1), in a random order."""
    rng = np.random.default_rng(seed)
    return (rng.permutation(rows) + rng.uniform(1e-6, 1 - 1e-6, rows)) / rows
