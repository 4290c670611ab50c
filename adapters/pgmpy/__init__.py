"""Our score for pgmpy's ``HillClimbSearch``."""

from importlib.util import find_spec

if find_spec("pgmpy") is None:
    raise ModuleNotFoundError("This needs pgmpy: pip install 'mdss-plugin[pgmpy]', or '.[pgmpy]' in a clone.")

from .score import MDS

__all__ = ["MDS"]
