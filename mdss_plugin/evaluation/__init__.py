"""Simulated problems, measures of a graph, and the comparison with other methods."""
