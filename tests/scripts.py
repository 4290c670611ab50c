"""Run a script in a process of its own, forked from one that has done the slow imports once."""

import gc
import multiprocessing
import os
import runpy
import sys
from functools import partial
from pathlib import Path

from joblib import parallel_config
from joblib.externals.loky import ProcessPoolExecutor, get_reusable_executor

from mdss_plugin.evaluation import worker

#: New objects between collections. The usual 700 spends nearly a tenth of the tests' time on them.
GC_THRESHOLD = 50_000
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "mdss_adapters.causal_learn.baselines",
        "mdss_adapters.causal_learn.searchers",
        "mdss_plugin.discovery",
        "mdss_plugin.results.report",
        "torch",
        "pytest",
    ]
)
forked_executor = partial(ProcessPoolExecutor, context=PROCESSES)


def output_of(script, arguments, folder, backend="sequential"):
    """`backend` is joblib's. Each worker of "loky", its default, imports the libraries again."""
    printed = Path(folder) / "printed.txt"
    process = PROCESSES.Process(target=_run, args=(str(script), arguments, folder, printed, backend))
    process.start()
    process.join()
    assert process.exitcode == 0, printed.read_text("utf-8")
    return printed.read_text("utf-8")


def _run(script, arguments, folder, printed, backend):
    gc.set_threshold(GC_THRESHOLD)
    gc.freeze()  # or a collection would copy every page shared with the parent
    worker.ProcessPoolExecutor = partial(ProcessPoolExecutor, context=multiprocessing.get_context("fork"))
    os.chdir(folder)
    sys.stdout = sys.stderr = printed.open("w", 1, "utf-8")
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).parent)
    try:
        with parallel_config(backend):
            runpy.run_path(script, run_name="__main__")
    finally:  # or this process would wait for joblib's idle workers, which stay for minutes
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
