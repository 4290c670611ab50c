"""The mechanisms of binary, ordinal and nominal variables, and of counts."""
