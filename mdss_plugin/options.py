"""The options of a run, checked once for every entrance.

``mdss --help`` reads the defaults here, so this module imports no numerical library.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from . import limits
from .constants import LAMBDA3
from .errors import InputError, listed, require_choice

COLUMN_KINDS = ("numeric", "log", "binary", "ordinal", "nominal", "count")
RULES_FOR_GAPS = ("auto", "use")  # those that can keep incomplete rows
MISSING_RULES = ("drop", "raise", *RULES_FOR_GAPS)
NO_SEARCH = "given"  # the search of `fit`, whose graph is the required edges


@dataclass(frozen=True)
class Options:
    """See `mdss_plugin.discover` for the meaning of each field."""

    model: str = "auto"
    search: str = "auto"
    direction: str = "likelihood"
    penalty: float = 1.0
    min_strength: float = 0.1
    max_parents: int | None = None
    missing: str = "auto"
    seed: int = 0
    progress: bool | None = None
    knowledge: Any = None
    time_order: bool | None = None
    bootstrap: int = 0
    n_jobs: int | None = None
    reference: Any = None
    kinds: Mapping[str, str] | None = None
    time: Any = None
    lags: int = 0
    lambda3: float = LAMBDA3
    sample_weight: Any = None
    clusters: Any = None
    hidden: bool = False

    @property
    def in_time(self) -> bool:
        """Whether the rows are known to be a series."""
        return self.time is not None or bool(self.time_order or self.lags)

    @classmethod
    def named(cls, **options: Any) -> "Options":
        """Build options from a user's dictionary, where a key may be misspelt."""
        known = [field.name for field in fields(cls)]
        unknown = [name for name in options if name not in known]
        if unknown:
            raise InputError(f"Unknown option {listed(unknown)}. The options are: {', '.join(known)}.")
        return cls(**options)

    @classmethod
    def for_host(cls, search: str, stage_one: bool, given: dict[str, Any]) -> "Options":
        """Options for another library's search: it fixes `search`, and `stage_one` fixes direction="none"."""
        fixed = {"search": search}
        if stage_one:
            fixed["direction"] = "none"
        for name, value in fixed.items():
            if given.get(name, value) != value:
                raise InputError(
                    f"{name}={given[name]!r} conflicts with the search function and score that you called, "
                    f"which always use {value!r}. Leave {name} out."
                )
        return cls.named(**{**given, **fixed})

    def __post_init__(self) -> None:
        self._use_plain_types()
        self._check_each()
        self._check_combinations()

    def _use_plain_types(self) -> None:
        """Turn numpy's scalars into Python's, and names into text, so that the options can be saved."""
        for field in fields(self):
            value: Any = getattr(self, field.name)
            if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
                object.__setattr__(self, field.name, value.item())
        if self.reference is not None:
            object.__setattr__(self, "reference", str(self.reference))
        if self.kinds is not None:
            self._require("kinds", isinstance(self.kinds, Mapping), "a mapping from column names to kinds")
            object.__setattr__(self, "kinds", {str(name): kind for name, kind in self.kinds.items()})

    def _check_each(self) -> None:
        for name, kind in (self.kinds or {}).items():
            require_choice(f"The kind of column {name!r}", kind, COLUMN_KINDS)
        require_choice("missing", self.missing, MISSING_RULES)
        self._require("search", isinstance(self.search, str), "the name of a searcher")
        self._require("penalty", _is_below(self.penalty, math.inf) and self.penalty > 0, "a number above 0")
        self._require("min_strength", _is_below(self.min_strength, 1), "at least 0 and below 1")
        self._require("lambda3", _is_below(self.lambda3, math.inf), "a number, 0 or more")
        for name in "seed", "bootstrap", "lags":
            self._require(name, _is_count(getattr(self, name)), "a whole number, 0 or more")
        if self.max_parents is not None:
            self._require("max_parents", _is_count(self.max_parents), "a whole number, 0 or more")
        if self.n_jobs is not None:
            is_workers = _is_whole(self.n_jobs) and self.n_jobs != 0
            self._require("n_jobs", is_workers, "a count of workers, or -1 for all")
        for name in "progress", "time_order", "hidden":
            self._require(name, getattr(self, name) in (None, True, False), "True, False or None")
        limits.refuse_above(limits.LAGS, self.lags, "lags", "Average the rows over longer steps.")

    def _check_combinations(self) -> None:
        if self.in_time:
            self._require("time_order", self.time_order is not False, "left out with time or lags")
        if self.in_time and (self.sample_weight is not None or self.clusters is not None):
            raise InputError(
                "sample_weight and clusters cannot be combined with time, time_order or lags. For a panel, "
                "give its units as the domains. For repeated surveys, give the waves as the domains."
            )
        if self.hidden and (self.in_time or self.search == NO_SEARCH):
            raise InputError(
                "hidden cannot be combined with time, time_order or lags, or with a given graph. To look for "
                "unmeasured causes in a series, keep rows that lie far apart, and set time_order=False. To "
                "do so with a graph, call discover and give its edges as Knowledge(required=...)."
            )

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {expected}, not {getattr(self, name)!r}.")


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return _is_whole(value) and value >= 0


def _is_below(value: Any, bound: float) -> bool:
    """Whether `value` is a number in [0, bound)."""
    return isinstance(value, Real) and 0 <= float(value) < bound
