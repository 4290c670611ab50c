"""When things happened: the periods of a result, and the jumps between them."""

import numpy as np
import pandas as pd

from ..constants import CHANGE_COST, INTERVAL_Z
from ..data.checks import Checked
from ..results.tables import COLUMNS, table_of
from .panels import time_groups
from .reading import spelt


def periods_of(checked: Checked) -> pd.DataFrame:
    """One row per domain, and then one for each time whose effects all units of a panel share."""
    if "start" not in checked.domains:
        return table_of("periods")
    periods = checked.domains[[*COLUMNS["periods"], "drift"]]
    times = checked.dataset.times
    if times is not None:
        starts, groups = time_groups(times)
        labels = [f"all units, {text}" for text in spelt(starts)]
        ends = pd.Series(times).groupby(groups).max().to_numpy()
        shared = pd.DataFrame({"domain": labels, "unit": "", "start": starts, "end": ends, "drift": False})
        periods = pd.concat([periods, shared])
    return periods.astype({"domain": object, "unit": object}).reset_index(drop=True)


def dated(table: pd.DataFrame, periods: pd.DataFrame) -> pd.DataFrame:
    """`table` with the start and end of each row's domain, if there are times."""
    return table.join(periods.set_index("domain")[["start", "end"]], on="domain") if len(periods) else table


def jumps_in(estimates: pd.DataFrame, periods: pd.DataFrame) -> pd.DataFrame:
    """The parameters that differ significantly between neighbouring periods of a unit, in order of time.

    The evidence is ``z^2 / 2 - CHANGE_COST - log(number of tests)``, for Wald's z with standard errors from
    the 95% intervals of `estimates`. It must be positive, and the later period not marked as drift.

    `estimates` has a row per variable, parameter and domain, with each unit's domains in time order.
    `periods` has a row per domain, with its unit (the subject whose series it is part of), its "start", and
    "drift", which is true if gradual change began it. The two estimates are taken as independent. Returns a
    row per jump, with the later period's start as its time, and the estimates before and after.
    """
    errors = (estimates["upper"] - estimates["lower"]) / 2 / INTERVAL_Z
    table = estimates[["variable", "parameter", "domain", "estimate"]].assign(variance=errors**2)
    table = table.merge(periods.astype({"domain": table["domain"].dtype}), on="domain")
    before = table.groupby(["unit", "variable", "parameter"])[["estimate", "variance"]].shift()
    squared_z = (table["estimate"] - before["estimate"]) ** 2 / (table["variance"] + before["variance"])
    evidence = squared_z / 2 - CHANGE_COST - np.log(max(squared_z.count(), 1))
    table = table.rename(columns={"start": "time", "estimate": "after"})
    table = table.assign(before=before["estimate"], evidence=evidence)
    jumped = (evidence > 0) & ~table.get("drift", np.False_)  # older files lack that column
    columns = ["time", "unit", "variable", "parameter", "before", "after", "evidence"]
    return table.loc[jumped, columns].sort_values("time", kind="stable", ignore_index=True)
