"""What importing and running do to a fresh process."""

import ast
import subprocess
import sys

from support import ROOT, needs_rl

START = "import sys, logging, mdss_plugin as mdss\ntoy = mdss.simulate.toy()\n"


def output_of(code):
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_importing_loads_no_host_and_the_default_search_no_torch():
    code = """
print(sorted({"causallearn", "mdss_adapters", "matplotlib"} & set(sys.modules)))
mdss.discover(toy.data, toy.domains)
mdss.unregister()
print(sorted({"torch", "castle", "sklearn"} & set(sys.modules)))
"""
    assert output_of(code) == "[]\n[]"


def test_without_the_rl_extra_the_error_says_what_to_install():
    code = """
import scipy.stats  # which takes a None in sys.modules for an imported torch
sys.modules["torch"] = None
for attempt in (lambda: mdss.register("gcastle"), lambda: mdss.discover(toy.data, toy.domains, search="rl")):
    try:
        attempt()
    except ImportError as error:
        print("[rl]" in str(error))
"""
    assert output_of(code) == "True\nTrue"


@needs_rl
def test_rl_leaves_the_process_as_it_was_and_gcastle_still_works():
    code = """
import os, torch

def state():
    root = logging.getLogger()
    of_torch = torch.get_default_dtype(), torch.get_num_threads(), torch.get_rng_state().tolist()
    return root.level, list(root.handlers), os.environ.get("PYTHONHASHSEED"), of_torch

before = state()
mdss.discover(toy.data, toy.domains, search="rl")
print(state() == before)

from mdss_adapters.gcastle import RL
RL(score_type="MDS", nb_epoch=2).learn(toy.data, domains=toy.domains)
print(state()[:3] == before[:3], torch.get_default_dtype())
"""
    assert output_of(code) == "True\nTrue torch.float64"


def test_the_core_imports_no_adapter_and_no_host():
    imported = set()
    for path in (ROOT / "mdss_plugin").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert "numpy" in imported
    assert not imported & {"mdss_adapters", "adapters", "causallearn", "castle", "torch"}
