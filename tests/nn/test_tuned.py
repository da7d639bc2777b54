"""Checks the tuned baselines against torch_geometric's layers, and their recipes against the paper's."""

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.nn as geometric
from support import SMALL, planned
from torch.testing import assert_close
from torch_geometric.utils import add_self_loops

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.train.build import build_model


def stock_convolution(kind, ours, width_in, width_out):
    """Returns torch_geometric's convolution with the weights of ours."""
    if kind == "gcn":
        conv = geometric.GCNConv(width_in, width_out)
        state = {"lin.weight": ours.weight.T, "bias": ours.bias}
    elif kind == "sage":
        conv = geometric.SAGEConv(width_in, width_out)
        state = {"lin_l.weight": ours.around.weight, "lin_l.bias": ours.around.bias, "lin_r.weight": ours.own.weight}
    else:
        conv = geometric.GATConv(width_in, width_out, add_self_loops=False, bias=False)
        state = {"lin.weight": ours.weight.T, "att_dst": ours.score[:, :1], "att_src": ours.score[:, 1:]}
    fresh = conv.state_dict()
    for name, value in state.items():  # the two start from the same distribution
        assert float(value.detach().std()) == pytest.approx(float(fresh[name].std()), rel=0.3)
    conv.load_state_dict(state)
    return conv


@pytest.mark.parametrize("kind", ["gcn", "sage", "gat"])
def test_logits_and_gradients_are_those_of_the_papers_architecture(kind):
    problem, [trial] = planned(f"method=tuned_{kind}", "model.hidden=64", "model.dropout=0")
    graph = problem.graph
    model = build_model(trial, 130, 5)
    edge_index, _ = add_self_loops(graph.edge_index)
    h = graph.x
    for layer, norm in zip(model.layers, model.norms, strict=True):
        h = (
            stock_convolution(kind, layer.layer, h.shape[1], 64)(h, edge_index)
            + h @ layer.own.weight.T
            + layer.own.bias
        )
        h = torch.nn.functional.layer_norm(h, (64,), norm.weight, norm.bias).relu()
    expected = h @ model.head.weight.T + model.head.bias
    found = model(graph.features, graph)
    assert len(model.layers) == 3
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    first = model.layers[0].own.weight
    gradients = [torch.autograd.grad(logits.square().mean(), first)[0] for logits in (found, expected)]
    assert_close(*gradients, atol=1e-4, rtol=1e-3)


def recipe_of(job):
    config = job.config
    options = config.model.options
    return {
        "depth": config.depth[0],
        "hidden": options["hidden"],
        "dropout": options["dropout"],
        "norm": job.names["norm"],
        "linear_residual": options["linear_residual"],
        "lr": config.train.lr,
        "weight_decay": config.train.weight_decay,
        "epochs": config.train.epochs,
        "metric": config.metric.name,
    }


@pytest.mark.slow
def test_every_recipe_is_the_published_one(real_data):
    table = real_data.parent / "paper" / "tuned.csv"
    if not table.is_file():
        pytest.skip("the paper's table is not beside the data")
    published = pd.read_csv(table).set_index(["dataset", "model"]).drop(columns=["test", "std"])
    jobs = compose_jobs(["experiment=tuned", f"dataset={','.join(published.index.unique('dataset'))}"])
    found = {(job.names["dataset"], job.names["method"].removeprefix("tuned_")): recipe_of(job) for job in jobs}
    assert found == published.to_dict("index")


def test_overrides_win_over_the_recipe_and_a_recipes_norm_is_the_built_in_one():
    [job] = compose_jobs(["method=tuned_gcn", "dataset=minesweeper", "norm=pairnorm", "depth=16"])
    assert recipe_of(job).items() >= {"norm": "pairnorm", "depth": 16, "hidden": 64, "epochs": 2000}.items()
    assert planned("method=tuned_gcn")[1][0].key == planned("method=tuned_gcn", "norm=layernorm")[1][0].key


@pytest.mark.slow
def test_a_new_layer_runs_inside_a_tuned_model(run):
    conv = "model.conv._target_=null,torch_geometric.nn.GraphConv"
    trials = run(
        *SMALL,
        "method=tuned_gcn",
        "model.hidden=32",
        "train.epochs=40",
        "train.lr=0.02",
        conv,
        "missing_rate=0.2",
        "diagnose=true",
    )
    assert list(trials.model) == ["tuned_gcn", "GraphConv"] and (trials.val_acc > 0.3).all()  # chance is 0.2
    assert list(pd.read_csv(f"{trials.attrs['folder']}/layers.csv").layer) == [1, 2, 3] * 4


@pytest.mark.parametrize(
    ("name", "sizes", "feature_norm", "repeats"),
    [
        ("cora", [140, 500, 1000], "none", 3),
        ("photo", [4590, 1530, 1530], "row_sum", 3),
        ("minesweeper", [5000, 2500, 2500], "none", 3),
    ],
)
def test_the_experiment_has_the_papers_splits_and_features(real_data, name, sizes, feature_norm, repeats):
    [job] = compose_jobs(["experiment=tuned", "method=tuned_gcn", f"dataset={name}", f"data_root={real_data}"])
    dataset = Datasets().get(job.config)
    assert [len(nodes) for nodes in dataset.splits[0]] == sizes
    assert job.config.dataset.feature_norm == feature_norm
    assert len(job.trials("", len(dataset.splits))) == repeats


@pytest.mark.parametrize(("key", "warns"), [("model", True), ("method", False)])
def test_the_architecture_without_its_recipe_gets_a_warning(run, capsys, key, warns):
    run(*SMALL, f"{key}=tuned_gcn", "depth=2", "dry_run=true")
    assert ("write method=tuned_gcn" in "".join(capsys.readouterr())) == warns


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cora", "citeseer", "pubmed"])
def test_the_citation_graphs_get_the_papers_own_split(name, real_data):
    problem, _ = planned("experiment=tuned", f"dataset={name}", f"data_root={real_data}", graph=[])
    with np.load(real_data / "tuned_splits" / f"{name}_split.npz") as drawn:
        expected = [sorted(drawn[part]) for part in ("train", "valid", "test")]
    assert [nodes.tolist() for nodes in problem.split] == expected
