"""Regression in the feature space of Gaussian kernels."""
