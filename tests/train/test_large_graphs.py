"""Checks what lets experiment=auto take a large graph: samples of labels, label_gnn in batches, and the rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.nn as geometric
from hypothesis import given
from hypothesis import strategies as st
from support import fast_path, fitted_on, numbered_graph, planned, small_data
from torch.testing import assert_close

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.kernels import sparse
from pairnorm_exp.kernels.ranks import doubled_ranks
from pairnorm_exp.plan.config import Training
from pairnorm_exp.tabular.auto import ForLargeGraphs
from pairnorm_exp.tabular.methods import trees
from pairnorm_exp.tabular.methods.label_gnn import LabelGNN, _OnMaskedLabels
from pairnorm_exp.tabular.methods.quantiles import fit_columns, fit_knots
from pairnorm_exp.train.methods.classic import LabelPropagation
from pairnorm_exp.train.methods.neighbours import Neighbours, shown_labels
from pairnorm_exp.train.sampled_labels import sample_of

RULE = ForLargeGraphs(
    from_nodes=1000, steps=100, overrides={"gnn": ["train.batch_nodes=300"], "sgc": ["depth=[2]", "impute.steps=3"]}
)


@pytest.mark.parametrize(
    ("method", "nodes", "given", "expected"),
    [
        ("gnn", 999, [], []),
        ("gnn", 1000, [], ["train.batch_nodes=300", "train.epochs=25"]),
        ("gnn", 90_000, [], ["train.batch_nodes=300", "train.epochs=1"]),
        ("gnn", 1000, ["train.epochs=7"], ["train.batch_nodes=300"]),
        ("gnn", 1000, ["train.batch_nodes=100"], ["train.epochs=10"]),
        ("gnn", 1000, ["train.batch_nodes=null"], []),
        ("sgc", 1000, ["impute=mean"], ["depth=[2]"]),
        ("another", 1000, ["train.batch_nodes=100"], []),
    ],
)
def test_the_overrides_follow_from_the_size_and_yield_to_the_command(method, nodes, given, expected):
    assert RULE.overrides_for(method, nodes, given) == expected


@given(edges=st.integers(0, 300), columns=st.integers(0, 20), seed=st.integers(0, 99))
def test_the_neighbours_extremes_ignore_gaps(edges, columns, seed):
    graph = numbered_graph(40, edges, seed)
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((40, columns)) < 0.4, np.nan, rng.standard_normal((40, columns))).astype(np.float32)
    around = np.where(graph.links.to_dense().numpy()[:, :, None] > 0, x, np.nan)
    minimum, maximum = Neighbours(graph).extremes(torch.from_numpy(x))
    np.testing.assert_array_equal(minimum, np.fmin.reduce(around, axis=1))
    np.testing.assert_array_equal(maximum, np.fmax.reduce(around, axis=1))


@given(seed=st.integers(0, 99), distinct=st.integers(1, 300))
def test_counted_ranks_equal_two_binary_searches(seed, distinct):
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.integers(distinct, size=(3, 128))).astype(np.float32)
    x = rng.choice([np.nan, np.inf, *range(-1, distinct + 1)], (50, 3)).astype(np.float32)
    for column, found in enumerate(doubled_ranks(x, knots).T):
        values = x[:, column]
        expected = knots[column].searchsorted(values) + knots[column].searchsorted(values, side="right")
        np.testing.assert_array_equal(found, np.where(np.isnan(values), np.nan, expected))


@pytest.mark.parametrize("width", [3, 25])
def test_a_large_matrix_of_an_odd_width_has_the_same_product(monkeypatch, width):
    links = numbered_graph(200, 900).links
    x, bias = torch.randn(200, width), torch.randn(width)
    expected = links.to_dense() @ x + bias
    monkeypatch.setattr(sparse, "_SLAB_BYTES", 1000)
    assert_close(links.product(x, bias=bias), expected)


def test_label_propagation_equals_torch_geometrics():
    graph = numbered_graph(200, 300)
    weights = graph.edge_weight / graph.degree[graph.edge_index].sqrt().prod(0)
    expected = geometric.LabelPropagation(9, 0.9)(shown_labels(graph), graph.edge_index, edge_weight=weights)
    found = LabelPropagation(1, 2, depth=9, alpha=0.9).predict({}, graph).exp()
    assert_close(found, torch.nn.functional.normalize(expected, p=1, eps=1e-30), rtol=0, atol=1e-5)


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_batch_of_label_gnn_has_asked_roots_and_its_mean_for_absent_neighbours(symmetric):
    graph = numbered_graph(300, 1500)
    near = Neighbours(graph)
    whole_step = near.symmetric if symmetric else near.mean
    model = LabelGNN(1, 2, depth=2, symmetric=symmetric)
    state = fit_columns(graph, keep=1, components=1) | {"degrees": fit_knots(graph.degree[:, None])}
    trainable = _OnMaskedLabels(model, state, graph, Training(1, 0.01, 0.0, None, batch_nodes=100))
    draws = []
    draws_of_epoch = trainable.sampler.draws_of_epoch
    trainable.sampler.draws_of_epoch = lambda: (draws.append(draw) or draw for draw in draws_of_epoch())
    batches = list(trainable.batches())
    assert len(batches) == 3
    for batch, draw in zip(batches, draws, strict=True):
        nodes = torch.from_numpy(draw.nodes).long()
        assert len(batch.asked) and torch.isin(nodes[batch.asked], graph.train).all()
        assert not batch.of_labels[batch.asked, :2].any()  # their own labels are hidden
        assert torch.equal(batch.labels, graph.y[nodes[batch.asked]])
        x = torch.randn(len(nodes), 8)
        expected = whole_step(x.mean(0).repeat(300, 1).index_copy(0, nodes, x))[nodes]
        assert_close(batch.aggregate(x), expected)


@pytest.mark.slow
def test_every_member_of_auto_is_planned_for_a_million_nodes_in_six_gib(run, monkeypatch):
    nodes = 1_000_000
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((nodes, 22), np.float32)).add_prefix("x")
    for name in ("colour", "shape", "size"):
        table[name] = rng.choice(list("abcdef"), nodes)
    table[rng.random(nodes) < 0.5] = None
    table.assign(id=range(nodes), label=rng.integers(5, size=nodes)).to_parquet("nodes.parquet")
    pd.DataFrame(rng.integers(nodes, size=(10 * nodes, 2)), columns=["source", "target"]).to_parquet("edges.parquet")
    del table

    tables = ["dataset=files", "dataset.nodes=nodes.parquet", "dataset.edges=edges.parquet"]
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    log = run("experiment=auto", *tables, "memory_gb=6", "device=cpu", "dry_run=true", quiet=True).attrs["log"]
    assert "left out" not in log
    assert "11 to compute" in log  # seven methods, three of them at several depths


@given(count=st.integers(3, 1200))
def test_a_sample_keeps_the_shares_of_the_classes_and_even_the_rarest(count):
    y = torch.tensor([0, 1, 3]).repeat_interleave(torch.tensor([1500, 498, 2]))
    nodes = torch.arange(0, 2000, 2)
    sample = sample_of(nodes, y, count)
    assert len(sample.unique()) == len(sample) == min(count, 1000)
    assert torch.isin(sample, nodes).all()
    assert y[sample].unique().tolist() == [0, 1, 3]
    assert_close(y[sample].bincount().float(), y[nodes].bincount() * len(sample) / 1000, rtol=0, atol=2)


@pytest.mark.slow
def test_the_rule_takes_several_split_seeds(run, capsys):
    several = ["dataset.split=random", "dataset.split_seed=[0,1]"]
    run("experiment=auto", "method=sgc_pairnorm", *several, "for_large_graphs.from_nodes=10", "dry_run=true")
    assert "6 trials" in capsys.readouterr().out


@pytest.mark.slow
def test_with_a_sample_only_so_many_labels_count_on_either_path():
    problem, [trial] = planned("depth=0", "norm=none", "train.epochs=10", "train.sample_nodes=10", "select_by=val_loss")
    graph = problem.graph
    path = fast_path(graph, [trial])
    assert path is not None
    logits = fitted_on(path, graph, [trial])[trial].predict()
    assert_close(fitted_on(None, graph, [trial])[trial].predict(), logits, rtol=0, atol=1e-4)

    def matters(node):
        changed = replace(graph, features=graph.x.index_fill(0, node, 1.0))
        return not torch.equal(fitted_on(path, changed, [trial])[trial].predict()[graph.val], logits[graph.val])

    assert sum(matters(node) for node in graph.train) == 10


@pytest.mark.slow
def test_trees_learn_from_a_sample_of_rows_and_predict_in_blocks(monkeypatch):
    tables = []
    boost = trees.boost
    monkeypatch.setattr(trees, "boost", lambda *arguments: tables.extend(arguments[:2]) or boost(*arguments))
    problem, [trial] = planned("model=trees", "train.epochs=10", "train.sample_nodes=35")
    fitted = fitted_on(None, problem.graph, [trial])[trial]
    assert [len(table.values) for table in tables] == [35, 35]
    monkeypatch.setattr(trees, "_ROWS_AT_ONCE", 60)
    assert torch.equal(trees.Trees(130, 5, depth=16).predict(fitted.state, problem.graph), fitted.predict())


@pytest.mark.slow
def test_label_gnn_in_batches_is_about_as_good_as_on_the_whole_graph(run):
    common = ["model=label_gnn", "dataset.num_nodes=3000", "dataset.split=random", "dataset.fractions=[0.5,0.25]"]
    whole = run(*common, "train.epochs=100")
    in_batches = run(*common, "train.epochs=60", "train.batch_nodes=600")
    assert in_batches.val_acc.item() > whole.val_acc.item() - 0.03 > 0.6


@pytest.mark.slow
def test_auto_on_a_large_graph_trains_every_member_and_its_saved_model_agrees(run, tmp_path, capsys):
    large = [
        "for_large_graphs.from_nodes=250",
        "for_large_graphs.overrides.label_gnn=['train.batch_nodes=100']",
        "for_large_graphs.overrides.trees=['train.sample_nodes=50']",
    ]
    data = small_data()
    trials = run("experiment=auto", *large, "predict=true", f"hydra.run.dir={tmp_path}/auto", data=data)
    assert trials.method.nunique() == 8
    assert (trials.status == "ok").all()
    assert sorted(trials[trials.method == "label_propagation"].depth) == [5, 20]
    assert "label_gnn: train.batch_nodes=100" in capsys.readouterr().err
    scored = load_run(tmp_path / "auto").predict(data=data)
    written = pd.read_parquet(tmp_path / "auto" / "predictions.parquet")
    assert_close(scored.filter(like="p_").to_numpy(), written.filter(like="p_").to_numpy(), rtol=0, atol=1e-3)
    assert written.filter(like="p_").shape == (250, 5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("experiment=auto for_large_graphs.steps=0", "for_large_graphs.steps=0"),
        ("experiment=auto for_large_graphs.overrides.trees=3", "for_large_graphs.overrides"),
        ("experiment=auto +for_large_graphs.overrides.tres=[]", "overrides.tres names no method"),
        (
            "experiment=auto for_large_graphs.from_nodes=9 for_large_graphs.overrides.trees=['train.rate=1']",
            "In for_large_graphs.overrides.trees: train.rate is not a key",
        ),
        ("train.sample_nodes=1", "train.sample_nodes=1"),
        ("model=trees train.batch_nodes=9", "without train.batch_nodes"),
        ("model=label_gnn train.sample_nodes=90", "without train.sample_nodes"),
    ],
)
def test_what_would_be_ignored_is_refused(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*overrides.split())
