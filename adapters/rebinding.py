"""Run a host's function with some of its global names replaced, without changing the host."""

from collections.abc import Callable, Iterable
from importlib.metadata import version
from types import CodeType, FunctionType
from typing import Any

from mdss_plugin import HostError
from mdss_plugin.hosting import listed


def private_copy(host: str, function: Any, helpers: Iterable[str] = (), **names: Any) -> Callable[..., Any]:
    """Copy `function`, and the `helpers` that it calls, into a namespace where `names` are rebound."""
    namespace = {**function.__globals__, **names}
    used = _names_in(function.__code__)
    for helper in helpers:
        original = attribute(host, function.__globals__, helper)
        namespace[helper] = copy_of(original, namespace)
        used |= _names_in(original.__code__)
    # A name that the host no longer looks up would leave its own score running in place of ours.
    unused = sorted({*names, *helpers} - used)
    if unused:
        raise missing_hook(host, f"{function.__name__} no longer uses {listed(unused)}")
    return copy_of(function, namespace)


def copy_of(function: Any, namespace: dict[str, Any]) -> FunctionType:
    copy = FunctionType(
        function.__code__, namespace, function.__name__, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def attribute(host: str, owner: Any, name: str) -> Any:
    """Look up a name in a host's module, class or namespace."""
    found = owner.get(name) if isinstance(owner, dict) else getattr(owner, name, None)
    if found is None:
        raise missing_hook(host, f"it has no {name!r}")
    return found


def missing_hook(host: str, cause: str) -> HostError:
    return HostError(
        f"mdss-plugin cannot hook into {host} {version(host)}: {cause}. "
        "Upgrade mdss-plugin, or install causal-learn 0.1.4.8 and gcastle 1.0.4, which it is tested with."
    )


def _names_in(code: CodeType) -> set[str]:
    """The global and attribute names that `code` looks up, in its inner functions too."""
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
