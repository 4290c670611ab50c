"""Counts and moments in place of rows: for sites that may not share them, and for tables past one machine."""
