"""All that an adapter may import, beside the package's public names."""

from . import limits
from .caching import Cache
from .data.checks import LEAST_MEAN_DOMAIN_ROWS, Checked
from .data.dataset import Dataset
from .data.knowledge import from_matrices
from .data.tables import require_labels
from .discovery import solve
from .errors import listed, refuse_unknown, warn
from .evaluation.comparison import Baseline
from .graphs import (
    Family,
    Parents,
    causal_order,
    cyclicity,
    is_acyclic,
    parents_of,
    with_parent,
    without,
)
from .method.study import prepare
from .models.score import LocalScore
from .options import Options
from .progress import progress_bar
from .search.candidates import parent_sets, promising_pairs
from .search.colliders import shield_colliders
from .search.orientation import OrientationProblem
from .search.protocols import Found, Problem

__all__ = [
    "LEAST_MEAN_DOMAIN_ROWS",
    "Baseline",
    "Cache",
    "Checked",
    "Dataset",
    "Family",
    "Found",
    "LocalScore",
    "Options",
    "OrientationProblem",
    "Parents",
    "Problem",
    "causal_order",
    "cyclicity",
    "from_matrices",
    "is_acyclic",
    "limits",
    "listed",
    "parent_sets",
    "parents_of",
    "prepare",
    "progress_bar",
    "promising_pairs",
    "refuse_unknown",
    "require_labels",
    "shield_colliders",
    "solve",
    "warn",
    "with_parent",
    "without",
]
