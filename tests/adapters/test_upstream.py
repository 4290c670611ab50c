"""Apply the patches in docs/upstream to a copy of the installed host, and run their tests and ours on it."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from scripts import output_of
from support import ROOT, blocks, needs_rl

UPSTREAM = ROOT / "docs" / "upstream"
PATCHES = {
    "causallearn": ["causal-learn-mdss", "causal-learn-registry"],
    "castle": ["gcastle-prune", "gcastle-criterion"],
}
OWN_TESTS = """
import unittest

own_tests = unittest.defaultTestLoader.discover("tests", pattern="*.py")
outcome = unittest.TextTestRunner().run(own_tests)
assert outcome.testsRun and outcome.wasSuccessful()
"""
WITHOUT_US = """
import sys

assert not [name for name in sys.modules if name.startswith("mdss_")]
"""
AGAINST_OUR_SCORES = """
import numpy as np
import mdss_plugin as ours
from causallearn.score.AugmentedBIC import AugmentedBIC
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ScoreBased.GES import ges
from causallearn.search.ScoreBased.MDSS import MultipleDomainScore, mdss
from mdss_plugin.hosting import Options, Study, prepare

errors, gains = [], []
for seed in range(10):
    problem = ours.simulate.sample(seed=seed)
    X, domains, names = problem.data.to_numpy(), problem.domains, list(problem.data.columns)
    theirs = AugmentedBIC(X, domains)

    # Eq. 3 is the same number. The large weight puts its last term well above the tolerance.
    changing = [names.index(name) for name in problem.changing]
    for dag in problem.dag, problem.dag.T:
        loss = MultipleDomainScore(theirs, changing, lambda3=10).loss(dag > 0)
        expected = ours.mds_linear(X, domains, dag, changing=problem.changing, lambda3=10)
        assert abs(loss - expected) < 1e-3, (loss, expected)

    # Our stage 1 has its own price for intercepts, so edges are compared where they leave those alone. It
    # also averages over changes of noise and weights, which moves a gain by a few nats.
    checked, options = prepare(X, domains, Options(model="linear", min_strength=0))
    score, place = Study.of(checked.dataset, options).problem().score, np.argsort(checked.dataset.columns)
    for parent, child in np.argwhere(problem.dag):
        parents = np.flatnonzero(problem.dag[:, child])
        families = parents, parents[parents != parent]
        if theirs.is_changing(child, families[0]) == theirs.is_changing(child, families[1]):
            full, reduced = (score(int(place[child]), tuple(sorted(place[f].tolist()))) for f in families)
            their_full, their_reduced = (theirs.score(child, f) for f in families)
            gains.append([full - reduced, their_full - their_reduced])

    graphs = mdss(X, domains)["G"], ges(X)["G"], cdnod(X, domains[:, None], show_progress=False).G
    errors.append([ours.metrics.shd(each.graph[:6, :6] == -1, problem.dag) for each in graphs])
differences = abs(np.diff(gains).ravel())
assert len(gains) > 20 and np.median(differences) < 1, differences
assert (differences < 0.05 * np.array(gains)[:, 0]).all(), gains
patch, *stock = np.mean(errors, axis=0)
assert patch < min(stock) / 2, (patch, stock)
"""
THROUGH_THE_REGISTRY = """
import mdss_plugin as ours
from causallearn.search.PermutationBased import BOSS, GRaSP
from causallearn.search.ScoreBased import GES

toy = ours.simulate.toy()
ours.register()
for module, search in ((GES, GES.ges), (BOSS, BOSS.boss), (GRaSP, GRaSP.grasp)):
    seen, resolve = [], module.resolve_score
    module.resolve_score = lambda *arguments: seen.append(arguments) or resolve(*arguments)
    found = search(toy.data, "local_score_MDS", parameters={"domains": toy.domains})
    result = found["mdss"] if module is GES else found.mdss
    assert seen and (result.dag == toy.dag).all()
"""
ON_PATCHED_GCASTLE = """
import castle
import mdss_plugin as ours
from castle.algorithms import RL

assert castle.__file__.startswith(__file__.removesuffix("check.py"))
toy = ours.simulate.toy()
ours.register("gcastle")
learner = RL(score_type="MDS", nb_epoch=30)
learner.learn(toy.data, domains=toy.domains)
assert (learner.causal_matrix == toy.dag).all()
"""


def patched(package, patches, repository):
    """The folder that holds the patched package and the patches' tests."""
    folder = repository / "gcastle" if package == "castle" else repository
    source = Path(find_spec(package).origin).parent
    shutil.copytree(source, folder / package)
    subprocess.run(["git", "init", "-q"], cwd=repository, check=True)
    not_installed = "--exclude=docs/*/index.rst"
    for patch in patches:
        subprocess.run(
            ["git", "apply", not_installed, UPSTREAM / f"{patch}.patch"], cwd=repository, check=True
        )
    return folder


def advertised(patch):
    return "".join(blocks(UPSTREAM / f"{patch}-pull-request.md", "py"))


def run(folder, *parts):
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(parts)], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("package", ["causallearn", pytest.param("castle", marks=needs_rl)])
def test_each_patch_applies_alone_and_in_either_order(package, tmp_path):
    def files(patches, name):
        folder = patched(package, patches, tmp_path / name)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.py")}

    assert files(PATCHES[package], "forwards") == files(PATCHES[package][::-1], "backwards")


def test_the_standalone_patch_needs_nothing_of_ours_and_agrees_with_our_scores(tmp_path):
    folder = patched("causallearn", ["causal-learn-mdss"], tmp_path)
    run(folder, OWN_TESTS, advertised("causal-learn-mdss"), WITHOUT_US, AGAINST_OUR_SCORES)


def test_causal_learn_with_both_patches(tmp_path):
    folder = patched("causallearn", PATCHES["causallearn"], tmp_path)
    run(folder, OWN_TESTS, advertised("causal-learn-registry"), THROUGH_THE_REGISTRY)


@needs_rl
def test_gcastle_with_both_patches(tmp_path):
    folder = patched("castle", PATCHES["castle"], tmp_path)
    parts = OWN_TESTS, *map(advertised, PATCHES["castle"]), ON_PATCHED_GCASTLE
    (folder / "check.py").write_text("\n".join(parts), "utf-8")
    output_of(folder / "check.py", [], folder)
