"""Causal discovery from several domains, as a score for causal-learn's, gCastle's and pgmpy's searchers.

Each public name loads its module when it is first used, so that an import, or ``mdss --help``, is quick.
"""

from importlib import import_module
from importlib.metadata import version as _version
from typing import TYPE_CHECKING, Any

from .errors import DataWarning, HostError, InputError
from .plugins import register, unregister

if TYPE_CHECKING:
    from . import metrics, simulate
    from .answers.effect import Effect
    from .data.knowledge import Knowledge
    from .discovery import discover, fit
    from .evaluation.comparison import compare
    from .method.whole_graph import mds_linear, mds_nonlinear
    from .results.result import Result, load
    from .summaries.summary import Summary, summarise
    from .time.labelling import segments, windows

__version__ = _version("mdss-plugin")

__all__ = [
    "DataWarning",
    "Effect",
    "HostError",
    "InputError",
    "Knowledge",
    "Result",
    "Summary",
    "compare",
    "discover",
    "fit",
    "load",
    "mds_linear",
    "mds_nonlinear",
    "metrics",
    "register",
    "segments",
    "simulate",
    "summarise",
    "unregister",
    "windows",
]

_MODULE_OF = {
    "Effect": "answers.effect",
    "Knowledge": "data.knowledge",
    "Result": "results.result",
    "Summary": "summaries.summary",
    "compare": "evaluation.comparison",
    "discover": "discovery",
    "fit": "discovery",
    "load": "results.result",
    "mds_linear": "method.whole_graph",
    "mds_nonlinear": "method.whole_graph",
    "segments": "time.labelling",
    "summarise": "summaries.summary",
    "windows": "time.labelling",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _MODULE_OF:
        return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    return import_module(f".{name}", __name__)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
