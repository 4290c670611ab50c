"""Regressions with Gaussian noise, on lines and splines."""
