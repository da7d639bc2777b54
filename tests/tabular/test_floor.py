"""Checks that no prediction or bound is negative if no known label is."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from payments import FILES, KEYS, REGRESSION, payments, save
from support import ROOT

from pairnorm_exp import NodeRegressor, load_run
from pairnorm_exp.study.store.replacing import replace_model
from pairnorm_exp.tabular.saved.memory_files import memory_files, read_memory
from pairnorm_exp.tabular.saved.model_files import model_files, read_model

NUMBERS = ["predicted", "low", "high"]


def skewed_payments():
    """Returns payments whose labels are 0 for all small sizes, where a straight line is far below 0."""
    table = payments()[["id", "card", "shop", "size"]].dropna()
    return table.assign(label=100 * table["size"].clip(lower=0), split=np.resize(["train", "val", "test"], len(table)))


@pytest.mark.parametrize(("negative_part", "is_floored"), [("test", True), ("val", False), ("train", False)])
def test_a_run_and_its_saved_model_stay_at_zero_unless_a_known_label_is_below(run, negative_part, is_floored):
    table = skewed_payments()
    table.loc[table.index[table.split == negative_part][0], "label"] = -1
    save(table)
    line = ["model=mlp", "depth=1", "norm=none", "train.lr=0.2"]
    run(*FILES, KEYS, REGRESSION, *line, "predict=true", "hydra.run.dir=run")
    written = pd.read_csv("run/predictions.csv")[NUMBERS]
    assert np.allclose(load_run("run").predict(table, quiet=True)[NUMBERS], written, atol=1e-3)
    assert (written.predicted.min() == written.low.min() == 0) == is_floored
    assert (written.predicted.min() < 0) != is_floored
    assert (written.low <= written.predicted).all() and (written.predicted <= written.high).all()


@pytest.mark.slow
def test_the_saved_model_as_a_module_stays_at_zero(run):
    save(skewed_payments()[["id", "size", "label"]])
    Path("edges.csv").write_text("source,target\n" + ",".join(map(str, skewed_payments().id[:2])))
    line = ["model=mlp", "depth=1", "train.lr=0.2", "dataset.edges=edges.csv"]
    run(*FILES, REGRESSION, *line, "save=true", "hydra.run.dir=run")
    low, high = load_run("run").model(torch.tensor([[-50.0], [50.0]]), torch.tensor([[0], [1]])).flatten()
    assert low == 0 < high


@pytest.mark.slow
def test_an_estimator_stays_at_zero():
    table = skewed_payments().set_index("id")
    model = NodeRegressor(link_by=["card"], overrides=["method=mlp", "depth=1", "train.lr=0.2", "train.epochs=20"])
    model.fit(table[["card", "size"]], table.label)
    far_out = pd.DataFrame({"card": ["c1"], "size": [-50.0]}, index=["new"])
    assert model.predictions(far_out)[["predicted", "low"]].to_numpy().tolist() == [[0, 0]]


def test_an_older_model_stays_at_zero_too(tmp_path):
    folder = ROOT / "tests/fixtures/model3"
    model = read_model(folder / "model")
    memory = memory_files(read_memory(folder / "model", model), model)
    replace_model(tmp_path, model_files(replace(model, bias=[-1000.0]), source={}), memory)
    expected = pd.read_csv(folder / "predictions.csv")
    found = load_run(tmp_path).predict(folder / "payments.csv", quiet=True)
    assert np.allclose(found.predicted, (expected.predicted - 1000).clip(lower=0), atol=0.5)
    assert found.low.min() == 0
