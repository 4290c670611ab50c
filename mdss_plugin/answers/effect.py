"""An effect in the user's terms: its size, what it is of, and what it rests on."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass
from typing import Any, ClassVar

from ..errors import InputError
from ..results.wording import counted, enumerated, figures, p_value_in_words, printable
from .subgroups import Subgroups


@dataclass(frozen=True)
class Effect:
    """How far `outcome` moves when `cause` is changed. It prints as a sentence, followed by its notes.

    Attributes
    ----------
    cause, outcome : str
    domain : str or None
    estimate : float
        Where the data do not settle which of the two acts on the other, the effect if `cause` does.
    lower, upper : float
        A 95% interval. Where edges of unsettled direction matter, it spans the intervals of all directions.
    range : (float, float)
        The least and the greatest estimate over those directions.
    notes : tuple of str
    contrast, unit : str
        What is done to the cause, and in what the outcome is measured.
    adjusted_for : tuple of str
        The variables that are allowed for, beside the domain.
    lag : int
        The steps from the cause to the outcome.
    p_value : float
        Against no effect: the largest over those directions, so that it agrees with the interval.
    ratio : (float, float, float) or None
        The ratio of the two means and its 95% interval, for an outcome that is positive, yes/no or a count.
    through, holding, instrument : tuple of str
        The mediators, the variables held fixed and the instruments that were asked for.
    population : str
        The rows over which the effect is averaged, or "" for all rows.
    context : str
        What is allowed for beside `adjusted_for`, such as the domain.
    """

    cause: str
    outcome: str
    domain: str | None
    estimate: float
    lower: float
    upper: float
    range: tuple[float, float]
    notes: tuple[str, ...]
    contrast: str = ""
    unit: str = ""
    adjusted_for: tuple[str, ...] = ()
    lag: int = 0
    p_value: float | None = None
    ratio: tuple[float, float, float] | None = None
    through: tuple[str, ...] = ()
    holding: tuple[str, ...] = ()
    instrument: tuple[str, ...] = ()
    population: str = ""
    context: str = "the domain"
    #: Computes `by` from the result's rows. It is no field, so that no table, comparison or pickle gets them.
    subgroups: InitVar[Callable[["Effect", str | None], Subgroups] | None] = None
    _subgroups: ClassVar[Any] = None

    def __post_init__(self, subgroups: Callable[["Effect", str | None], Subgroups] | None) -> None:
        object.__setattr__(self, "_subgroups", subgroups)

    def by(self, name: Any = None) -> Subgroups:
        """The effect in each level of a column that the cause does not act on.

        Without a name, or with that of the domains' column, it is by domain. A numeric column of many values
        is split at its quartiles. Each effect is estimated from that subgroup's own rows. The test of
        their differences allows for clusters, units or stretches of time that the subgroups share, except
        with an instrument, where it takes them as independent.

        Returns
        -------
        DataFrame
            level, estimate, lower, upper and rows. ``attrs["p_value"]`` tests that the effects differ, and
            ``.plot()`` draws a forest plot.
        """
        if self._subgroups is None:
            raise InputError(
                "An effect by subgroup needs the rows of the original data, which a saved result does not "
                "hold. Load the result again and pass the table that it was fitted on as data= (--data)."
            )
        return self._subgroups(self, None if name is None else str(name))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_subgroups"}

    @property
    def title(self) -> str:
        """Such as "Total effect of drug on pain in north"."""
        kind = "Indirect" if self.through else "Direct" if self.holding else "Total"
        parts = [f"{kind} effect of {self.cause} on {self.outcome}"]
        if self.domain is not None:
            parts.append(f" in {self.domain}")
        if self.lag:
            parts.append(f", {counted(self.lag, 'step')} later")
        if self.through:
            parts.append(f", through {enumerated(self.through)}")
        if self.holding:
            parts.append(f", holding {enumerated(self.holding)} fixed")
        if self.instrument:
            parts.append(f", instrumented by {enumerated(self.instrument)}")
        return "".join(parts)

    def __repr__(self) -> str:
        sentence = f"{self.title}: {self._figures()}"
        if self.contrast:
            sentence += f" in {self.unit}, for {self.contrast}"
            if self.population:
                sentence += f", over {self.population}"
            if self.context:
                sentence += f", adjusted for {enumerated([*self.context.split(', '), *self.adjusted_for])}"
        lines = [f"{sentence}.", *(f"Note: {note}" for note in self.notes)]
        return "\n".join(map(printable, lines))

    def _figures(self) -> str:
        """Such as "+0.52 (95% CI 0.41 to 0.63; p < 0.001)", or the estimate alone if the bounds are equal."""
        estimate, lower, upper = figures(self.estimate, self.lower, self.upper)
        if self.lower == self.upper:
            return estimate
        details = [f"95% CI {lower} to {upper}"]
        if self.p_value is not None:
            details.append(p_value_in_words(self.p_value))
        if self.ratio:
            ratio, lower, upper = figures(*self.ratio)
            details.append(f"ratio of means {ratio.removeprefix('+')}, {lower} to {upper}")
        return f"{estimate} ({'; '.join(details)})"
