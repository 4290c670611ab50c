import numpy as np
from support import collider, position, study_of

from mdss_adapters.causal_learn.searchers import Auto
from mdss_plugin.search.colliders import shield_colliders


def graph(study, *pairs):
    dag = np.zeros((3, 3), bool)
    for pair in pairs:
        dag[position(study, *pair)] = True
    return dag


def test_a_true_collider_stays():
    study = study_of(*collider())
    true = graph(study, "ac", "bc")
    assert (shield_colliders(true, study.problem(), Auto()) == true).all()


def test_a_collider_that_was_fixed_too_early_becomes_a_chain():
    data, domains = collider()
    data["b"], data["c"] = data["a"] + data["b"], data["c"] + 2 * data["b"] + np.roll(data["b"], 1)
    study = study_of(data, domains)
    early = graph(study, "ac", "bc")
    assert (shield_colliders(early, study.problem(), Auto()) == graph(study, "ab", "bc")).all()
