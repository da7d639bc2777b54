"""Checks training on sampled subgraphs: what a batch holds, how it propagates, and what is validated."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, fitted_on, numbered_graph, planned
from torch import nn
from torch.testing import assert_close

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.data import Graph, matrix
from pairnorm_exp.data.context import Context
from pairnorm_exp.data.dataset import undirected
from pairnorm_exp.data.matrix import compact, dense, rows_of
from pairnorm_exp.train.averaging import WeightAverage
from pairnorm_exp.train.build import build_model
from pairnorm_exp.train.sampling import SubgraphSampler

BASE = ["model=gcn", "depth=3", "train.epochs=4", "train.batch_nodes=100", "select_by=val_loss"]


def nodes_of(batch):
    return batch.x[:, 0].long()


def fitted(*overrides):
    problem, [trial] = planned(*BASE, *overrides)
    outcome = fitted_on(None, problem.graph, [trial], state=True)[trial]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome, problem.graph


@given(
    size=st.integers(1, 119),
    edges=st.integers(0, 3000),
    hops=st.sampled_from([0, 1, 2, 9, None]),
    normalization=st.sampled_from(["row", "sym"]),
)
def test_a_batch_is_an_induced_subgraph_whose_absent_neighbours_count_as_its_mean(size, edges, hops, normalization):
    graph = numbered_graph(120, edges, normalization=normalization)
    links, adjacency = graph.links.to_dense(), graph.adjacency.to_dense()
    batch = next(SubgraphSampler(graph, size, hops).of_epoch())
    nodes = nodes_of(batch)
    assert len(nodes.unique()) == len(nodes) <= size
    assert torch.equal(batch.links.to_dense(), links[nodes][:, nodes])
    assert torch.equal(batch.y, graph.y[nodes])
    assert len(batch.train) and torch.isin(nodes[batch.train], graph.train).all()
    assert torch.equal(nodes[batch.val], nodes[nodes % 3 == 1])

    x = torch.randn(len(nodes), 8, requires_grad=True)
    expected = (adjacency @ x.mean(0).repeat(120, 1).index_copy(0, nodes, x))[nodes]
    found = batch.propagate(x)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(out.square().sum(), x) for out in (found, expected)), atol=1e-4, rtol=1e-4)


def test_roots_whose_neighbourhood_fits_get_the_whole_graphs_propagation():
    graph = numbered_graph(2000, 1500)
    batch = next(SubgraphSampler(graph, 500, hops=2).of_epoch())
    whole = graph.propagate(graph.propagate(graph.x))
    assert_close(batch.propagate(batch.propagate(batch.x))[batch.train], whole[nodes_of(batch)[batch.train]])


@pytest.mark.parametrize("edges", [1000, 30_000])
def test_batches_are_about_their_size_and_the_train_nodes_take_turns(edges):
    graph = numbered_graph(3000, edges)
    sampler = SubgraphSampler(graph, 500, hops=2)
    batches = [batch for _ in range(20) for batch in sampler.of_epoch()]
    assert len(batches) == 20 * 6
    assert np.mean([batch.num_nodes for batch in batches]) > 450
    turns = torch.bincount(torch.cat([nodes_of(batch)[batch.train] for batch in batches]))[graph.train]
    assert turns.min() >= 1
    assert turns.max() <= 1.25 * turns.min() + 1


def test_a_hub_brings_each_of_its_neighbours_equally_often():
    edge_index, weight = undirected(np.zeros(60, int), np.arange(1, 61), None, 61)
    nodes = torch.arange(61)
    star = Graph(nodes[:, None].float(), edge_index, weight, y=nodes % 2, train=nodes[:1], val=nodes[1:], num_classes=2)
    sampler = SubgraphSampler(star, 50, hops=1)
    drawn = torch.cat([nodes_of(batch) for _ in range(300) for batch in sampler.of_epoch()])
    assert_close(torch.bincount(drawn)[1:] / 600, torch.full((60,), 25 / 60), atol=0.08, rtol=0)


def test_with_times_a_batch_has_only_its_roots_and_their_past():
    both_ways = numbered_graph(300, 2000)
    forward = both_ways.edge_index[0] > both_ways.edge_index[1]
    nodes = torch.arange(300)
    graph = Graph(
        features=both_ways.features,
        edge_index=both_ways.edge_index[:, forward].flip(0),
        edge_weight=both_ways.edge_weight[forward],
        y=both_ways.y,
        train=nodes[:150],
        val=nodes[150:200],
        num_classes=2,
        context=Context(times=np.arange(300.0)),
    )
    for batch in SubgraphSampler(graph, 100, hops=3).of_epoch():
        own = nodes_of(batch)
        assert own.max() < 150
        assert np.array_equal(batch.context.times, own)
        assert torch.equal(batch.links.to_dense(), graph.links.to_dense()[own][:, own])
        x = torch.randn(len(own), 8)
        changed_later = torch.where(own[:, None] > own.median(), x + 1, x)
        is_early = own <= own.median()
        assert_close(batch.propagate(changed_later)[is_early], batch.propagate(x)[is_early])


@given(rows=st.lists(st.integers(0, 29), max_size=40))
def test_rows_of_a_sparse_matrix_are_those_of_the_dense_one(rows):
    x = torch.randn(30, 20) * (torch.rand(30, 20) < 0.05)
    rows = torch.tensor(rows, dtype=torch.long)
    assert torch.equal(dense(rows_of(compact(x + 0), rows)), x[rows])


def test_the_average_weights_late_steps_most_and_leaves_the_models_own_weights():
    model = nn.Linear(1, 1, bias=False)
    average = WeightAverage(model)
    for step in range(1, 1001):
        nn.init.constant_(model.weight, step)
        average.add_step()
    with average.in_place():
        assert model.weight.item() == pytest.approx(1000 * 5 / 6, rel=0.01)
    assert model.weight.item() == 1000


@pytest.mark.parametrize("norm", ["pairnorm", "pairnorm_si", "pairnorm_scs"])
def test_the_kept_logits_are_the_whole_graphs_with_running_statistics(norm, monkeypatch):
    monkeypatch.setattr(matrix, "_BLOCK_CELLS", 64 * 7)  # so that the norms work in pieces
    model, graph = fitted(f"norm={norm}")
    network = build_model(model.trial, graph.num_features, graph.num_classes)
    network.load_state_dict(model.state)
    h = graph.x
    for layer, its_norm in zip(network.layers, network.eval().norms, strict=True):
        assert its_norm.num_batches_tracked == 3 * model.best_epoch
        h = its_norm(graph.adjacency.to_dense() @ h @ layer.weight + layer.bias).relu()
    assert_close(model.predict(), network.head(h, graph), atol=1e-4, rtol=1e-4)


def test_the_seed_decides_the_numbers():
    first, again, other = (fitted(f"seed={seed}")[0].predict() for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.allclose(first, other)


def test_a_batch_as_large_as_the_graph_is_full_batch_training():
    whole, _ = fitted("norm=none", "train.batch_nodes=null")
    assert torch.equal(fitted("norm=none", "train.batch_nodes=250")[0].predict(), whole.predict())


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        "model=sgc train.lr=0.1",
        "model=sgc norm=none train.lr=0.5 train.weight_decay=0",
        "model=gat",
        "model=sage",
        "model=appnp",
        "model=gcnii",
        "model=tuned_sage",
        "model.drop_edge=0.3 model.jumping_knowledge=cat",
        "norm=batchnorm adjacency=sym missing_rate=0.3",
        "model.conv._target_=torch_geometric.nn.GraphConv",
        "model=torch_geometric.nn.models.GIN +model.hidden_channels=16",
        "train.penalty._target_=pairnorm_exp.train.penalties.dirichlet_energy train.class_weight=balanced",
    ],
)
def test_any_network_learns_in_batches(overrides):
    common = ["depth=2", "norm=pairnorm", "train.epochs=25", "train.lr=0.02", "select_by=val_acc"]
    model, graph = fitted(*common, *overrides.split())
    assert (model.predict()[graph.val].argmax(1) == graph.y[graph.val]).float().mean() > 0.45  # guessing gets 0.2


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("model=trees", "model=trees trains itself, without train.batch_nodes"),
        ("train.batch_nodes=0", "train.batch_nodes=0"),
        ("model.conv._target_=torch_geometric.nn.GCNConv +model.conv.cached=true", "GCNConv has cached=true"),
    ],
)
def test_what_cannot_train_in_batches_is_refused(run, overrides, cause):
    with pytest.raises(PairNormError, match=cause):
        run(*SMALL, *BASE, *overrides.split())


@pytest.mark.slow
def test_a_job_that_would_fit_in_batches_is_told_so(run, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    large = ["dataset.num_nodes=60000", "model=gcn", "depth=200", "memory_gb=3", "dry_run=true"]
    with pytest.raises(PairNormError, match=r"With train\.batch_nodes=10000, it would fit"):
        run(*large, "model.hidden=48")
    run(*large, "model.hidden=48", "train.batch_nodes=10000")


@pytest.mark.slow
def test_a_model_that_was_trained_in_batches_is_saved_and_predicts_the_same(run):
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(300), "label": rng.integers(2, size=300)})
    nodes["x"] = nodes.label + rng.normal(size=300)
    nodes.to_csv("nodes.csv", index=False)
    pd.DataFrame(rng.integers(300, size=(900, 2)), columns=["source", "target"]).to_csv("edges.csv", index=False)
    tables = ["dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv"]
    run(*tables, *BASE, "predict=true", "diagnose=true", "refit=true", "hydra.run.dir=run")
    again = load_run("run").predict("nodes.csv", "edges.csv")
    assert again.p_1.to_numpy() == pytest.approx(pd.read_csv("run/predictions.csv").p_1.to_numpy(), abs=1e-4)
