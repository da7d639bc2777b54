"""Checks DAGNN, GPR-GNN and gradient gating against their formulas, and DGN against torch_geometric's."""

import pytest
import torch
import torch_geometric.nn as geometric
from hypothesis import given
from hypothesis import strategies as st
from support import numbered_graph, planned

from pairnorm_exp.kernels.gating import gated_step, plain_gated_step
from pairnorm_exp.kernels.groups import deviation_sums, scaled_and_shifted
from pairnorm_exp.nn.decoupled import DAGNN, GPRGNN
from pairnorm_exp.nn.dgn import DiffGroupNorm
from pairnorm_exp.nn.g2 import G2
from pairnorm_exp.train.build import build_model

NODES = 30


@pytest.fixture
def graph():
    """Returns a weighted graph in which some nodes have no neighbour."""
    return numbered_graph(NODES, 25, normalization="sym")


def hops_of(model, x, graph):
    z = model.second(model.first(x).relu())
    adjacency = graph.adjacency.to_dense()
    return [torch.linalg.matrix_power(adjacency, k) @ z for k in range(model.depth + 1)]


def test_dagnn_equals_its_formula(graph):
    x = torch.randn(NODES, 6)
    model = DAGNN(6, 3, depth=4).eval()
    expected = sum(torch.sigmoid(h @ model.score.weight.T + model.score.bias) * h for h in hops_of(model, x, graph))
    torch.testing.assert_close(model(x, graph), expected)


def test_gprgnn_equals_its_formula_and_starts_as_pagerank(graph):
    x = torch.randn(NODES, 6)
    model = GPRGNN(6, 3, depth=4, alpha=0.2).eval()
    hops = hops_of(model, x, graph)
    pagerank = geometric.APPNP(4, alpha=0.2)(hops[0], graph.edge_index, graph.edge_weight)
    torch.testing.assert_close(model(x, graph), pagerank)
    model.gamma.data.normal_()
    torch.testing.assert_close(model(x, graph), sum(gamma * h for gamma, h in zip(model.gamma, hops, strict=True)))
    decayed, free = model.parameter_groups()
    assert (len(decayed["params"]), free) == (4, {"params": [model.gamma], "weight_decay": 0.0})


@pytest.mark.parametrize(("power", "hidden"), [(1, 5), (2, 64)])
def test_g2_equals_its_formula(graph, power, hidden):
    x = 5 * torch.randn(NODES, 6)
    model = G2(6, 3, depth=3, hidden=hidden, power=power).eval()
    adjacency, links = graph.adjacency.to_dense(), graph.links.to_dense()
    shares = links / links.sum(1, keepdim=True).clamp(min=1e-9)
    h = model.first(x).relu()
    for _ in range(3):
        g = model.gate(adjacency @ h).relu()
        rate = (shares[:, :, None] * (g[:, None] - g[None]).abs() ** power).sum(1).tanh()
        h = (1 - rate) * h + rate * model.update(adjacency @ h).relu()
    torch.testing.assert_close(model(x, graph), model.head(h))


@given(st.integers(1, 40), st.integers(0, 80), st.integers(1, 70), st.integers(1, 3))
def test_the_kernel_for_gating_equals_its_plain_form(nodes, edges, width, power):
    links = numbered_graph(nodes, edges).links
    inputs = [torch.randn(nodes, width, requires_grad=True) for _ in range(3)]
    weights = torch.randn(nodes, width)
    results = []
    for function in (gated_step, plain_gated_step):
        out = function(*inputs, links, power)
        results.append([out, *torch.autograd.grad(out, inputs, weights)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_the_kernel_for_gating_never_reads_an_update_of_another_shape(graph):
    h, update, gate = torch.randn(NODES, 8), torch.randn(NODES, 1), torch.randn(NODES, 8)
    expected = gated_step(h, update.expand_as(h), gate, graph.links, 2)
    torch.testing.assert_close(gated_step(h, update, gate, graph.links, 2), expected)


def test_the_kernel_for_gating_keeps_tiny_rates_and_passes_nan_on(graph):
    h, update = torch.zeros(NODES, 8), torch.ones(NODES, 8)
    gate = 1e-6 * torch.rand(NODES, 8)
    gate[graph.links.rows[0], 0] = torch.nan
    rates, expected = (step(h, update, gate, graph.links, 2) for step in (gated_step, plain_gated_step))
    assert expected.isnan().any()
    torch.testing.assert_close(rates, expected, atol=0, rtol=1e-4, equal_nan=True)


@given(st.integers(1, 1100), st.sampled_from([6, 8, 64, 72]), st.integers(1, 12))
def test_the_kernels_for_dgn_equal_their_plain_forms(nodes, width, groups):
    shapes = [(nodes, width), (groups, nodes), (groups + 1, nodes), (groups, width), (width,)]
    inputs = [torch.randn(shape) for shape in shapes]
    centre = torch.randn(width)
    output_grads = [torch.randn(rows, width) for rows in (groups, groups + 1, nodes)]
    results = []
    for dtype in (torch.float32, torch.float64):  # the kernels leave float64 to torch
        x, shares, shares_of_squares, gains, shift = own = [tensor.to(dtype).requires_grad_() for tensor in inputs]
        sums = deviation_sums(x, centre.to(dtype), shares, shares_of_squares)
        outputs = [*sums, scaled_and_shifted(x, shares, gains, shift)]
        results.append([*outputs, *torch.autograd.grad(outputs, own, [grad.to(dtype) for grad in output_grads])])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("width", [6, 16])
@pytest.mark.parametrize("options", [{}, {"affine": False}, {"track_running_stats": False}, {"momentum": None}])
@pytest.mark.parametrize("offset", [0, 100])
def test_dgn_equals_torch_geometrics_in_training_and_afterwards(options, offset, width):
    stock = geometric.DiffGroupNorm(width, groups=4, lamda=0.5, **options).double()
    for weight in stock.norm.parameters():
        weight.data.normal_()
    stock.lin.weight.data /= 1 + offset
    ours = DiffGroupNorm(width, groups=4, lamda=0.5, **options)
    ours.load_state_dict(stock.state_dict())
    for is_training in (True, True, False):
        x = offset + torch.randn(50, width)
        weights = torch.randn(50, width)
        results = []
        for norm, dtype in [(ours, torch.float32), (stock, torch.float64)]:
            own_x = x.to(dtype).requires_grad_()
            out = norm.train(is_training)(own_x)
            gradients = torch.autograd.grad(out, [own_x, *norm.parameters()], weights.to(dtype))
            results.append([out, *gradients, *norm.buffers()])
        for found, expected in zip(*results, strict=True):
            assert (found - expected).abs().max() <= 1e-3 * expected.abs().max()


def test_a_trial_with_dgn_gets_the_quick_form_under_the_stock_name():
    _, [trial] = planned("model=gcn", "norm=dgn", "depth=2")
    assert trial.method.norm.target == "torch_geometric.nn.DiffGroupNorm"
    assert type(build_model(trial, 130, 5).norms[0]) is DiffGroupNorm
