"""Checks experiment=untrained, and the marks on values that are only rounding."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, numbered_graph
from torch_geometric.data import Data

import pairnorm_exp
from pairnorm_exp import PairNormError, load_run, numerical_rank
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.measures.layers import measure_layer

UNTRAINED = ["experiment=untrained", "report.figures=false", "hydra.run.dir=run", "seed=0"]
ON_SYNTHETIC = [*UNTRAINED, "dataset=synthetic", *SMALL]
NODES = 40


def connected_graph():
    """Returns a ring with random chords, and the second largest eigenvalue of its `row` adjacency."""
    rng = np.random.default_rng(0)
    links = np.eye(NODES)
    for source, target in [*zip(range(NODES), [*range(1, NODES), 0], strict=True), *rng.integers(NODES, size=(80, 2))]:
        links[source, target] = links[target, source] = 1
    eigenvalues = np.sort(np.abs(np.linalg.eigvals(links / links.sum(1, keepdims=True))))
    edge_index = torch.tensor(np.array((links - np.eye(NODES)).nonzero()))
    return Data(torch.rand(NODES, 6), edge_index, y=torch.arange(NODES) % 2), eigenvalues[-2]


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([1e-30, 1, 1e30]))
def test_the_numerical_rank_equals_its_formula(nodes, width, scale):
    h = torch.randn(nodes, width)
    singular_values = torch.linalg.svdvals(h.double())
    expected = float(singular_values.square().sum() / singular_values[0] ** 2)
    assert numerical_rank(scale * h) == pytest.approx(expected, rel=1e-5)
    assert numerical_rank(0 * h) == 0


def test_plain_sgc_shrinks_the_tpsd_by_the_square_of_the_second_eigenvalue():
    data, second = connected_graph()
    sweep = ["model=sgc", "norm=none", "adjacency=row", "dataset=pyg", "dataset.split=stratified"]
    pairnorm_exp.run([*UNTRAINED, *sweep, "dataset.fractions=[0.3,0.3]"], data=data)
    assert pd.read_csv("run/decay.csv").set_index("measure").factor["tpsd"] == pytest.approx(second**2, rel=0.003)

    layers = pd.read_csv("run/layers.csv").fillna({"at_floor": ""})
    is_at_floor = layers.at_floor.str.contains("dirichlet_energy")
    assert is_at_floor.is_monotonic_increasing
    assert is_at_floor.iloc[-1]
    assert layers.dirichlet_energy[~is_at_floor].min() < 1e-25  # float32 ends near 1e-14
    assert layers.row_diff.isna().all()
    assert not Path("run/summary.csv").exists()


def test_a_diagnosis_marks_the_floor_of_float32(run):
    data, _ = connected_graph()
    sweep = ["model=sgc", "norm=none", "depth=64", "dataset.split=stratified", "dataset.fractions=[0.3,0.3]"]
    run(*sweep, "diagnose=true", "hydra.run.dir=run", data=data)
    layers = load_run("run").layers.query("stage == 'start'")
    for measure in ("dirichlet_energy", "unscaled_energy", "tpsd", "row_diff"):
        is_at_floor = layers.at_floor.str.contains(measure)
        real_values = layers[measure][~is_at_floor]
        assert 10 < len(real_values) < 60
        assert (real_values.diff().dropna() < 0).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        "model=gcn,gat,sgc,sage,gcnii,appnp,dagnn,gprgnn,g2 norm=pairnorm",
        "model=gcn norm=batchnorm,dgn,graphnormv2,contranorm,plug_ins.ByDegree",
        "model=torch_geometric.nn.GIN +model.hidden_channels=8 norm=none",
        "model=plug_ins.Bare,plug_ins.Wrapped norm=none",
    ],
)
def test_any_network_gets_every_layer(model):
    trials = pairnorm_exp.run([*ON_SYNTHETIC, *model.split(), "depth=12", "measure=true"])
    layers = load_run("run").layers
    assert layers.layer.tolist() == [*range(1, 13)] * len(trials)
    assert layers[["row_diff", "numerical_rank", "unscaled_energy"]].notna().all(axis=None)


@pytest.mark.slow
def test_a_plain_gcn_decays_to_a_pale_floor_and_pairnorm_does_not():
    pairnorm_exp.run([*ON_SYNTHETIC, "model=gcn", "seed=[0,1]"])
    factors = pd.read_csv("run/decay.csv").query("measure == 'dirichlet_energy'").groupby("norm").factor.mean()
    assert factors["none"] < 0.5 < 0.95 < factors["pairnorm"]
    [figure] = load_run("run").figures.values()
    lines = figure.axes[0].lines
    assert {line.get_markevery() for line in lines if line.get_gid()} == {128 // 8}  # eight markers on each line
    assert sum(line.get_alpha() is not None for line in lines) <= 1  # only the plain GCN may reach the floor
    assert any(line.get_alpha() for axes in figure.axes for line in axes.lines)


def test_a_method_takes_the_place_of_the_presets_models_and_norms():
    jobs = compose_jobs(["experiment=untrained", "method=gcn_dgn,g2"])
    assert [(job.names["model"], job.names["norm"]) for job in jobs] == [("gcn", "dgn"), ("g2", "none")]
    assert {job.names["model"] for job in compose_jobs(["experiment=table2", "method=gat"])} == {"gat"}
    assert len(compose_jobs(["experiment=untrained", "method=null"])) == 4


def test_stored_slow_measures_stay_out_of_a_run_that_did_not_ask_for_them():
    network = [*ON_SYNTHETIC, "model=gcn", "norm=none", "depth=12", "store=store"]
    pairnorm_exp.run([*network, "measure=true", "hydra.run.dir=measured"])
    pairnorm_exp.run([*network, "seed=[0,1]"])
    assert "row_diff" in set(pd.read_csv("measured/decay.csv").measure)
    assert set(pd.read_csv("run/decay.csv").measure.value_counts()) == {2}


@pytest.mark.parametrize(("spread", "is_rounding"), [(1e-16, True), (1e-8, False)])
def test_rounding_is_marked_after_centring_but_not_after_mere_scaling(spread, is_rounding):
    graph = numbered_graph(NODES, 80)
    noise = torch.randn(NODES, 8, dtype=torch.float64)
    nearly_equal = 1 + spread * noise
    _, at_floor = measure_layer(nearly_equal - nearly_equal.mean(0), nearly_equal, graph, only_quick=True)
    assert ("tpsd" in at_floor) == is_rounding
    assert measure_layer(spread * noise, noise, graph, only_quick=True)[1] == []


@pytest.mark.parametrize(
    ("override", "message"),
    [("diagnose=false", "trains nothing"), ("save=true", "trains nothing"), ("model=gmnn", "no untrained layers")],
)
def test_what_needs_training_is_refused(override, message):
    with pytest.raises(PairNormError, match=message):
        pairnorm_exp.run([*ON_SYNTHETIC, override])
