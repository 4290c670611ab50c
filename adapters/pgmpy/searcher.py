"""pgmpy's hill climbing behind the searcher protocol."""

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
from pgmpy.structure_score import BaseStructureScore

from mdss_plugin.hosting import OneByOne, Problem, limits, orienter_for, shield_colliders


class HillClimb:
    """It turns one edge at a time, and so stops short of the best order. Stage 2 is left to the default."""

    @staticmethod
    def check_size(variables: int, batches_well: bool) -> None:
        limits.refuse_above(
            limits.HILL_CLIMB_VARIABLES, variables, "variables for hill climbing", "Use search 'boss'."
        )

    def search(self, problem: Problem) -> np.ndarray:
        constraints = problem.constraints
        placeholder = pd.DataFrame(np.zeros((2, problem.score.size)))  # the host reads only its labels
        score = BaseStructureScore(placeholder)
        score.local_score = OneByOne(problem.score, constraints.allowed)
        forbidden = [tuple(pair) for pair in np.argwhere(~constraints.allowed).tolist()]
        required = [tuple(pair) for pair in np.argwhere(constraints.required).tolist()]
        search = HillClimbSearch(
            score,
            max_indegree=constraints.max_parents,
            expert_knowledge=ExpertKnowledge(forbidden_edges=forbidden, required_edges=required),
            return_type="dag",
            show_progress=bool(problem.options.progress),
        )
        dag = search.fit(placeholder).adjacency_matrix_.to_numpy() > 0
        return shield_colliders(dag, problem, orienter_for(self))
