"""Run a script in a process of its own, forked from one that has done the slow imports once."""

import multiprocessing
import os
import runpy
import sys
from pathlib import Path

from joblib.externals.loky import get_reusable_executor

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["mdss_adapters.causal_learn", "mdss_plugin.results.report", "torch", "pytest"]
)


def output_of(script, arguments, folder):
    printed = Path(folder) / "printed.txt"
    process = PROCESSES.Process(target=_run, args=(str(script), arguments, folder, printed))
    process.start()
    process.join()
    assert process.exitcode == 0, printed.read_text("utf-8")
    return printed.read_text("utf-8")


def _run(script, arguments, folder, printed):
    os.chdir(folder)
    sys.stdout = sys.stderr = printed.open("w", 1, "utf-8")
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).parent)
    try:
        runpy.run_path(script, run_name="__main__")
    finally:  # or this process would wait for joblib's idle workers, which stay for minutes
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
