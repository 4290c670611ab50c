"""Causal discovery from several domains, as a score for causal-learn's, gCastle's and pgmpy's searchers."""

from importlib.metadata import version as _version

from . import metrics, simulate
from .answers.effect import Effect
from .data.knowledge import Knowledge
from .discovery import discover, fit
from .errors import DataWarning, HostError, InputError
from .evaluation.comparison import compare
from .method.whole_graph import mds_linear, mds_nonlinear
from .plugins import register, unregister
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
