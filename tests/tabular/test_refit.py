"""Checks refit=true, which trains the chosen model again on all labels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from customers import CLASSES, customers, referrals, write_tables
from support import fast_path, fitted_on, planned

from pairnorm_exp import load_run

PROBABILITIES = [f"p_{name}" for name in CLASSES]


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [
        "method=sgc_pairnorm depth=2",
        "method=trees train.lr=0.3",
        pytest.param("method=gcn depth=2 dataset.inductive=true", marks=pytest.mark.slow),
        pytest.param("method=gmnn depth=2", marks=pytest.mark.slow),
        pytest.param("experiment=auto", marks=pytest.mark.slow),
    ],
)
def test_the_saved_model_has_learned_every_label_and_the_scores_are_from_before(run, method):
    rows, labels = customers(400)
    edges = referrals(labels)
    overrides = [*write_tables(rows, labels.where(np.arange(400) < 380), edges), *method.split(), "train.epochs=60"]
    before = run(*overrides, "predict=true", "hydra.run.dir=before")
    trials = run(*overrides, "predict=true", "refit=true")
    pd.testing.assert_frame_equal(trials, before)
    assessment, earlier = (json.loads(Path(name, "assessment.json").read_text()) for name in ("run", "before"))
    assert assessment["score"] == earlier["score"]
    assert "before the refit" in Path("run/report.html").read_text()
    assert "refit" not in Path("before/table.md").read_text()

    table = pd.read_csv("run/predictions.csv")
    assert table.split.value_counts().to_dict() == {"train": 380, "unlabelled": 20}
    assert not np.allclose(table[PROBABILITIES], pd.read_csv("before/predictions.csv")[PROBABILITIES], atol=1e-3)
    assert (table.predicted == labels.to_numpy()).mean() > 0.6
    assert np.allclose(load_run("run").predict(rows, edges)[PROBABILITIES], table[PROBABILITIES], atol=2e-4)
    if len(trials) == 1 and "gmnn" not in method:
        [member] = json.loads(Path("run/model/model.json").read_text())["members"]
        assert member["train"]["epochs"] == trials.best_epoch[0]


@pytest.mark.slow
def test_a_test_label_reaches_the_refitted_model_and_no_other(run):
    rows, labels = customers(300)
    edges = referrals(labels)
    rows["split"] = np.resize(["train", "val", "test"], 300)
    swapped = labels.mask(rows.split == "test", "premium")
    tables = {}
    for name, own_labels in (("true", labels), ("swapped", swapped)):
        for refit in ("false", "true"):
            run(*write_tables(rows, own_labels, edges), "model=mlp", "depth=2", "predict=true", f"refit={refit}")
            tables[name, refit] = pd.read_csv("run/predictions.csv").p_premium
    assert tables["true", "false"].equals(tables["swapped", "false"])
    assert tables["swapped", "true"].mean() > tables["true", "true"].mean() + 0.02


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sgc_pairnorm", "gcn_pairnorm_si", "label_gnn", "relation_mlp", "trees"])
def test_a_refit_keeps_its_last_epoch_on_every_path(method):
    problem, [trial] = planned(f"method={method}", "depth=2", "train.epochs=20", "train.patience=null")
    graph = problem.graph
    wrong_labels = graph.y.index_copy(0, graph.val, (graph.y[graph.val] + 1) % 5)  # so that validation gets worse
    graph = replace(graph, y=wrong_labels)
    assert fitted_on(None, graph, [trial])[trial].best_epoch < 20
    graph = replace(graph, is_refit=True)
    plain = fitted_on(None, graph, [trial])[trial]
    assert plain.best_epoch == 20
    path = fast_path(graph, [trial])
    if path:
        assert torch.allclose(fitted_on(path, graph, [trial])[trial].predict(), plain.predict(), atol=1e-3)
