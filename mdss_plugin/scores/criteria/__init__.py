"""What each `direction` optimises in stage 2, and the registry of those criteria."""

from .base import Criterion
from .covariance import Covariance
from .hsic import Hsic
from .likelihood import Likelihood
from .none import EquivalenceClass

CRITERIA: dict[str, Criterion] = {
    "likelihood": Likelihood(),
    "covariance": Covariance(),
    "hsic": Hsic(),
    "none": EquivalenceClass(),
}
