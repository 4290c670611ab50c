"""The paper's two algorithms, and how sure each arrow is.

`algorithm` has Algorithms 1 and 2 alone. `pipeline` runs them with the check of the model (`diagnosis`) and
the extensions. `evidence` gives each direction its probability, and `directions` settles the arrows.
"""
