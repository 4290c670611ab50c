"""All that an adapter may import, beside the package's public names."""

from . import limits
from .constants import MOST_LOGIT_LEVELS
from .data.checks import LEAST_MEAN_DOMAIN_ROWS, Checked
from .data.dataset import Dataset
from .data.knowledge import from_matrices
from .data.tables import Table, assemble
from .discovery import solve
from .errors import listed, refuse_unknown, warn
from .evaluation.comparison import Baseline
from .graphs import (
    Family,
    Parents,
    ancestors_in,
    causal_order,
    cyclicity,
    extendable,
    families_of,
    graph_of,
    is_acyclic,
    parents_of,
    reversible_edges,
    sharing_a_child,
    with_parent,
    without,
)
from .method.preparation import prepare
from .method.study import Study
from .options import Options
from .progress import progress_bar
from .scores.costs import BicOptions, weight_cost
from .scores.local import LocalScore, OneByOne, Sum
from .search.candidates import promising_pairs
from .search.colliders import shield_colliders
from .search.parents import BestParents
from .search.protocols import Found, OrientationProblem, Problem, orienter_for

__all__ = [
    "LEAST_MEAN_DOMAIN_ROWS",
    "MOST_LOGIT_LEVELS",
    "Baseline",
    "BestParents",
    "BicOptions",
    "Checked",
    "Dataset",
    "Family",
    "Found",
    "LocalScore",
    "OneByOne",
    "Options",
    "OrientationProblem",
    "Parents",
    "Problem",
    "Study",
    "Sum",
    "Table",
    "ancestors_in",
    "assemble",
    "causal_order",
    "cyclicity",
    "extendable",
    "families_of",
    "from_matrices",
    "graph_of",
    "is_acyclic",
    "limits",
    "listed",
    "orienter_for",
    "parents_of",
    "prepare",
    "progress_bar",
    "promising_pairs",
    "refuse_unknown",
    "reversible_edges",
    "sharing_a_child",
    "shield_colliders",
    "solve",
    "warn",
    "weight_cost",
    "with_parent",
    "without",
]
