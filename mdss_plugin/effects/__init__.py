"""Signed weights of the edges, and the total effects that follow from them."""
