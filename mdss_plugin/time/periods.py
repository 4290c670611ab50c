"""When things happened: the periods of a result, and the jumps between them."""

import numpy as np
import pandas as pd

from ..constants import CHANGE_COST, INTERVAL_Z
from ..data.checks import Checked
from ..results.tables import COLUMNS, table_of
from .panels import times_of
from .reading import spelt


def periods_of(checked: Checked) -> pd.DataFrame:
    """One row per domain, and then one for each time whose effects all units of a panel share."""
    if "start" not in checked.domains:
        return table_of("periods")
    periods = checked.domains[[*COLUMNS["periods"], "drift"]]
    if (times := checked.dataset.times) is not None:
        starts, places = times_of(times)
        labels = [f"all units, {text}" for text in spelt(starts)]
        ends = pd.Series(times).groupby(places).max().to_numpy()
        periods = pd.concat(
            [
                periods,
                pd.DataFrame({"domain": labels, "unit": "", "start": starts, "end": ends, "drift": False}),
            ]
        )
    return periods.astype({"domain": object, "unit": object}).reset_index(drop=True)


def dated(table: pd.DataFrame, periods: pd.DataFrame) -> pd.DataFrame:
    """With the start and end of each row's domain, if there are times."""
    return table.join(periods.set_index("domain")[["start", "end"]], on="domain") if len(periods) else table


def jumps_in(estimates: pd.DataFrame, periods: pd.DataFrame) -> pd.DataFrame:
    """The parameters that differ between neighbouring periods of a unit, by Wald's test.

    The evidence is ``z^2 / 2``, less a change's price and the log of the number of tests.
    """
    table = estimates[["variable", "parameter", "domain", "estimate"]].assign(
        variance=((estimates["upper"] - estimates["lower"]) / 2 / INTERVAL_Z) ** 2
    )
    table = table.merge(periods.astype({"domain": table["domain"].dtype}), on="domain")
    before = table.groupby(["unit", "variable", "parameter"])[["estimate", "variance"]].shift()
    gains = (table["estimate"] - before["estimate"]) ** 2 / (table["variance"] + before["variance"]) / 2
    table = table.rename(columns={"start": "time", "estimate": "after"}).assign(
        before=before["estimate"], evidence=gains - CHANGE_COST - np.log(max(gains.count(), 1))
    )
    columns = ["time", "unit", "variable", "parameter", "before", "after", "evidence"]
    jumped = (table["evidence"] > 0) & ~table.get("drift", np.False_)  # older files lack it
    return table.loc[jumped, columns].sort_values("time", kind="stable", ignore_index=True)
