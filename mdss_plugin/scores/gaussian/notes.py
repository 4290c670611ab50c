"""The wording of the regression models' notes."""

import numpy as np

from ...data.dataset import Dataset
from ...errors import listed
from .hidden_causes import Suspicion


def on_joint_shifts(dataset: Dataset, variables: tuple[int, ...]) -> list[str]:
    if not variables:
        return []
    names = listed(dataset.names_of(np.array(variables)))
    return [
        f"The averages of {names} move together from domain to domain, as if one unmeasured property of the "
        "domains drove them all. That could pass for cause and effect, so edges and arrows use only the "
        "variation within each domain, and fewer arrows may be settled."
    ]


def on_hidden_causes(dataset: Dataset, suspicion: Suspicion, edge_count: int) -> list[str]:
    explained = suspicion.factor_edges.sum()
    if explained:
        return [
            f"One hidden common factor would explain {explained} of the {edge_count} edges. Those edges may "
            "not be causal, so their directions are left open. If you have a measure of such a factor (size, "
            "load or batch, say), add it as a column. Otherwise try hidden=True (--hidden)."
        ]
    if suspicion.pairs:
        pairs = listed(" with ".join(dataset.names_of(np.array(pair))) for pair in suspicion.pairs)
        return [
            f"These may share a hidden cause that is not in the table: {pairs}. In each pair, what moves one "
            "column does not reach the other, as it would if the one caused the other. So the directions of "
            "all edges at these columns are left open. To allow for hidden causes, try hidden=True "
            "(--hidden)."
        ]
    return []
