"""An effect in the user's terms: its size, what it is of, and what it rests on."""

from collections.abc import Callable
from dataclasses import dataclass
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
        Where the direction is open, the effect if the cause comes first.
    lower, upper : float
        A 95% interval. Where open edges matter, it spans the intervals of all their directions.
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
        As they were asked for.
    population : str
        The rows over which it is the mean, unless those are all.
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

    #: Set on an effect whose result has its rows. It is no field, so that no table or pickle gets them.
    _split: ClassVar[Callable[[str | None], Subgroups] | None] = None

    def by(self, name: Any = None) -> Subgroups:
        """The effect in each level of a column that comes before the cause or, without a name, by domain.

        A number is cut into a few ranges. Each effect is estimated from that subgroup's own rows.

        Returns
        -------
        DataFrame
            level, estimate, lower, upper and rows. ``attrs["p_value"]`` tests that the effects differ, and
            ``.plot()`` draws a forest plot.
        """
        split = vars(self).get("_split")
        if split is None:
            raise InputError("by needs the rows. Load the result with data= (--data), and ask again.")
        return split(None if name is None else str(name))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_split"}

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
        estimate, lower, upper = figures(self.estimate, self.lower, self.upper)
        certain = self.lower == self.upper
        details = [] if certain else [f"95% CI {lower} to {upper}"]
        if self.p_value is not None and not certain:
            details.append(p_value_in_words(self.p_value))
        if self.ratio and not certain:
            ratio, lower, upper = (text.removeprefix("+") for text in figures(*self.ratio))
            details.append(f"ratio of means {ratio}, {lower} to {upper}")
        sentence = f"{self.title}: {estimate}" + (f" ({'; '.join(details)})" if details else "")
        if self.contrast:
            sentence += f" in {self.unit}, for {self.contrast}"
            sentence += f", over {self.population}" if self.population else ""
            if self.context:
                sentence += f", adjusted for {enumerated([*self.context.split(', '), *self.adjusted_for])}"
        return "\n".join(map(printable, [f"{sentence}.", *(f"Note: {note}" for note in self.notes)]))
