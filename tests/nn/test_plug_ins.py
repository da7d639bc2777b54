from pathlib import Path

import plug_ins
import pytest
import torch
import torch_geometric.nn as geometric
from support import SMALL, planned, small_data

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.nn import PairNorm
from pairnorm_exp.train.build import build_model


def built(overrides):
    problem, [trial] = planned(*overrides.split())
    torch.manual_seed(0)
    return build_model(trial, 130, 5), problem.graph


@pytest.mark.parametrize(
    "overrides",
    [
        "model=gcn norm._target_=plug_ins.ByDegree",
        "model=gcnii norm._target_=plug_ins.Optional",
        "model=sgc norm._target_=plug_ins.StatelessByDegree",
        "model=gmnn norm._target_=plug_ins.Optional",
        "model._target_=plug_ins.Bare norm._target_=plug_ins.Optional",
        "model._target_=plug_ins.Bare +model.explicit=true norm._target_=plug_ins.ByDegree",
        "model._target_=torch_geometric.nn.models.GIN +model.hidden_channels=8 norm._target_=plug_ins.ByDegree",
    ],
)
def test_a_norm_that_takes_the_graph_is_given_it(run, overrides):
    plug_ins.SEEN.clear()
    trials = run(*SMALL, "depth=3", "train.epochs=2", *overrides.split())
    assert set(trials.status) == {"ok"}
    assert set(plug_ins.SEEN) == {planned()[0].graph.edge_index.shape[1]}


def test_what_such_a_norm_stored_without_the_graph_does_not_answer():
    assert planned("norm._target_=plug_ins.Optional")[1][0].numerics == "graph"
    assert planned("norm=batchnorm")[1][0].numerics == ""


CONVS = "GCNConv SAGEConv GINConv EdgeConv GatedGraphConv:num_layers=1 GATv2Conv:heads=4 TransformerConv:heads=2"
CONVS += " ChebConv:K=2 MixHopConv GCN2Conv:alpha=0.1 FAConv APPNP:K=2:alpha=0.1 AGNNConv"


@pytest.mark.parametrize("conv", CONVS.split())
def test_any_convolution_fits_the_stack_and_learns_in_every_layer(conv):
    name, *options = conv.split(":")
    more = "model.residual=1 model.drop_edge=0.2 model.hidden=8 depth=3" + " model.jumping_knowledge=max"
    model, graph = built(
        f"model.conv._target_=torch_geometric.nn.{name} {more} " + " ".join(f"+model.conv.{o}" for o in options)
    )
    logits = model(graph.features, graph)
    logits.square().sum().backward()
    assert logits.shape == (250, 5) and sum(type(one).__name__ == name for one in model.modules()) == 3
    for layer in (model.layers[0], model.head):
        assert any(one.grad is not None and one.grad.any() for one in layer.parameters())


def test_the_stack_around_gcnconv_is_the_gcn():
    shared = "depth=4 adjacency=sym model.residual=1 model.initial_residual=0.2 model.jumping_knowledge=cat"
    ours, graph = built(f"model=gcn {shared}")
    theirs, _ = built(f"model=gcn +model.conv._target_=torch_geometric.nn.GCNConv {shared}")
    for a, b in zip([*ours.layers, ours.head], [*theirs.layers, theirs.head], strict=True):
        b.conv.lin.weight.data, b.conv.bias.data = a.weight.data.T, a.bias.data
    torch.testing.assert_close(theirs.eval()(graph.x, graph), ours.eval()(graph.x, graph), atol=1e-4, rtol=1e-4)


def test_convolutions_are_swept_named_and_saved(run):
    convs = "model.conv._target_=null,plug_ins.Conv,torch_geometric.nn.SAGEConv"
    assert list(run(*SMALL, convs, "depth=2").model) == ["gcn", "Conv", "SAGEConv"]
    data = small_data()
    trials = run("model.conv._target_=plug_ins.Conv", "+model.conv.keep=0.3", "depth=2", "save=true", data=data)
    right = load_run(trials.attrs["folder"]).model(data.x, data.edge_index).argmax(1) == data.y
    assert right[data.test_mask].double().mean() == pytest.approx(trials.test_acc[0])


def test_a_stock_model_is_itself_with_our_depth_and_norm():
    model, graph = built("model._target_=torch_geometric.nn.models.GIN +model.hidden_channels=8 depth=3 norm.scale=2")
    torch.manual_seed(0)
    plain = geometric.GIN(130, 8, 3, 5, norm=PairNorm(2.0))
    assert type(model) is geometric.GIN
    torch.testing.assert_close(model(graph.x, graph), plain(graph.x, graph.edge_index))
    mlp, _ = built("model._target_=torch_geometric.nn.MLP +model.hidden_channels=8 depth=3 norm=batchnorm")
    assert mlp(graph.x, graph).shape == (250, 5) and mlp.norms[0] is not mlp.norms[1]


@pytest.mark.parametrize(
    "model",
    [
        "model._target_=plug_ins.Wrapped",
        "model._target_=torch_geometric.nn.models.PMLP +model.hidden_channels=8",
        "model=label_propagation,gcn",
    ],
)
def test_sweeping_the_norm_of_a_model_that_takes_none_says_so(run, model):
    trials = run(*SMALL, *model.split(), "norm=none,pairnorm", "depth=2", "train.epochs=2", quiet=True)
    assert "takes no norm" in trials.attrs["log"] and set(trials.status) == {"ok"}
    assert list(trials[trials.model != "gcn"].norm) == ["none"]


@pytest.mark.parametrize(
    ("choice", "noted"), [("model=gcnii", True), ("method=gcnii", False), ("model=gcnii norm=pairnorm", False)]
)
def test_gcnii_with_the_default_norm_points_to_its_method(run, choice, noted):
    assert ("method=gcnii" in run(*choice.split(), "dry_run=true", quiet=True).attrs["log"]) == noted


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model._target_=torch_geometric.nn.models.GIN", r"Add \+model.hidden_channels=VALUE"),
        ("model._target_=torch_geometric.nn.GIN +model.hidden_channels=8 +model.num_layers=2", "follows from"),
        ("model.conv._target_=torch_geometric.nn.ChebConv", r"Add \+model.conv.K=VALUE"),
        ("model.conv._target_=torch_geometric.nn.GATConv +model.conv.heads=5", "does not divide"),
        ("model.conv._target_=torch_geometric.nn.GCNConv +model.conv.cached=true model.drop_edge=0.1", "first epoch"),
        ("model.conv._target_=torch_geometric.nn.GCNConv +model.conv.haeds=2", "haeds"),
        ("model=gcn +model.conv.heads=2", "model.conv._target_=null"),
        ("model=gmnn train.label_smoothing=0.1", "without label smoothing"),
    ],
)
def test_what_cannot_be_built_is_refused_before_training(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, "depth=2", *overrides.split())
    assert not Path("outputs").exists()
