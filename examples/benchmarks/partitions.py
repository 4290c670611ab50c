"""Many rows from Parquet, on a local Dask cluster of two workers. It writes 8 GB to a temporary folder."""

import argparse
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mdss_plugin as mdss

COLUMNS = 20
DOMAINS = 10
ROWS_PER_FILE = 500_000

# A linear Gaussian model with three neighbours a variable, in which 60% of the intercepts shift.
_rng = np.random.default_rng(0)
DAG = np.triu(_rng.random((COLUMNS, COLUMNS)) < 3 / (COLUMNS - 1), 1)
WEIGHTS = DAG * _rng.uniform(0.4, 0.8, DAG.shape) * _rng.choice([-1, 1], DAG.shape)
SHIFTS = _rng.normal(size=(DOMAINS, COLUMNS)) * (_rng.random(COLUMNS) < 0.6)
# The columns are shuffled and rescaled, so that neither their order nor their variances give the graph away.
ORDER = _rng.permutation(COLUMNS)
UNITS = 10 ** _rng.uniform(-1, 1, COLUMNS)


def write(folder: Path, number: int) -> None:
    """Write one file of rows ``x = (noise + shift) (I - WEIGHTS)^-1``, each from a random domain."""
    rng = np.random.default_rng(number + 1)
    site = rng.integers(DOMAINS, size=ROWS_PER_FILE)
    inputs = rng.normal(size=(ROWS_PER_FILE, COLUMNS)) + SHIFTS[site]
    values = inputs @ np.linalg.inv(np.eye(COLUMNS) - WEIGHTS)
    table = pd.DataFrame(values[:, ORDER] * UNITS).add_prefix("x").assign(site=site)
    table.to_parquet(folder / f"{number}.parquet", compression=None, use_dictionary=False)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # on Linux


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    files = parser.parse_args().rows // ROWS_PER_FILE
    import dask.dataframe
    from distributed import Client

    warnings.simplefilter("ignore", mdss.DataWarning)
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(n_workers=2, threads_per_worker=1, memory_limit="2GB", dashboard_address=None) as client,
    ):
        client.gather(client.map(write, [Path(folder)] * files, range(files)))
        for model in "auto", "linear":
            start = time.perf_counter()
            result = mdss.discover(dask.dataframe.read_parquet(folder), "site", model=model)
            seconds = time.perf_counter() - start
            peaks = np.round([*client.run(peak_gigabytes).values(), peak_gigabytes()], 2)
            changing = {f"x{place}" for place in np.flatnonzero(SHIFTS[0, ORDER])}
            wrong = changing.symmetric_difference(result.changing)
            shd = mdss.metrics.shd(result.dag, DAG[np.ix_(ORDER, ORDER)])
            print(f"Model {model}: {sum(result.domains.values()):,} rows in {seconds:.0f} s")
            print(f"  Peak GB of the workers and the client: {peaks}")
            print(f"  SHD {shd} of {DAG.sum()} edges, {len(wrong)} changing errors")


if __name__ == "__main__":
    main()
