"""Checks our layers and models against torch_geometric's, with the same weights."""

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as geometric
from support import planned
from torch.testing import assert_close

from pairnorm_exp.nn import GAT, GCN, SGC, PairNormSI
from pairnorm_exp.nn.geometric import APPNP, GCNII, SAGE
from pairnorm_exp.nn.models import _without_some_edges


@pytest.fixture
def graph():
    return planned("adjacency=sym", "dataset.feature_norm=none")[0].graph


def assert_same(ours, theirs, parameters):
    """Asserts equal outputs and gradients. The reference is built on our parameters, so both gradients reach them."""
    assert_close(ours, theirs, rtol=1e-3, atol=1e-4)
    parameters = list(parameters)
    weights = torch.randn_like(ours)
    our_gradients = torch.autograd.grad(ours, parameters, weights)
    their_gradients = torch.autograd.grad(theirs, parameters, weights)
    for found, expected in zip(our_gradients, their_gradients, strict=True):
        assert_close(found, expected, rtol=1e-3, atol=1e-3 * max(1, float(expected.abs().max())))


def call_with_weights(module, weights, *args):
    return torch.func.functional_call(module, weights, args)


def gcn_conv(layer, x, graph):
    weights = {"lin.weight": layer.weight.T, "bias": layer.bias}
    return call_with_weights(geometric.GCNConv(*layer.weight.shape), weights, x, graph.edge_index)


def gat_conv(layer, x, graph):
    heads, _, width = layer.score.shape
    weights = {"lin.weight": layer.weight.T, "att_dst": layer.score[None, :, 0], "att_src": layer.score[None, :, 1]}
    return call_with_weights(geometric.GATConv(x.shape[1], width, heads, bias=False), weights, x, graph.edge_index)


def sage_conv(layer, x, graph):
    conv = geometric.SAGEConv(layer.in_channels, layer.out_channels)
    return call_with_weights(conv, dict(layer.named_parameters()), x, graph.edge_index)


def test_sgc_equals_sgconv(graph):
    model = SGC(130, 5, 3).eval()
    weights = {"lin.weight": model.head.weight, "lin.bias": model.head.bias}
    theirs = call_with_weights(geometric.SGConv(130, 5, K=3), weights, graph.x, graph.edge_index)
    assert_same(model(graph.x, graph), theirs, model.parameters())


@pytest.mark.parametrize(
    ("kind", "conv", "activation", "options"),
    [
        (GCN, gcn_conv, F.relu, {}),
        (GAT, gat_conv, F.elu, {}),
        (GAT, gat_conv, F.elu, {"heads": 4}),
        (SAGE, sage_conv, F.relu, {}),
    ],
)
@pytest.mark.parametrize(
    ("depth", "residual", "jump"), [(1, 0, None), (4, 0, None), (4, 1, None), (6, 2, None), (4, 0, "cat")]
)
def test_stacks_equal_torch_geometrics_layers(graph, kind, conv, activation, options, depth, residual, jump):
    model = kind(
        130, 5, depth, lambda _: PairNormSI(eps=0), residual=residual, jumping_knowledge=jump, **options
    ).eval()
    x = graph.x
    earlier = 0
    outputs = []
    for i, layer in enumerate(model.layers):
        x = activation(geometric.PairNorm(scale_individually=True, eps=0)(conv(layer, x, graph)))
        if residual and i % residual == 0:
            x = x + earlier
            earlier = x
        outputs.append(x)
    head_input = torch.cat(outputs, 1) if jump else x
    theirs = conv(model.head, head_input, graph)
    assert_same(model(graph.x, graph), theirs, model.parameters())


@pytest.mark.parametrize("kind", [GCN, GAT])
def test_training_mode_equals_the_plain_path_with_the_same_masks(graph, kind):
    model = kind(130, 5, 4, lambda _: PairNormSI())
    torch.manual_seed(1)
    fast = model(graph.x, graph)
    torch.manual_seed(1)
    plain = call_with_weights(
        model, {name: value.double() for name, value in model.named_parameters()}, graph.x.double(), graph
    )
    assert_same(fast, plain.float(), model.parameters())
    assert not torch.allclose(fast, model.eval()(graph.x, graph))


def test_appnp_equals_the_stock_layer(graph):
    model = APPNP(130, 5, 4).eval()
    theirs = geometric.APPNP(4, 0.1)(model.second(model.first(graph.x).relu()), graph.edge_index)
    assert_same(model(graph.x, graph), theirs, model.parameters())


def test_appnps_edge_dropout_is_unbiased_and_does_not_compound(graph):
    pagerank = APPNP(130, 5, 10).pagerank
    x = torch.ones(250, 1)
    draws = torch.stack([pagerank.over(graph, x, 0.5) for _ in range(300)])
    assert draws.max() < 50
    assert_close(draws.mean(0), pagerank.over(graph, x, 0), rtol=0.25, atol=0)


def test_gcnii_equals_the_stock_layer(graph):
    model = GCNII(130, 5, 3).eval()
    initial = model.first(graph.x).relu()
    x = initial
    for i, conv in enumerate(model.convs, 1):
        x = call_with_weights(
            geometric.GCN2Conv(64, 0.1, 0.5, i), {"weight1": conv.weight1}, x, initial, graph.edge_index
        ).relu()
    assert_same(model(graph.x, graph), model.head(x), model.parameters())


def test_row_adjacency_averages_over_a_node_and_its_neighbours():
    graph = planned()[0].graph
    links = torch.eye(250).index_put(tuple(graph.edge_index), torch.tensor(1.0))
    assert_close(graph.propagate(torch.eye(250)), links / links.sum(1, keepdim=True))


def test_drop_edge_keeps_a_symmetric_share(graph):
    links = _without_some_edges(graph, 0.3).links.multiply(torch.eye(250))
    assert torch.equal(links, links.T)
    assert (links <= graph.links.multiply(torch.eye(250))).all()
    assert links.sum() / len(graph.edge_weight) == pytest.approx(0.7, abs=0.07)
