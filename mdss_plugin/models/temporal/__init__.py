"""Mechanisms that also depend on the past, on cycles and on effects of the time."""
