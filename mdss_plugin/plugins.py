"""Find searchers, hosts and baselines through entry points, and load each only when it is asked for."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from .errors import InputError, listed, require_choice


@cache
def installed(kind: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"mdss_plugin.{kind}")}


def load(kind: str, name: str, option: str) -> Any:
    """Import the plugin `name` of a `kind`. If there is none, the error names the user's `option`."""
    require_choice(option, name, sorted(installed(kind)))
    return installed(kind)[name].load()


def register(host: str = "causal-learn") -> None:
    """Make the MDSS scores available to another library's search functions. A second call does nothing.

    Parameters
    ----------
    host : "causal-learn" or "gcastle"

    Examples
    --------
    >>> from causallearn.search.ScoreBased.GES import ges
    >>> toy = mdss.simulate.toy()
    >>> mdss.register()
    >>> ges(toy.data, "local_score_MDS", parameters={"domains": toy.domains})["G"].get_num_edges()
    3
    """
    load("hosts", host, "host").register()


def unregister(host: str | None = None) -> None:
    """Undo `register` for one host, or for all of them.

    Examples
    --------
    >>> mdss.register()
    >>> mdss.unregister()
    """
    for name in installed("hosts") if host is None else [host]:
        load("hosts", name, "host").unregister()


def host_knowledge(knowledge: Any, names: list[str]) -> Any:
    """Convert another library's knowledge object to a `Knowledge`, by the plugin named after its class."""
    for kind in type(knowledge).__mro__:
        if kind.__name__ in installed("knowledge"):
            return installed("knowledge")[kind.__name__].load()(knowledge, names)
    raise InputError(
        f"knowledge must be a mdss_plugin.Knowledge or one of {listed(installed('knowledge'))}, "
        f"not a {type(knowledge).__name__}."
    )
