"""Checks that users' own norms, convolutions and models are built, trained, named and saved."""

from pathlib import Path

import plug_ins
import pytest
import torch
import torch_geometric.nn as geometric
from support import SMALL, fast_path, planned, small_data

import pairnorm_exp
from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.nn import PairNorm
from pairnorm_exp.train.build import build_model


def model_and_graph(overrides):
    problem, [trial] = planned(*overrides.split())
    torch.manual_seed(0)
    return build_model(trial, 130, 5), problem.graph


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        "model=gcn norm._target_=plug_ins.ByDegree",
        "model=gcn norm._target_=plug_ins.Weighted",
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


def test_what_a_norm_that_takes_the_graph_stored_without_the_graph_does_not_answer():
    _, with_graph = planned("norm._target_=plug_ins.Optional")
    _, without_graph = planned("norm=batchnorm")
    assert with_graph[0].numerics == "graph"
    assert without_graph[0].numerics == ""


# Each is a class of torch_geometric.nn, and the arguments that it needs.
CONVS = [
    "GCNConv",
    "SAGEConv",
    "GINConv",
    "EdgeConv",
    "GatedGraphConv num_layers=1",
    "GATv2Conv heads=4",
    "TransformerConv heads=2",
    "ChebConv K=2",
    "MixHopConv",
    "GCN2Conv alpha=0.1",
    "FAConv",
    "APPNP K=2 alpha=0.1",
    "AGNNConv",
]


@pytest.mark.parametrize("conv", CONVS)
def test_any_convolution_fits_the_stack_and_learns_in_every_layer(conv):
    name, *options = conv.split()
    stack = "model.residual=1 model.drop_edge=0.2 model.hidden=8 depth=3 model.jumping_knowledge=max"
    arguments = " ".join(f"+model.conv.{option}" for option in options)
    model, graph = model_and_graph(f"model.conv._target_=torch_geometric.nn.{name} {stack} {arguments}")
    logits = model(graph.features, graph)
    logits.square().sum().backward()
    assert logits.shape == (250, 5)
    assert sum(type(module).__name__ == name for module in model.modules()) == 3
    for layer in (model.layers[0], model.head):
        assert any(parameter.grad is not None and parameter.grad.any() for parameter in layer.parameters())


def test_the_stack_around_gcnconv_is_the_gcn():
    connections = "model.residual=1 model.initial_residual=0.2 model.jumping_knowledge=cat"
    shared = f"norm=pairnorm depth=4 adjacency=sym {connections}"
    ours, graph = model_and_graph(f"model=gcn {shared}")
    theirs, _ = model_and_graph(f"model=gcn +model.conv._target_=torch_geometric.nn.GCNConv {shared}")
    for our_layer, their_layer in zip([*ours.layers, ours.head], [*theirs.layers, theirs.head], strict=True):
        their_layer.conv.lin.weight.data = our_layer.weight.data.T
        their_layer.conv.bias.data = our_layer.bias.data
    torch.testing.assert_close(theirs.eval()(graph.x, graph), ours.eval()(graph.x, graph), atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_convolutions_are_swept_named_and_saved(run):
    convs = "model.conv._target_=null,plug_ins.Conv,torch_geometric.nn.SAGEConv"
    assert list(run(*SMALL, convs, "depth=2").model) == ["gcn", "Conv", "SAGEConv"]
    data = small_data()
    trials = run("model.conv._target_=plug_ins.Conv", "+model.conv.keep=0.3", "depth=2", "save=true", data=data)
    right = load_run(trials.attrs["folder"], trust_code=True).model(data.x, data.edge_index).argmax(1) == data.y
    assert right[data.test_mask].double().mean() == pytest.approx(trials.test_acc[0])


def test_a_gat_hands_its_heads_and_attention_dropout_to_a_convolution():
    overrides = "model=gat model.conv._target_=torch_geometric.nn.GATv2Conv model.heads=8 depth=2"
    model, _ = model_and_graph(f"{overrides} model.attention_dropout=0.3")
    conv = model.layers[0].conv
    assert (conv.heads, conv.dropout, conv.out_channels) == (8, 0.3, 8)
    model, _ = model_and_graph(f"{overrides} +model.conv.heads=2")
    assert model.layers[0].conv.heads == 2


@pytest.mark.slow
def test_a_class_is_swept_beside_built_in_options_and_repeats_from_the_folder(run):
    common = [*SMALL, "depth=2", "train.epochs=2"]
    trials = run(*common, "model=gcn,plug_ins.Bare", "norm=none,plug_ins.ByDegree")
    assert list(trials.model + " " + trials.norm) == ["gcn none", "gcn ByDegree", "Bare none", "Bare ByDegree"]
    again = run(*common, "model._target_=plug_ins.Bare", "norm._target_=plug_ins.ByDegree", quiet=True)
    assert "1 reused" in again.attrs["log"]
    assert (
        "4 reused"
        in pairnorm_exp.run(["--rerun", str(trials.attrs["folder"]), "--trust-code"], quiet=True).attrs["log"]
    )
    assert "ByDegree" not in [job.names["norm"] for job in compose_jobs(["norm=glob(*)"])]


@pytest.mark.slow
def test_a_plug_in_on_a_built_in_options_yaml_gets_no_key_that_was_added_since(run):
    assert list(run(*SMALL, "model=gcn", "model._target_=plug_ins.OnGCN", "depth=2").status) == ["ok"]
    run(*SMALL, "model=plug_ins.OwnConv", "+model.conv=mine", "depth=2", "train.epochs=1")
    assert plug_ins.SEEN[-1] == "mine"


def test_one_norm_for_several_methods_is_named_in_the_rows_and_warned_of(run):
    trials = run(*SMALL, "method=gcn,gcn_pairnorm", "norm=layernorm", "depth=2", "hydra.run.dir=out", quiet=True)
    assert "norm=layernorm replaces each method's own norm" in trials.attrs["log"]
    assert "| gcn_pairnorm + LayerNorm |" in Path("out/table.md").read_text()


@pytest.mark.slow
def test_an_adjacency_that_no_layer_reads_and_a_second_output_are_named(run):
    trials = run(*SMALL, "model=plug_ins.Wrapped,plug_ins.ReturnsMore", "adjacency=row,sym", "depth=2", quiet=True)
    assert "adjacency changed nothing" in trials.attrs["log"]
    assert "logits alone, not a tuple" in trials.attrs["log"]


def test_a_procedure_of_ones_own_is_fitted_saved_and_used(run):
    data = small_data()
    data.y[:30] = 4
    trials = run("model=plug_ins.Majority", "depth=1", "predict=true", data=data)
    assert trials.test_acc[0] == pytest.approx(float((data.y[data.test_mask] == 4).double().mean()))
    assert set(load_run(trials.attrs["folder"], trust_code=True).predict(data=data).predicted) == {"4"}


@pytest.mark.parametrize(("model", "is_fast"), [("SubclassOfSGC", False), ("DeclaredSGC", True)])
def test_a_subclass_of_sgc_has_to_ask_for_the_fast_path_again(model, is_fast):
    problem, trials = planned(f"model=plug_ins.{model}", "depth=2")
    assert (fast_path(problem.graph, trials) is not None) == is_fast


@pytest.mark.parametrize("setting", ["norm=batchnorm", "+model.norm_on=logits"])
def test_a_subclass_of_sgc_gets_no_fast_path_if_it_trains_before_its_head(setting):
    problem, trials = planned("model=plug_ins.DeclaredSGC", "depth=2", setting)
    assert fast_path(problem.graph, trials) is None


@pytest.mark.parametrize(
    ("overrides", "scale"),
    [("+model.norm=PairNorm", 1), ("+model.norm=pair", 1), ("+model.norm=pair_norm +model.norm_kwargs.scale=3", 3)],
)
def test_a_stock_models_own_pairnorm_does_not_take_the_width_as_its_scale(overrides, scale):
    model, _ = model_and_graph(f"model=torch_geometric.nn.models.GCN +model.hidden_channels=8 depth=3 {overrides}")
    norms = [module for module in model.modules() if type(module).__name__ == "PairNorm"]
    assert [norm.scale for norm in norms] == [scale, scale]


def test_a_stock_model_is_itself_with_our_depth_and_norm():
    model, graph = model_and_graph(
        "model._target_=torch_geometric.nn.models.GIN +model.hidden_channels=8 depth=3 norm=pairnorm norm.scale=2"
    )
    torch.manual_seed(0)
    plain = geometric.GIN(130, 8, 3, 5, norm=PairNorm(2.0))
    assert type(model) is geometric.GIN
    torch.testing.assert_close(model(graph.x, graph), plain(graph.x, graph.edge_index))
    mlp, _ = model_and_graph("model._target_=torch_geometric.nn.MLP +model.hidden_channels=8 depth=3 norm=batchnorm")
    assert mlp(graph.x, graph).shape == (250, 5)
    assert mlp.norms[0] is not mlp.norms[1]


@pytest.mark.slow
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
    assert "takes no norm" in trials.attrs["log"]
    assert set(trials.status) == {"ok"}
    assert list(trials[trials.model != "gcn"].norm) == ["none"]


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
        ("model=gat model.conv._target_=torch_geometric.nn.GCNConv model.heads=2", "GCNConv takes no heads"),
        ("model.conv._target_=torch_geometric.nn.GATv2Conv model.heads=4", r"\+model.conv.heads=VALUE"),
        ("model=sage model.conv._target_=torch_geometric.nn.GCNConv", "of model=gcn, model=gat or a tuned"),
        ("model=torch_geometric.nn.GCNConv", "Write model.conv._target_=torch_geometric.nn.GCNConv"),
        ("model=plug_ins.TakesData", r"has to take \(x, graph\)"),
        ("norm=plug_ins.TakesAdj", "needs `adj`"),
        ("norm=none,custom norm._target_=plug_ins.Optional", "write norm=none,plug_ins.Optional"),
        ("model=plug_ins.OnlyFits", "OnlyFits has no forward. If it trains itself, subclass"),
        ("model=plug_ins.Majority depth=10000 memory_gb=4", r"needs about \d+\.\d GiB, and memory_gb=4"),
        ("model=gmnn train.label_smoothing=0.1", "without train.label_smoothing"),
    ],
)
def test_what_cannot_be_built_is_refused_before_training(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, "depth=2", *overrides.split())
    assert not Path("outputs").exists()
