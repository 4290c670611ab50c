"""causal-learn's searchers with the scores "local_score_MDS" and "local_score_augmented"."""

from .cdnod_drop_in import cdnod
from .drop_in import bic_exact_search, boss, ges, grasp

__all__ = ["bic_exact_search", "boss", "cdnod", "ges", "grasp"]
