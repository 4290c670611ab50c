"""From what users hold to a checked data set."""
