"""Checks what diagnose=true records, and the figures and modules that a notebook gets from a run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from support import SMALL, planned, small_data

from pairnorm_exp import PairNormError, effective_rank, load_run, row_diff
from pairnorm_exp.kernels.randomness import seeded
from pairnorm_exp.study.store.assessment import read_assessment
from pairnorm_exp.train.build import build_model


def run_diagnosed(run, overrides):
    """Returns the rows of results.csv, history.csv and layers.csv of a run with diagnose=true."""
    trials = run(*SMALL, "diagnose=true", *overrides.split(), quiet=True)
    folder = Path(trials.attrs["folder"])
    return trials, pd.read_csv(folder / "history.csv"), pd.read_csv(folder / "layers.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        "model=gcn",
        "model=gat norm=batchnorm",
        "model=sgc",
        "model=sgc norm=dgn",
        "model=appnp",
        "model=gcnii",
        "model=mlp",
        "model.conv._target_=torch_geometric.nn.SAGEConv",
        "model._target_=torch_geometric.nn.GIN +model.hidden_channels=8 +model.dropout=0.5",
        "model._target_=plug_ins.Bare norm._target_=plug_ins.ByDegree",
        "model._target_=plug_ins.Wrapped",
    ],
)
def test_a_diagnosis_has_every_epoch_and_layer_and_changes_no_result(run, model):
    overrides = f"{model} depth=3 train.epochs=40 train.patience=4 select_by=val_loss train.lr=0.05 store=null"
    trials, history, layers = run_diagnosed(run, overrides)
    pd.testing.assert_frame_equal(trials, run(*SMALL, *overrides.split()), check_exact=True)
    [trial] = trials.itertuples()
    assert list(history.epoch) == list(range(1, min(40, trial.best_epoch + 4) + 1))
    best = history.loc[history.val_loss.idxmin()]
    assert (best.epoch, best.val_acc) == (trial.best_epoch, pytest.approx(trial.val_acc))
    assert best.val_loss == pytest.approx(trial.val_loss, rel=1e-4)
    every_layer_twice = [[epoch, layer] for epoch in (0, trial.best_epoch) for layer in (1, 2, 3)]
    assert layers[["epoch", "layer"]].values.tolist() == every_layer_twice
    assert (layers[["row_diff", "dirichlet_energy", "effective_rank"]] > 0).all(axis=None)
    has_hidden_weights = model != "model=sgc"
    assert list(layers.grad_norm > 0) == [has_hidden_weights, has_hidden_weights, True] * 2


def test_layers_that_share_their_weights_have_gradients_of_their_own(run):
    _, _, layers = run_diagnosed(run, "model=g2 depth=4 train.epochs=2")
    assert layers[layers.stage == "start"].grad_norm.nunique() == 4


@pytest.mark.slow
def test_the_layers_are_autograds_on_the_first_and_on_the_saved_weights(run):
    overrides = "model=gcn depth=3 model.residual=1"
    trials, _, layers = run_diagnosed(run, f"{overrides} save=true")
    problem, [trial] = planned(*overrides.split())
    with seeded(0):
        model = build_model(trial, 130, 5).eval()
        graph = problem.graph
    for stage in ("start", "best"):
        first = model.norms[0](model.layers[0](graph.x, graph)).relu()
        second = model.norms[1](model.layers[1](first, graph)).relu() + first
        logits = model.head(second, graph)
        model.zero_grad()
        F.cross_entropy(logits[graph.train], graph.y[graph.train]).backward()
        expected = []
        for layer, output in zip([*model.layers, model.head], [first, second, logits], strict=True):
            gradient = torch.cat([parameter.grad.flatten() for parameter in layer.parameters()])
            expected.append([gradient.norm(), row_diff(output), effective_rank(output)])
        found = layers[layers.stage == stage][["grad_norm", "row_diff", "effective_rank"]]
        np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-3)
        model.load_state_dict(load_run(trials.attrs["folder"]).model.state_dict())


@pytest.mark.slow
def test_the_store_keeps_a_diagnosis_beside_the_measures(run):
    def computes(*more):
        trials = run(*SMALL, "model=gcn", "depth=2", "hydra.run.dir=here", *more, quiet=True)
        assert Path("here/layers.csv").exists() == ("diagnose=true" in more)
        return "1 to compute" in trials.attrs["log"]

    assert [computes(), computes("diagnose=true"), computes("measure=true")] == [True] * 3
    assert not computes("diagnose=true", "measure=true")
    assert len(load_run("here").history) == 15
    assert not computes()
    Path("here/history.csv").write_text("a plug-in's own")
    assert not computes()
    assert Path("here/history.csv").exists()


@pytest.mark.parametrize(
    ("model", "cause"), [("model=gmnn", "procedure"), ("model._target_=plug_ins.OnlyOnce", "second")]
)
def test_a_trial_stands_where_its_diagnosis_cannot_be_made(run, model, cause):
    trials, _, layers = run_diagnosed(run, f"{model} depth=2")
    assert set(trials.status) == {"ok"}
    assert cause in trials.attrs["log"]
    assert "best" not in set(layers.stage)


@pytest.mark.slow
def test_a_notebook_gets_the_figures_and_the_module(run):
    data = small_data()
    data.x[~data.train_mask & (torch.arange(250) % 3 == 0)] = torch.nan
    overrides = (
        "model=gcn norm=graphnormv2 depth=[2,4] dataset.feature_norm=row_sum impute=mean diagnose=true save=true"
    )
    saved = load_run(run(*overrides.split(), data=data).attrs["folder"])
    right = saved.model(data.x, edge_index=data.edge_index).argmax(1) == data.y
    assert right[data.test_mask].double().mean() == pytest.approx(saved.summary.test_acc[0])
    [figure] = [figure for name, figure in saved.figures.items() if "gradients" in name]
    expected = saved.layers.query("depth == 4 and stage == 'best'").grad_norm
    assert list(figure.axes[3].lines[1].get_ydata()) == list(expected)
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(PairNormError, match=r"model\(x, edge_index\)"):
        saved.model(data.x)


@pytest.mark.slow
def test_an_ensemble_gives_its_members(run):
    data = small_data()
    trials = run("method=label_propagation,trees,sgc", "depth=2", "ensemble=true", "save=true", data=data)
    members = load_run(Path(__file__).parents[1] / "fixtures" / "model1").model
    assert isinstance(members, torch.nn.ModuleList)
    assert len(members) == 4
    chosen = load_run(trials.attrs["folder"]).model
    chosen_members = chosen if isinstance(chosen, torch.nn.ModuleList) else [chosen]
    for member in chosen_members:
        is_correct = member(data.x, data.edge_index).argmax(1) == data.y
        accuracy = is_correct[data.test_mask].double().mean()
        assert np.isclose(trials.test_acc, accuracy).any()


@pytest.mark.slow
def test_an_ensemble_is_called_like_its_members_and_names_each_of_them(run, monkeypatch):
    def favour_the_ensemble(candidate):
        return 1 if candidate.model.iloc[0] == "ensemble" else 0

    monkeypatch.setattr("pairnorm_exp.study.select.cells.validation_mean", favour_the_ensemble)
    monkeypatch.setattr("pairnorm_exp.train.mixture._NEGLIGIBLE", 0)
    data = small_data()
    sweep = ["model=gcn", "impute=zero,mean", "train.lr=0.01,0.02", "depth=2"]
    trials = run(*sweep, "ensemble=true", "predict=true", "select_by=val_roc_auc", "report.columns=depth", data=data)
    folder = Path(trials.attrs["folder"])
    model = load_run(folder).model
    weights = read_assessment(folder).weights
    assert len(weights) == len(model) > 1
    assert sum(weights.values()) == pytest.approx(float(model.weights.sum()))
    predicted = pd.read_csv(folder / "predictions.csv").predicted
    assert model(data.x, data.edge_index).argmax(1).tolist() == predicted.tolist()
    table = (folder / "table.md").read_text()
    assert "| 2 | mixed |" in table
    assert "| Ensemble |" in table
    with pytest.raises(PairNormError, match=r"model\(x, edge_index\)"):
        model(data)
