"""What importing and running do to a fresh process."""

import subprocess
import sys
from functools import cache

from scripts import output_of
from support import needs_rl

START = "import sys, logging, mdss_plugin as mdss\ntoy = mdss.simulate.toy()\n"
WITHOUT_TORCH = """
print(sorted({"causallearn", "mdss_adapters", "matplotlib"} & set(sys.modules)))
mdss.discover(toy.data, toy.domains)
mdss.unregister()
print(sorted({"torch", "castle", "sklearn"} & set(sys.modules)))
print(logging.getLogger().level == logging.WARNING, logging.getLogger().handlers)

sys.modules["torch"] = None
for attempt in (lambda: mdss.register("gcastle"), lambda: mdss.discover(toy.data, toy.domains, search="rl")):
    try:
        attempt()
    except ImportError as error:
        print("[rl]" in str(error))
"""


@cache
def lines_without_torch():
    done = subprocess.run([sys.executable, "-c", START + WITHOUT_TORCH], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_importing_loads_no_host_and_the_default_search_no_torch():
    assert lines_without_torch()[:2] == ["[]", "[]"]


def test_the_default_search_leaves_the_root_logger_alone():
    assert lines_without_torch()[2] == "True []"


def test_without_the_rl_extra_the_error_says_what_to_install():
    assert lines_without_torch()[3:] == ["True", "True"]


@needs_rl
def test_rl_leaves_the_process_as_it_was_and_gcastle_still_works(tmp_path):
    code = """
import os, torch

def state():
    root = logging.getLogger()
    of_torch = torch.get_default_dtype(), torch.get_num_threads(), torch.get_rng_state().tolist()
    return root.level, list(root.handlers), os.environ.get("PYTHONHASHSEED"), of_torch

assert "castle" not in sys.modules
before = state()
mdss.discover(toy.data, toy.domains, search="rl")
print(state() == before)

from mdss_adapters.gcastle import RL
RL(score_type="MDS", nb_epoch=2).learn(toy.data, domains=toy.domains)
print(state()[:3] == before[:3], torch.get_default_dtype())
"""
    (tmp_path / "rl.py").write_text(START + code, "utf-8")
    assert output_of(tmp_path / "rl.py", [], tmp_path) == "True\nTrue torch.float64\n"
