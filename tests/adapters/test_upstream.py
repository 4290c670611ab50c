"""Apply each patch in docs/upstream to a copy of the installed host, and run MDSS through its hook."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from support import ROOT, blocks, needs_rl

CAUSAL_LEARN = """
import unittest
import mdss_plugin as mdss
from causallearn.search.PermutationBased import BOSS, GRaSP
from causallearn.search.ScoreBased import GES

unittest.main("tests.TestScoreRegistry", exit=False, argv=[""]).result.wasSuccessful() or exit(1)
toy = mdss.simulate.toy()
mdss.register()
for module, search in ((GES, GES.ges), (BOSS, BOSS.boss), (GRaSP, GRaSP.grasp)):
    seen, resolve = [], module.resolve_score
    module.resolve_score = lambda score: seen.append(score) or resolve(score)
    found = search(toy.data, "local_score_MDS", parameters={"domains": toy.domains})
    result = found["mdss"] if module is GES else found.mdss
    print(bool(seen) and (result.dag == toy.dag).all())
"""
GCASTLE = """
import unittest
import mdss_plugin as mdss
from castle.algorithms import RL
from mdss_adapters.gcastle import training

unittest.main("tests.test_rl_reward", exit=False, argv=[""]).result.wasSuccessful() or exit(1)
rebound, private_copy = set(), training.private_copy
training.private_copy = lambda *args, **names: rebound.update(names) or private_copy(*args, **names)
toy = mdss.simulate.toy()
mdss.register("gcastle")
learner = RL(score_type="MDS")
learner.learn(toy.data, domains=toy.domains)
print("get_Reward" not in rebound, (learner.causal_matrix == toy.dag).all())
"""


def run_patched(code, host, package, repository, folder):
    upstream = ROOT / "docs" / "upstream"
    [advertised] = blocks(upstream / f"{host}-pull-request.md", "py")
    source = Path(find_spec(package).origin).parent
    shutil.copytree(source, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["git", "init", "-q"], cwd=repository, check=True)
    not_installed = "--exclude=docs/*/index.rst"
    subprocess.run(["git", "apply", not_installed, upstream / f"{host}.patch"], cwd=repository, check=True)
    (folder / "tests" / "__init__.py").touch()
    done = subprocess.run(
        [sys.executable, "-c", advertised + code], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_causal_learn(tmp_path):
    assert run_patched(CAUSAL_LEARN, "causal-learn", "causallearn", tmp_path, tmp_path) == ["True"] * 3


@needs_rl
def test_gcastle(tmp_path):
    assert run_patched(GCASTLE, "gcastle", "castle", tmp_path, tmp_path / "gcastle") == ["True"] * 2
