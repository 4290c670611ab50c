"""Causal discovery from several domains, as a score for causal-learn's and gCastle's searchers."""

from importlib.metadata import version as _version

from . import metrics, simulate
from .comparison import compare
from .discovery import discover
from .errors import DataWarning, HostError, InputError
from .knowledge import Knowledge
from .plugins import register, unregister
from .result import Result, load
from .whole_graph import mds_linear, mds_nonlinear
from .windowing import windows

__version__ = _version("mdss-plugin")

__all__ = [
    "DataWarning",
    "HostError",
    "InputError",
    "Knowledge",
    "Result",
    "compare",
    "discover",
    "load",
    "mds_linear",
    "mds_nonlinear",
    "metrics",
    "register",
    "simulate",
    "unregister",
    "windows",
]
