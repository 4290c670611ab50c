"""All that an adapter may import, beside the package's public names."""

from . import limits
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
    families_of,
    forward_pairs,
    graph_of,
    is_acyclic,
    parents_of,
    sharing_a_child,
    with_parent,
    without,
)
from .method.study import prepare
from .models.score import LocalScore, Sum
from .options import Options
from .progress import progress_bar
from .search.candidates import parent_sets, promising_pairs
from .search.colliders import shield_colliders
from .search.parents import BestParents
from .search.protocols import Found, OrientationProblem, Problem

__all__ = [
    "LEAST_MEAN_DOMAIN_ROWS",
    "Baseline",
    "BestParents",
    "Checked",
    "Dataset",
    "Family",
    "Found",
    "LocalScore",
    "Options",
    "OrientationProblem",
    "Parents",
    "Problem",
    "Sum",
    "causal_order",
    "cyclicity",
    "families_of",
    "forward_pairs",
    "from_matrices",
    "graph_of",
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
    "sharing_a_child",
    "shield_colliders",
    "solve",
    "warn",
    "with_parent",
    "without",
]
