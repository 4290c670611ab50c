"""Heart disease in four hospitals: text columns, gaps, and tests that some hospitals never ran.

Give the path of a CSV of the UCI data (Janosi, Steinbrunn, Pfisterer and Detrano, 1989), with the columns
age and sex, and the hospital in a column named domain.
"""

import argparse

import pandas as pd

import mdss_plugin as mdss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path")
table = pd.read_csv(parser.parse_args().path)
print(mdss.discover(table, "domain", knowledge=mdss.Knowledge(roots=["age", "sex"])))
