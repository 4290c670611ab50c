"""Causes that were not measured: factors behind many variables, and confounders of two.

Both enter as further parents: `model` wraps any model, and adds columns for the factors and for residuals.

Before the search, `factor_search` decides how many factors there are, and `factors` fits them by EM.
After a first graph, `pairs` scores orders in which a variable may depend on another's residual alone, which
is the mark of a shared confounder. `confounding` confirms such pairs under the model's own likelihood, and
gives each edge its probability of being a real cause. `tables` puts the findings in the user's names.
"""
