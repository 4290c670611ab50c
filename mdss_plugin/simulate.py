"""Data from several domains with a known graph."""

from .evaluation.simulate import Simulation, sample, toy

__all__ = ["Simulation", "sample", "toy"]
