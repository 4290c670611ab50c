"""These tests run gCastle's real learner."""

import numpy as np
import pytest
from support import HAS_RL, RandomScore, acyclic, collider, needs_rl, random_dag, study_of

import mdss_plugin as mdss
from mdss_adapters.gcastle.rewards import CYCLICITY_UNIT, DirectionReward, SkeletonReward
from mdss_adapters.gcastle.searcher import PolicyGradient
from mdss_plugin.data.knowledge import Constraints
from mdss_plugin.graphs import cyclicity
from mdss_plugin.options import Options
from mdss_plugin.scores.local import ArrowBonus
from mdss_plugin.search.protocols import OrientationProblem, Problem

if HAS_RL:
    import torch
    from castle.algorithms import RL as HostRL
    from castle.common import GraphDAG, Tensor
    from castle.metrics import MetricsDAG

    from mdss_adapters.gcastle import RL, training

pytestmark = needs_rl
SMALL = {"nb_epoch": 6, "num_stacks": 1, "num_heads": 2, "hidden_dim": 16, "input_dimension": 16}


def skeleton_problem(simulated):
    study = study_of(simulated.data, simulated.domains, model="linear")
    return study.problem()


def learnt(learner, *args, **kwargs):
    learner.learn(*args, **kwargs)
    return learner


@pytest.fixture
def actors(monkeypatch):
    """Each actor that a run builds, with a copy of its first weights."""
    built, mended = [], training.mended_actor

    def spying(*args):
        class Actor(mended(*args)):
            def __init__(self, **settings):
                super().__init__(**settings)
                built.append((self, [weight.clone() for weight in self.opt1.param_groups[0]["params"]]))

        return Actor

    monkeypatch.setattr(training, "mended_actor", spying)
    return built


def test_it_is_a_real_gcastle_learner(toy, tmp_path):
    learner = learnt(RL(score_type="MDS"), toy.data, domains=toy.domains, model="linear")
    assert isinstance(learner, HostRL)
    assert list(learner.causal_matrix.columns) == ["V1", "V2", "V3", "V4"]
    assert MetricsDAG(learner.causal_matrix, toy.dag).metrics["shd"] == 0
    assert (learner.mdss_result.changing, learner.mdss_result.options["model"]) == (toy.changing, "linear")
    GraphDAG(learner.causal_matrix, toy.dag, show=False, save_name=tmp_path / "graph.png")
    assert (tmp_path / "graph.png").exists()


def test_columns_come_from_the_argument_or_a_tensor():
    data, domains = collider()
    learner = RL(score_type="augmented", nb_epoch=3)
    learnt(learner, data.to_numpy("float32"), columns=[7, 8, 9], dag=np.zeros((3, 3)), domains=domains)
    assert list(learner.causal_matrix.columns) == [7, 8, 9]
    assert learner.mdss_result.options["direction"] == "none"
    learnt(learner, Tensor(data.to_numpy(), columns=list("xyz")), domains=domains)
    assert list(learner.causal_matrix.columns) == list("xyz")


def test_registering_reaches_the_hosts_class_and_can_be_undone(toy):
    methods = HostRL.__init__, HostRL.learn
    mdss.register("gcastle")
    mdss.register("gcastle")
    assert (learnt(HostRL(score_type="MDS"), toy.data, domains=toy.domains).causal_matrix == toy.dag).all()
    mdss.unregister("gcastle")
    assert (HostRL.__init__, HostRL.learn) == methods
    with pytest.raises(ValueError, match="score_type"):
        HostRL(score_type="MDS")


def test_the_hosts_own_score_types_are_untouched(toy):
    def answer(kind):
        learner = learnt(kind(**SMALL, lambda_iter_num=2), toy.data.to_numpy())
        return np.asarray(learner.causal_matrix).tolist(), sorted(vars(learner)), torch.rand(1).item()

    before = answer(HostRL)
    assert answer(RL) == before
    mdss.register("gcastle")
    assert answer(HostRL) == before


def test_domains_with_a_stock_score_get_a_warning(toy):
    with pytest.warns(mdss.DataWarning, match="ignores domains"):
        RL(**SMALL).learn(toy.data.to_numpy(), domains=toy.domains)


def test_the_seed_decides_the_graph_and_it_is_acyclic():
    problem = mdss.simulate.sample(8, edge_probability=0.5)
    first, again, other = (
        learnt(
            RL(score_type="MDS", nb_epoch=2, seed=seed), problem.data, domains=problem.domains
        ).causal_matrix
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()  # so short a run has found little, and no other searcher helps it
    assert acyclic(first)
    assert acyclic(other)


def test_the_policy_learns():
    problem = skeleton_problem(mdss.simulate.sample(10, change="mixed"))
    uniform = max(problem.score.total(random_dag(10, 0.3, seed)) for seed in range(60 * 64))
    assert problem.score.total(PolicyGradient(nb_epoch=60).search(problem)) > uniform + 100


@pytest.mark.parametrize("stage", ["skeleton", "directions"])
def test_a_fresh_run_makes_up_for_one_that_is_stuck(monkeypatch, stage):
    chain, seeds = np.eye(3, k=1, dtype=bool), []

    def train(reward, _settings, _with_network, seed, *_):
        """Sample no arrow of the best graph, unless this is the second run and its seed is new."""
        seeds.append(seed)
        bits = chain & (len(seeds) == len(set(seeds)) == 2)
        reward.begin()
        reward.cal_rewards(bits.T[None], 0.0, 0.0)

    monkeypatch.setattr(training, "train", train)
    if stage == "skeleton":
        best, constraints = chain, Constraints(chain | chain.T, chain & False, 3)
        found = PolicyGradient().search(Problem(ArrowBonus(1.0 * best), constraints, Options()))
    else:
        best = chain.T
        found = PolicyGradient().orient(
            OrientationProblem(chain, chain, 3, ArrowBonus(1.0 * best)), Options()
        )
    assert (found == best).all()


def test_a_new_actor_draws_sparse_dags_and_a_sure_one_still_explores(actors):
    PolicyGradient(nb_epoch=1).search(skeleton_problem(mdss.simulate.sample(16, rows=20)))
    actor = actors[0][0]

    def graphs():
        return torch.stack(actor.decoder(None)[0], dim=1).detach().numpy() > 0

    with torch.random.fork_rng():
        torch.manual_seed(0)
        assert np.mean([acyclic(graph) for graph in graphs()]) > 0.8
        assert graphs().sum(axis=2).mean() < 2.5
        actor.pair_biases.data.fill_(-100)
        assert graphs().any()


def test_the_reward_is_the_score_plus_both_acyclicity_terms(toy):
    problem = skeleton_problem(toy)
    reward = SkeletonReward(problem)
    graphs = np.array([np.eye(4, k=1), np.eye(4, k=2), np.roll(np.eye(4), 1, axis=1)]) > 0
    penalised, loss, _ = reward.cal_rewards(graphs.swapaxes(1, 2).astype(float), 2.0, 0.01).T
    totals = [problem.score.total(graph) for graph in graphs]
    assert np.corrcoef(loss, totals)[0, 1] == pytest.approx(-1)
    assert penalised - loss == pytest.approx([0, 0, 2 + 0.01 * CYCLICITY_UNIT * cyclicity(graphs[2])])
    assert (reward.best == graphs[np.argmax(totals[:2])]).all()


def test_stage_two_can_only_turn_edges():
    dag = random_dag(6, 0.5, 0)
    reward = DirectionReward(OrientationProblem(dag, dag, 6, RandomScore(6, 0)))
    graphs = reward.graphs(np.random.default_rng(0).random((50, 6, 6)) < 0.5)
    assert (graphs ^ graphs.swapaxes(1, 2) == dag | dag.T).all()


def test_the_users_settings_win(actors):
    data, domains = collider()
    learner = RL(score_type="augmented", hidden_dim=24, batch_size=8, nb_epoch=3)
    learner.lr1_start = 0.005
    learner.learn(data, domains=domains)
    [(actor, _)] = actors
    assert (actor.hidden_dim, actor.batch_size, actor.lr1_start, actor.num_stacks) == (24, 8, 0.005, 1)


@pytest.mark.parametrize("network", [{}, {"num_stacks": 1}])
def test_the_network_trains_on_request_and_no_epoch_keeps_its_computation_graph(actors, network):
    data, domains = collider()
    RL(score_type="augmented", nb_epoch=3, **network).learn(data, domains=domains)
    [(actor, first)] = actors
    weights = zip(first, actor.opt1.param_groups[0]["params"], strict=True)
    moved = sum((before != after).sum() for before, after in weights)
    assert moved > 2000 if network else moved == 0
    assert actor.depths.abs().sum() > 0
    assert (actor.log_softmax, actor.graph_batch, actor.avg_baseline.grad_fn) == (None, None, None)


@pytest.mark.parametrize(
    "settings",
    [{"encoder_type": "GATEncoder"}, {"decoder_type": "BilinearDecoder"}, {"decoder_type": "NTNDecoder"}],
)
def test_the_hosts_other_networks(settings):
    data, domains = collider()
    learner = learnt(RL(score_type="MDS", nb_epoch=10, **settings), data, domains=domains)
    assert learner.causal_matrix.tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]


def test_asking_for_a_gpu_is_never_ignored():
    if not torch.cuda.is_available():
        with pytest.raises(ValueError, match="GPU is unavailable"):
            RL(score_type="MDS", device_type="gpu")
        return
    data, domains = collider()
    learner = learnt(RL(score_type="MDS", device_type="gpu"), data, domains=domains)
    assert learner.causal_matrix.sum() == 2


def test_refusals():
    with pytest.raises(ValueError, match="hidden_dim equal to input_dimension"):
        RL(score_type="MDS", hidden_dim=8, input_dimension=16)
    problem = mdss.simulate.sample(21, edge_probability=0.05)
    with pytest.raises(ValueError, match=r"21 variables for the RL search.*'boss'"):
        mdss.discover(problem.data, problem.domains, search="rl")
