"""The models of a mechanism, and their registry."""

from .base import Model
from .gaussian.auto import AutoModel
from .gaussian.model import AdditiveModel, LinearModel
from .kernel.model import KernelModel

MODELS: dict[str, type[Model]] = {
    "auto": AutoModel,
    "linear": LinearModel,
    "additive": AdditiveModel,
    "kernel": KernelModel,
}
