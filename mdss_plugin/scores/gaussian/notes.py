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
        "domains drove them all. That pattern could pass for cause and effect, so the graph was estimated "
        "only from the variation within each domain. For more of the linked pairs of columns, the result "
        "may therefore not say which is the cause. No action is needed."
    ]


def on_hidden_causes(dataset: Dataset, suspicion: Suspicion, edge_count: int) -> list[str]:
    explained = suspicion.factor_edges.sum()
    if explained:
        return [
            f"One hidden common factor (an unmeasured cause of many columns) would explain {explained} of "
            f"the {edge_count} edges. Those edges may not be causal, so they are left without a direction. "
            "If you have a measure of such a factor (size, load or batch, say), add it as a column. "
            "Otherwise rerun with hidden=True (--hidden), which estimates hidden causes."
        ]
    if suspicion.pairs:
        pairs = listed(" with ".join(dataset.names_of(np.array(pair))) for pair in suspicion.pairs)
        return [
            f"Each of these pairs of columns may share a cause that is not in the table: {pairs}. If the "
            "first column of a pair caused the second, the causes of the first would be related to the "
            "second too (and vice versa), but no such relation was found. So all edges that touch these "
            "columns are left without a direction, and should not be read as causal. Rerun with hidden=True "
            "(--hidden) to estimate hidden causes."
        ]
    return []
