"""Total effects from the slopes that a file of format version 2 holds in place of a fitted model."""
