"""The ``mdss`` command."""
