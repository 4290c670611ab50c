import numpy as np
import pytest
from scripts import output_of
from support import ROOT, collider, needs_rl

import mdss_plugin as mdss


@pytest.fixture
def run(tmp_path):
    return lambda command: output_of(ROOT / "examples" / command.split()[0], command.split()[1:], tmp_path)


QUICK = "--repeats 1 --jobs 1"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("switch_score.py", "local_score_MDS: SHD 0"),
        ("toy_case.py", "SHD 0\n  V1 --> V2, V2 --> V3, V3 --> V4"),
        pytest.param("toy_case_rl.py", "MDS: SHD 0", marks=needs_rl),
        ("knowledge.py", "3 settled (->), 0 open"),
        ("experiments.py", "Experiment 6: "),
        ("benchmarks/attribution.py --help", "DoWhy"),
        ("benchmarks/hidden.py --help", "FCI"),
        ("benchmarks/partitions.py --help", "Parquet"),
        ("macroeconomy.py", "lagged cause"),
        ("benchmarks/series.py --help", "against_cdnod"),
        ("bootstrap.py", "50 resamples"),
        (f"paper/ablation.py {QUICK}", "| Default, no stage 2 | 1 |"),
        (f"paper/searchers.py {QUICK} --searchers ges", "| Paper's recipe, ges | 1 |"),
        (f"paper/sweeps.py {QUICK} --points 1", "sweeps.png"),
        (
            f"paper/tables.py {QUICK} --variables 6 --slow-repeats 0 --rl-repeats 0 --baselines ges",
            "| ges, pooled | 1 |",
        ),
        ("benchmarks/time_order.py --repeats 1", "| Linear, autocorrelated noise |"),
        ("benchmarks/peers.py --help", "--repeats"),
        ("benchmarks/searchers.py --help", "dependence"),
        ("benchmarks/speed.py --help", "fifty_variables"),
        ("benchmarks/nonlinear_speed.py --help", "against_cdnod"),
        pytest.param("benchmarks/rl.py --help", "learning", marks=needs_rl),
    ],
)
def test_an_example(run, command, expected):
    assert expected in run(command)


def test_a_benchmark_runs_in_workers(tmp_path):
    script = ROOT / "examples" / "benchmarks" / "intervals.py"
    assert "| Weights change too |" in output_of(script, ["--repeats=1", "--jobs=2"], tmp_path, "loky")


def test_sachs_on_a_table_of_its_layout(run, tmp_path):
    data, domains = collider()
    np.exp(data).assign(domain=domains).to_csv(tmp_path / "data.csv", index=False)
    assert "a  ->  c" in run("sachs.py .")


def test_heart_on_a_table_of_its_layout(run, tmp_path):
    data, domains = collider()
    table = data.assign(
        b=np.where(data["b"] > 0, "male", "female"), c=data["c"].drop(range(80)), domain=domains
    )
    table.rename(columns={"a": "age", "b": "sex"}).to_csv(tmp_path / "heart.csv", index=False)
    assert "sex  ->  c" in run("heart.py heart.csv")


def test_fmri_on_a_table_of_its_layout(run, tmp_path):
    problem = mdss.simulate.sample(autocorrelation=0.8)
    table = problem.data.set_axis(["PRC", "PHC", "ERC", "Sub", "CA1", "CA3DG"], axis=1)
    table.assign(domain=problem.domains).to_csv(tmp_path / "data.csv", index=False)
    assert "mdss, time_order" in run("fmri.py data.csv")


def test_the_real_data_benchmark_on_a_folder_of_its_layout(run, tmp_path):
    data, domains = collider()
    data.assign(domain=domains).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "truth.csv").write_text("cause,effect\na,c\nb,c\n")
    assert "| mdss | 0.0 |" in run("benchmarks/real_data.py . --shuffles 1")
    assert "| **All** | 2 | 1 |" in run("benchmarks/real_arrows.py . --jobs 1")
    assert "| 1 real data sets | | | 100% | 2 of 2 |" in run(f"benchmarks/beyond.py . {QUICK}")
