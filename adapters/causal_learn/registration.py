"""Route the host's own function objects to the drop-ins, so that earlier imports are reached too."""

from typing import Any

from ..rebinding import missing_hook
from . import drop_in
from .host import HOST, LOCK, MODULES, REPLACED, host_function, stock


def register() -> None:
    with LOCK:
        originals = {name: stock(name) for name in MODULES}
        for name, original in originals.items():
            if original.__closure__ or _arguments(original) != _arguments(getattr(drop_in, name)):
                raise missing_hook(HOST, f"{name} takes other arguments than it did")
        for name, original in originals.items():
            function = host_function(name)
            REPLACED[function] = original
            function.__wrapped__ = getattr(drop_in, name)  # for inspect.signature and help
            # One assignment, so a call on another thread runs either the old code or the new.
            constants = tuple(name if value == "<name>" else value for value in _forward.__code__.co_consts)
            function.__code__ = _forward.__code__.replace(co_name=name, co_consts=constants)


def unregister() -> None:
    with LOCK:
        while REPLACED:
            function, original = REPLACED.popitem()
            function.__code__ = original.__code__
            del function.__dict__["__wrapped__"]


def _arguments(function: Any) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def _forward(*args: Any, **kwargs: Any) -> Any:
    # This code runs with the host's globals, so it imports what it needs.
    from mdss_adapters.causal_learn import drop_in

    return getattr(drop_in, "<name>")(*args, **kwargs)
