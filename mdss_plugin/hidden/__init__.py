"""Causes that were not measured: factors behind many variables, and those that two variables share."""
