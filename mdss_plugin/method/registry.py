"""The models that `model=` names, and the extensions that are built around them."""

from ..data.dataset import Dataset
from ..options import Options
from ..scores.gaussian.model import AdditiveModel, AutoModel, LinearModel
from ..scores.kernel.model import KernelModel
from ..scores.mixed import MixedModel
from ..scores.model import Model
from ..summaries.model import model_of_summary
from ..time.model import TemporalModel

MODELS: dict[str, type[Model]] = {
    "auto": AutoModel,
    "linear": LinearModel,
    "additive": AdditiveModel,
    "kernel": KernelModel,
}


def build_model(dataset: Dataset, options: Options) -> Model:
    """The model for summary statistics, or else the one named, extended for discrete variables and time."""
    if dataset.only_moments:
        return model_of_summary(dataset, options)
    if dataset.with_context:  # the data with lags, trends or hidden factors as further columns
        return TemporalModel.around(build_model(dataset.with_context, options), dataset)
    model = MODELS[options.model](dataset, options)
    return model if dataset.continuous.all() else MixedModel.around(model)
