"""What a result holds. The modules that print, draw, export and save it read this, and not each other."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..answers.structural.model import StructuralModel
from ..data.rows import Rows
from ..options import NO_SEARCH
from ..summaries.summary import Summary
from ..time.periods import jumps_in
from .tables import table_of


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Record:
    """See `Result` for the meaning of each field."""

    names: list[str]
    dag: np.ndarray
    pdag: np.ndarray
    changing: list[str]
    edges: pd.DataFrame
    changes: pd.DataFrame
    estimates: pd.DataFrame
    bootstrap: pd.DataFrame | None
    domains: dict[str, int]
    dropped_rows: int
    notes: list[str]
    options: dict[str, Any]
    versions: dict[str, str]
    shifts: pd.DataFrame = field(default_factory=lambda: table_of("shifts"))
    absent_edges: pd.DataFrame = field(default_factory=lambda: table_of("absent_edges"))
    columns: pd.DataFrame = field(default_factory=lambda: table_of("columns"))
    lagged: pd.DataFrame = field(default_factory=lambda: table_of("lagged"))
    periods: pd.DataFrame = field(default_factory=lambda: table_of("periods"))
    weights: pd.DataFrame = field(default_factory=lambda: table_of("weights"))
    curves: pd.DataFrame = field(default_factory=lambda: table_of("curves"))
    equations: list[Any] = field(default_factory=list)  # from a file of format 2, kept to be saved again
    model_fits: bool | None = None
    fitted_model: StructuralModel | None = None
    objections: pd.DataFrame = field(default_factory=lambda: table_of("objections"))
    confounded: pd.DataFrame = field(default_factory=lambda: table_of("confounded"))
    factors: pd.DataFrame = field(default_factory=lambda: table_of("factors"))
    #: Saved in place of the rows: their `fingerprint`, the `flags` that read them, and the usual `suspects`.
    #: For summaries, the fingerprint is `summary`, which is None if the file had none. For a sample of a Dask
    #: frame, `sampled_by` has its labels. `outliers_set_aside` is there if the fit left out such rows.
    source: dict[str, Any] = field(default_factory=dict)
    rows: Rows | None = None  # neither saved nor pickled
    summary: Summary | None = None  # in place of the rows. It is not saved

    @property
    def jumps(self) -> pd.DataFrame:
        """The parameters that changed at each change point in time, with their values before and after."""
        return jumps_in(self.estimates, self.periods)


def is_given(result: Record) -> bool:
    """Whether the graph came from the user, through `fit`."""
    return result.options["search"] == NO_SEARCH


def is_of_summaries(result: Record) -> bool:
    return "summary" in result.source


def omits_outliers(result: Record) -> bool:
    """Whether rows with gross outliers were set aside for the graph and its weights."""
    return "outliers_set_aside" in result.source
