"""Data from several domains with a known graph."""

from .evaluation.series import series
from .evaluation.simulate import Simulation, sample, toy

__all__ = ["Simulation", "sample", "series", "toy"]
