"""Checks a regression from its scores to its saved model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from payments import FILES, KEYS, REGRESSION, TEXT, payments, save, transfers
from sklearn import metrics
from support import ROOT

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.tabular.trust.interval import bounds_of, fit_interval
from pairnorm_exp.train.mixture import combine

TASK = [*FILES, KEYS, TEXT, REGRESSION]


def test_the_scores_are_scikit_learns_of_the_predictions(run):
    table = save(payments())
    own = "dataset.metrics=[r2,mae,rmse,payments.median_error]"
    trial = run(*TASK, "depth=1", own, "predict=true", "hydra.run.dir=run").iloc[0]
    predictions = pd.read_csv("run/predictions.csv")
    assert list(predictions) == [
        "id",
        "predicted",
        "low",
        "high",
        "features_missing",
        "split",
        "evidence",
        "known_labels",
    ]
    assert (predictions.low < predictions.predicted).all() and (predictions.predicted < predictions.high).all()
    labels, predicted = table.label[predictions.split == "test"], predictions.predicted[predictions.split == "test"]
    assert trial.select_by == "val_r2" and "test_acc" not in trial
    assert trial.test_r2 == pytest.approx(metrics.r2_score(labels, predicted), abs=1e-4)
    assert trial.test_mae == pytest.approx(metrics.mean_absolute_error(labels, predicted), rel=1e-4)
    assert trial.test_rmse == pytest.approx(metrics.root_mean_squared_error(labels, predicted), rel=1e-4)
    assert trial.test_median_error == pytest.approx(np.quantile(abs(labels - predicted), 0.5, method="lower"), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["model=sgc", "model=gcn", "method=relation_trees"])
def test_the_labels_unit_changes_no_r2(run, method):
    table = save(payments())
    in_euros = run(*TASK, method, "depth=2").test_r2[0]
    save(table.assign(label=(table.label - 1000) / 1024))
    assert run(*TASK, method, "depth=2").test_r2[0] == pytest.approx(in_euros, abs=2e-3)


def test_the_interval_covers_nine_in_ten_where_errors_are_skewed_and_grow():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 10, 60_000)
    has_features = rng.random(60_000) < 0.5
    labels = predicted + predicted * np.where(has_features, 1, 3) * (rng.exponential(size=60_000) - 1)
    logits, y, flags = map(torch.tensor, (predicted[:, None], labels, has_features))
    low, high = bounds_of(fit_interval(logits[:10_000], y[:10_000], flags[:10_000]), logits, flags)
    is_covered = (low <= labels) & (labels <= high)
    for rows in (has_features, ~has_features):
        assert 0.88 < is_covered[rows].mean() < 0.92
    for rows in (predicted < 4, predicted > 7):  # the margins are only interpolated along the predictions
        assert 0.85 < is_covered[rows].mean() < 0.95


@pytest.mark.slow
@pytest.mark.parametrize("method", ["method=relation_trees", "method=trees,relation_mlp ensemble=true"])
def test_over_several_splits_the_interval_covers_nine_in_ten(run, real_data, method):
    folder = real_data / "tables" / "counties"
    labels = pd.read_csv(folder / "nodes.csv.gz").label
    tables = ["dataset=files", f"dataset.nodes={folder}/nodes.csv.gz", f"dataset.edges={folder}/edges.csv.gz"]
    coverages = []
    for seed in range(8):
        split = ["dataset.split=random", f"dataset.split_seed={seed}", "train.epochs=300"]
        run(*tables, REGRESSION, *method.split(), *split, "predict=true", f"hydra.run.dir=run{seed}")
        predictions = pd.read_csv(f"run{seed}/predictions.csv")
        coverages.append(labels.between(predictions.low, predictions.high)[predictions.split == "test"].mean())
    assert 0.88 <= np.mean(coverages) <= 0.92


def test_an_ensemble_of_numbers_weights_its_members_by_their_errors():
    labels = torch.randn(5000)
    members = torch.stack([labels + spread * torch.randn(5000) for spread in (1, 2)] + [labels + 100])[..., None]
    mixture, held_out = combine(members, labels, "val_r2")
    assert mixture.weights.tolist() == pytest.approx([0.8, 0.2, 0], abs=0.02)
    assert (held_out[:, 0] - labels).square().mean() > (mixture.mix(members)[:, 0] - labels).square().mean()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method=gmnn", "model=gmnn predicts only classes"),
        ("select_by=val_acc", "select_by=val_acc is not one of val_r2"),
        ("dataset.metrics=[acc]", "dataset.metrics has acc, which is for classes"),
        ("train.label_smoothing=0.1", "train.label_smoothing needs classes"),
        ("dataset.split=per_class", "dataset.split=per_class needs classes"),
        ("missing_pattern=by_class", "missing_pattern=by_class needs classes"),
        ("dataset.split=time", "dataset.time_column"),
    ],
)
def test_what_a_regression_cannot_have_is_refused_by_name(run, override, message):
    save(payments())
    with pytest.raises(PairNormError, match=message):
        run(*TASK, override)


@pytest.mark.slow
def test_an_ensemble_leaves_out_a_member_that_cannot_do_the_task(run):
    save(payments())
    trials = run(*TASK, "method=gmnn,trees,label_propagation", "ensemble=true", quiet=True)
    assert set(trials.method) == {"trees", "label_propagation", "ensemble"}
    assert "Note: left out of the ensemble: gmnn (predicts only classes" in trials.attrs["log"]


@pytest.mark.slow
def test_auto_has_the_relation_methods_only_for_tables_that_need_them():
    def methods(*overrides):
        return [job.names["method"] for job in compose_jobs(["experiment=auto", *FILES, *overrides])]

    assert len(methods("dataset.edges=edges.csv")) == 7
    for key in (KEYS, TEXT, REGRESSION, "dataset.directed=true", "dataset.edges=[a.csv,b.csv]"):
        assert {"relation_trees", "relation_mlp"} < set(methods(key))
    assert methods(KEYS, "method=trees,sgc") == ["trees", "sgc"]


@pytest.mark.slow
def test_a_depth_sweep_has_all_its_tables_and_figures(run):
    save(payments())
    sweep = ["model=sgc,gcn,gat", "norm=none,pairnorm", "depth=[1,3]", "seed=[0,1]", "select_by=val_mae"]
    trials = run(*TASK, *sweep, "measure=true", "diagnose=true", "report.figures=true", "hydra.run.dir=run")
    assert (trials.status == "ok").all()
    assert "R²" in Path("run/table.md").read_text("utf-8")
    assert list(load_run("run").history)[-3:] == ["train_loss", "val_loss", "val_r2"]
    assert {"val_r2", "test_r2", "test_std", "test_mae"} < set(load_run("run").summary)


def test_the_saved_module_gives_numbers_in_the_labels_unit(run):
    table = save(payments()[["id", "label", "size"]])
    edges = transfers(table)
    edges.to_csv("edges.csv", index=False)
    run(*FILES, "dataset.edges=edges.csv", REGRESSION, "model=gcn", "depth=2", "predict=true", "hydra.run.dir=run")
    edge_index = torch.tensor(np.array([pd.Index(table.id).get_indexer(edges[end]) for end in ("source", "target")]))
    numbers = load_run("run").model(torch.tensor(table[["size"]].to_numpy()), edge_index)
    expected = pd.read_csv("run/predictions.csv").query("evidence == 'both'")  # the others have models of their own
    assert len(expected) > 200
    assert np.allclose(numbers.detach()[expected.index, 0], expected.predicted, rtol=1e-5)


def test_a_model_of_format_3_predicts_as_it_did():
    folder = ROOT / "tests" / "fixtures" / "model3"
    predictions = load_run(folder).predict(folder / "payments.csv")
    expected = pd.read_csv(folder / "predictions.csv")
    pd.testing.assert_frame_equal(predictions[expected.columns], expected, check_dtype=False, rtol=1e-3)
    with pytest.raises(PairNormError, match="reads relations, text or times"):
        _ = load_run(folder).model


def test_a_model_of_format_5_keeps_its_offsets_its_tokenizer_its_zone_and_its_edge_times():
    folder = ROOT / "tests" / "fixtures" / "model5"
    predictions = load_run(folder).predict(folder / "nodes.csv", folder / "edges.csv").astype({"id": int})
    expected = pd.read_csv(folder / "predictions.csv")
    pd.testing.assert_frame_equal(predictions[expected.columns], expected, check_dtype=False, rtol=0, atol=1e-3)
