"""The scores. None of them knows of a searcher."""
