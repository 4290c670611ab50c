"""Route the host's own function objects to the drop-ins, so that earlier imports are reached too."""

from typing import Any

from ..rebinding import missing_hook
from . import drop_in, forwarding
from .host import HOST, LOCK, MODULES, REPLACED, host_function, stock


def register() -> None:
    with LOCK:
        originals = {name: stock(name) for name in MODULES}
        for name, original in originals.items():
            if original.__closure__ or _arguments(original) != _arguments(getattr(drop_in, name)):
                raise missing_hook(HOST, f"{name} has different arguments in this version")
        for name, original in originals.items():
            function = host_function(name)
            REPLACED[function] = original
            function.__wrapped__ = getattr(drop_in, name)  # for inspect.signature and help
            # One assignment, so a call on another thread runs either the old code or the new.
            function.__code__ = getattr(forwarding, name).__code__


def unregister() -> None:
    with LOCK:
        while REPLACED:
            function, original = REPLACED.popitem()
            function.__code__ = original.__code__
            del function.__dict__["__wrapped__"]


def _arguments(function: Any) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]
