"""Checks further norms, residuals and losses, each against its paper's formula."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import fast_path, fitted_on, planned

from pairnorm_exp.data import Graph
from pairnorm_exp.data.dataset import undirected
from pairnorm_exp.kernels.randomness import seeded
from pairnorm_exp.nn import GCN, PairNorm
from pairnorm_exp.nn.functional import dropout
from pairnorm_exp.nn.learned import ContraNorm, GraphNormv2, basis
from pairnorm_exp.train.build import build_model


def ring_with_chords(nodes, normalization="sym", parts=1):
    """Returns a weighted ring with random chords. Nodes are linked only if their numbers are equal modulo `parts`."""
    rng = np.random.default_rng(nodes)
    ring = np.arange(nodes)
    source = np.concatenate([ring, rng.integers(nodes, size=nodes)])
    target = np.concatenate([ring + parts, rng.integers(nodes, size=nodes)]) % nodes
    in_one_part = source % parts == target % parts
    weights = rng.uniform(0.5, 2, in_one_part.sum())
    edge_index, edge_weight = undirected(source[in_one_part], target[in_one_part], weights, nodes)
    everyone = torch.arange(nodes)
    return Graph(
        features=torch.randn(nodes, 6),
        edge_index=edge_index,
        edge_weight=edge_weight,
        y=everyone % 2,
        train=everyone,
        val=everyone,
        num_classes=2,
        normalization=normalization,
    )


@given(st.integers(1, 40), st.integers(2, 9), st.floats(0.1, 2))
def test_contranorm_equals_its_formula(nodes, width, scale):
    x = torch.randn(nodes, width, dtype=torch.float64)
    spread = x - scale * (x @ x.T).softmax(1) @ x
    expected = (spread - spread.mean(1, True)) / (spread.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    torch.testing.assert_close(ContraNorm(width, scale).double()(x), expected)


@pytest.mark.parametrize(("nodes", "normalization", "parts"), [(200, "sym", 1), (200, "row", 2), (12, "row", 1)])
def test_graphnormv2_equals_its_formula(nodes, normalization, parts):
    graph = ring_with_chords(nodes, normalization, parts)
    norm = GraphNormv2(6, eigenvectors=4)
    x = graph.x
    v = basis(graph, 4)
    values, vectors = torch.linalg.eig(graph.propagate(torch.eye(nodes)).double())
    leading = vectors[:, values.real.argsort(descending=True)[:4]].real.float()
    torch.testing.assert_close(v[:, :4] @ v[:, :4].T @ leading, leading, atol=1e-3, rtol=0)
    torch.testing.assert_close(v @ v.T @ torch.ones(nodes), torch.ones(nodes), atol=1e-4, rtol=0)
    torch.testing.assert_close(norm(x, graph), F.batch_norm(x, None, None, training=True), atol=1e-4, rtol=0)
    for parameter in norm.parameters():
        parameter.data.normal_()
    out = norm(x, graph)
    for j in range(6):
        tau = v.T @ torch.ones(nodes) / nodes**0.5 + norm.shift[:, j]
        centred = x[:, j] - v @ torch.outer(tau, tau) @ v.T @ x[:, j]
        expected = norm.weight[j] * centred / (centred.square().mean() + 1e-5).sqrt() + norm.bias[j]
        torch.testing.assert_close(out[:, j], expected, atol=1e-4, rtol=1e-4)


def test_graphnormv2_on_a_graph_with_fewer_nodes_than_eigenvectors_or_no_edges():
    tiny = ring_with_chords(3)
    for graph in (tiny, replace(tiny, edge_index=tiny.edge_index[:, :0], edge_weight=tiny.edge_weight[:0])):
        torch.testing.assert_close(GraphNormv2(6)(graph.x, graph).mean(0), torch.zeros(6), atol=1e-4, rtol=0)


def test_the_initial_residual_mixes_in_the_first_layers_output():
    graph = ring_with_chords(30)
    model = GCN(6, 2, 4, lambda _: PairNorm(), initial_residual=0.3).eval()
    first = PairNorm()(model.layers[0](graph.x, graph)).relu()
    h = first
    for layer in model.layers[1:]:
        h = 0.7 * PairNorm()(layer(h, graph)).relu() + 0.3 * first
    torch.testing.assert_close(model(graph.x, graph), model.head(h, graph))


def test_the_linear_residual_reads_the_very_input_of_its_layer():
    graph = ring_with_chords(30)
    model = GCN(6, 2, 4, lambda _: PairNorm(), dropout=0.5, linear_residual=True)
    torch.manual_seed(1)
    fused = model(graph.x, graph)
    torch.manual_seed(1)
    h = graph.x
    for block in (*model.layers, model.head):
        h = dropout(h, 0.5)
        z = graph.propagate(h @ block.layer.weight) + block.layer.bias + F.linear(h, block.own.weight, block.own.bias)
        h = PairNorm()(z).relu()
    torch.testing.assert_close(fused, z)
    ours = torch.autograd.grad(fused.square().sum(), list(model.parameters()))
    plain = torch.autograd.grad(z.square().sum(), list(model.parameters()))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)


def test_dgn_under_sgc_normalizes_the_logits():
    problem, [trial] = planned("norm=dgn", "depth=3")
    model = build_model(trial, 130, 5).eval()
    graph = problem.graph
    z = F.linear(graph.x, model.first.weight, model.first.bias)
    for norm in model.norms:
        z = norm(graph.propagate(z))
    assert [norm.in_channels for norm in model.norms] == [5] * 3
    assert fast_path(graph, [trial]) is None
    torch.testing.assert_close(model(graph.x, graph), z)
    _, [earlier] = planned("norm=dgn", "depth=3", "model.norm_on=features")
    assert earlier.method.model.options == {"dropout": 0.6}
    assert earlier.key != trial.key


@pytest.mark.parametrize("name", ["sgc", "gcn"])
def test_label_smoothing_is_torchs(name):
    overrides = "depth=2 model.dropout=0 train.epochs=12 train.label_smoothing=0.3 select_by=val_loss"
    problem, [trial] = planned(f"model={name}", *overrides.split())
    graph = problem.graph
    fit = fitted_on(fast_path(graph, [trial]), graph, [trial], history=True)[trial]
    with seeded(0):
        model = build_model(trial, 130, 5)
    optimizer = torch.optim.Adam(model.parameters(), 0.005, weight_decay=5e-4)
    losses = []
    for _ in range(12):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(graph.x, graph)[graph.train], graph.y[graph.train], label_smoothing=0.3)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert [point[0] for point in fit.history] == pytest.approx(losses, rel=1e-4)
