"""The paper's Algorithms 1 and 2, the bootstrap, and the scores of a whole graph."""
