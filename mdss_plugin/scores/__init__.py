"""The scores of a family, the models that they belong to, and the criteria of stage 2."""
