"""The models of a mechanism, and their registry."""

from ..data.dataset import Dataset
from ..options import Options
from ..time.model import TemporalModel
from .gaussian.model import AdditiveModel, AutoModel, LinearModel
from .kernel.model import KernelModel
from .mixed import MixedModel
from .model import Model

MODELS: dict[str, type[Model]] = {
    "auto": AutoModel,
    "linear": LinearModel,
    "additive": AdditiveModel,
    "kernel": KernelModel,
}


def build_model(dataset: Dataset, options: Options) -> Model:
    """The model that `options` names, for the numeric variables. Discrete ones have their own."""
    if dataset.with_context:
        return TemporalModel.around(build_model(dataset.with_context, options), dataset)
    model = MODELS[options.model](dataset, options)
    return model if dataset.continuous.all() else MixedModel.around(model)
