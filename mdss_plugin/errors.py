"""The errors and warnings that users see."""

import inspect
import warnings
from collections.abc import Iterable, Sequence

MOST_NAMES_LISTED = 8


class InputError(ValueError):
    """The data or an option cannot be used; the message names the cause."""


class UnknownNameError(InputError):
    """Something names a column or a domain that the data lack."""


class HostError(RuntimeError):
    """The installed host lacks something that an adapter hooks into."""


class DataWarning(UserWarning):
    """The search goes on, but something about the data needs attention."""


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the user's own line."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("mdss_", "causallearn.")):
        level += 1
        frame = frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {listed(choices)}, not {value!r}.")


def refuse_unknown(mentioned: Iterable[str], known: Sequence[str], what: str, noun: str = "columns") -> None:
    unknown = sorted(set(mentioned).difference(known))
    if unknown:
        raise UnknownNameError(f"{what} names {listed(unknown)}, but the {noun} are {listed(known)}.")


def listed(names: Iterable[object]) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = len(quoted) - MOST_NAMES_LISTED
    return ", ".join(quoted[:MOST_NAMES_LISTED]) + (f" and {rest} more" if rest > 0 else "")
