"""The paper's three measures of an estimated graph."""

from .evaluation.metrics import shd, tnr, tpr

__all__ = ["shd", "tnr", "tpr"]
