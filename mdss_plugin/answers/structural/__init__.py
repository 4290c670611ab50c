"""The one model that is fitted once the graph is known, from which all weights and effects are read."""
