"""The US economy by quarter, 1959 to 2009: lagged causes, and when the mechanisms moved.

The data ship with statsmodels, and come from the Federal Reserve Bank of St. Louis and the Bureau of Labor
Statistics. Real output is close to the sum of its parts, so only its parts are used.
"""

import numpy as np
import pandas as pd
from statsmodels.datasets import macrodata

import mdss_plugin as mdss

table = macrodata.load_pandas().data
growth = 100 * np.log(table[["realcons", "realinv"]]).diff()
series = pd.DataFrame(
    {
        "quarter": pd.period_range("1959Q1", periods=len(table), freq="Q"),
        "consumption growth": growth["realcons"],
        "investment growth": growth["realinv"],
        "unemployment": table["unemp"],
        "inflation": table["infl"],
        "interest rate": table["tbilrate"],
    }
)[1:]

result = mdss.discover(series, time="quarter", lags=2)
print(result)
result.plot().savefig("macroeconomy.png")
result.plot_changes().savefig("macroeconomy_changes.png")
