"""Checks PairNorm and `diagnose` as they are used in other people's models."""

import copy

import pandas as pd
import pytest
import torch
import torch_geometric.nn as geometric
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, small_data
from torch import nn
from torch.testing import assert_close

from pairnorm_exp import PairNorm, PairNormError, PairNormSCS, PairNormSI, diagnose, load_run, plot_layers, row_diff
from pairnorm_exp.nn.norms import NodeNorm

NORMS = [PairNorm, PairNormSI, PairNormSCS]


@pytest.mark.parametrize("norm", NORMS)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=30))
def test_each_graph_of_a_batch_is_normalized_as_it_would_be_alone(norm, graphs):
    batch = torch.tensor(graphs)
    x = torch.randn(len(batch), 4, dtype=torch.float64)
    together = norm(2.0)(x, batch)
    for graph in batch.unique():
        assert_close(together[batch == graph], norm(2.0)(x[batch == graph]))


@pytest.mark.parametrize("norm", [*NORMS, NodeNorm])
@given(st.lists(st.integers(1, 3), min_size=1, max_size=2))
def test_each_sample_is_normalized_over_its_own_nodes(norm, samples):
    x = torch.randn(*samples, 7, 4)
    alone = torch.stack([norm()(sample) for sample in x.flatten(0, -3)])
    assert_close(norm()(x), alone.view_as(x))


@pytest.mark.parametrize("norm", NORMS)
def test_samples_may_be_batches_of_graphs(norm):
    x = torch.randn(2, 7, 4)
    batch = torch.tensor([0, 0, 0, 1, 1, 2, 2])
    assert_close(norm()(x, batch), torch.stack([norm()(sample, batch) for sample in x]))


@pytest.mark.parametrize("norm", NORMS)
def test_running_statistics_are_over_the_nodes_of_all_samples(norm):
    x = torch.randn(3, 7, 4) + torch.arange(3)[:, None, None]
    tracking = norm(track_running_stats=True)
    tracking(x)
    assert_close(tracking.eval()(x), norm()(x.flatten(0, 1)).view_as(x))


@pytest.mark.parametrize(("ours", "individually"), [(PairNorm, False), (PairNormSI, True)])
def test_a_batch_has_torch_geometrics_outputs_and_gradients(ours, individually):
    x = torch.randn(30, 8, requires_grad=True)
    batch = torch.arange(30) // 10
    weights = torch.randn(30, 8)
    found = ours(2.5, eps=0)(x, batch, 3)
    expected = geometric.PairNorm(2.5, individually, eps=0)(x, batch)
    assert_close(found, expected)
    assert_close(torch.autograd.grad(found, x, weights), torch.autograd.grad(expected, x, weights))


@pytest.mark.parametrize("norm", NORMS)
def test_running_statistics_make_a_node_independent_of_the_others_and_are_saved(norm):
    x = torch.randn(50, 6) + 3
    tracking = norm(2.0, track_running_stats=True)
    assert_close(tracking.eval()(x), norm(2.0)(x))  # nothing has been kept yet
    assert_close(tracking.train()(x), norm(2.0)(x))
    restored = norm(2.0, track_running_stats=True).eval()
    restored.load_state_dict(tracking.state_dict())
    for layer in (tracking.eval(), restored):
        assert_close(layer(x[:3]), norm(2.0)(x)[:3])
        assert_close(layer(x[:4], torch.tensor([0, 0, 1, 1])), norm(2.0)(x)[:4])
    assert not norm().state_dict()


def test_the_running_scale_fits_the_running_mean_also_after_batches():
    batch = torch.arange(40) // 10
    x = torch.randn(40, 3) + 5 * batch[:, None]
    norm = PairNorm(2.0, track_running_stats=True)
    norm(x, batch)
    assert_close(norm.eval()(x, batch), PairNorm(2.0)(x))


def test_running_statistics_are_a_plain_mean_at_first_and_then_a_moving_one():
    norm = PairNorm(track_running_stats=True, momentum=0.4)
    for centre, spread in [(1.0, 1.0), (3.0, 3.0), (7.0, 0.0)]:
        norm(torch.tensor([[centre - spread], [centre + spread]], requires_grad=True)).sum().backward()
    assert float(norm.running_mean) == pytest.approx(0.6 * 2 + 0.4 * 7)
    assert float(norm.running_square) == pytest.approx(0.6 * 5)


@pytest.mark.slow
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("tracks", [False, True])
def test_the_layers_compile_whole_and_export(norm, tracks):
    torch.compiler.reset()
    x = torch.randn(12, 4, requires_grad=True)
    batch = torch.arange(12) // 4
    eager = norm(2.0, track_running_stats=tracks)
    compiled = torch.compile(copy.deepcopy(eager), backend="aot_eager", fullgraph=True)
    assert_close(compiled(x, batch), eager(x, batch))
    assert_close(compiled.eval()(x[:5]), eager.eval()(x[:5]))
    nodes = torch.export.Dim("nodes")
    exported = torch.export.export(eager, (x.detach(), batch), dynamic_shapes=({0: nodes}, {0: nodes})).module()
    assert_close(exported(x[:7], batch[:7]), eager(x[:7], batch[:7]))


@pytest.mark.parametrize("model", ["sgc", "gcn"])
def test_no_kernel_stands_in_for_running_statistics(run, model):
    options = [f"model={model}", "depth=2", "+norm.track_running_stats=true"]
    run(*SMALL, *options, "save=true", "hydra.run.dir=run")
    assert all(norm.num_batches_tracked > 0 for norm in load_run("run").model.norms)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(
            [geometric.GCNConv(130, 8, cached=True), geometric.GCNConv(8, 8), geometric.GCNConv(8, 5)]
        )
        self.norm = nn.BatchNorm1d(8)

    def forward(self, x, edge_index):
        for conv in self.convs[:-1]:
            x = nn.functional.dropout(self.norm(conv(x, edge_index)).relu(), 0.5, self.training)
        return self.convs[-1](x, edge_index)


class OfData(Net):
    def forward(self, data):
        return super().forward(data.x, data.edge_index).log_softmax(1)


class ChangesItsData(Net):
    def forward(self, data):
        data.x = super().forward(data.x, data.edge_index)
        return data.x


class SumOfNeighbours(nn.Module):
    def __init__(self, width_in, width_out):
        super().__init__()
        self.own = nn.Linear(width_in, width_out)
        self.others = nn.Linear(width_in, width_out)

    def forward(self, x, edge_index):
        return self.own(x).index_add(0, edge_index[1], self.others(x)[edge_index[0]])


def test_diagnose_measures_what_each_layer_hands_on_and_leaves_the_model_as_it_was(run):
    data = small_data()
    model = Net()
    before = copy.deepcopy(model.state_dict())
    generator_state = torch.get_rng_state()
    with torch.no_grad():
        layers = diagnose(model, data)
    assert model.training and model.convs[0]._cached_edge_index is None and not model._forward_pre_hooks
    assert all(weight.grad is None for weight in model.parameters())
    assert_close(model.state_dict(), before)
    assert torch.equal(torch.get_rng_state(), generator_state)

    first = model.eval().norm(model.convs[0](data.x, data.edge_index)).relu()
    nn.functional.cross_entropy(model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]).backward()
    gradient_norms = [float(torch.cat([w.grad.flatten() for w in conv.parameters()]).norm()) for conv in model.convs]
    assert layers.row_diff[0] == pytest.approx(float(row_diff(first.detach())))
    assert list(layers.grad_norm) == pytest.approx(gradient_norms, rel=1e-4)

    run(*SMALL, "depth=1", "diagnose=true", "hydra.run.dir=run")
    assert list(layers) == list(pd.read_csv("run/layers.csv").loc[:, "stage":])
    assert [list(axes.lines[0].get_xdata()) for axes in plot_layers(layers).axes] == [[1, 2, 3]] * 7


def test_diagnose_takes_other_ways_to_write_a_model_and_data_without_labels():
    data = small_data()
    assert list(diagnose(OfData(), data).layer) == [1, 2, 3]
    assert len(diagnose(geometric.GraphSAGE(130, 8, num_layers=4, out_channels=5), data)) == 4
    assert len(diagnose(geometric.GCNConv(130, 5), data)) == 1
    keeps_embeddings = Net()
    keeps_embeddings.embeddings = [keeps_embeddings(data.x, data.edge_index)]
    assert len(diagnose(keeps_embeddings, data)) == 3
    assert len(diagnose(ChangesItsData(), data)) == 3 and data.num_features == 130
    data.edge_index = data.edge_index[:, torch.randperm(data.num_edges)]
    convs = [(SumOfNeighbours(*widths), "x, edge_index -> x") for widths in [(130, 8), (8, 5)]]
    assert len(diagnose(geometric.Sequential("x, edge_index", convs), data)) == 2
    del data.y
    layers = diagnose(Net(), data)
    assert layers.grad_norm.isna().all() and layers.effective_rank.notna().all()


def test_diagnose_names_what_is_wrong():
    with pytest.raises(PairNormError, match="Give a torch module"):
        diagnose(small_data(), Net())
    with pytest.raises(PairNormError, match="Give a Data that has x and edge_index"):
        diagnose(Net(), "cora")
    with pytest.raises(PairNormError, match=r"GCNConv could not be diagnosed \(RuntimeError"):
        diagnose(geometric.GCNConv(3, 5), small_data())
