"""A released model predicts as it did, and any model gets a warning if its code has changed."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import ROOT, small_data

from pairnorm_exp import load_run
from pairnorm_exp.plan import numerics

GCN = "pairnorm_exp.nn.GCN"
EVERY_METHOD = ROOT / "tests/fixtures/model1_every_method"


@pytest.fixture
def train(run):
    return lambda: run("model=gcn", "depth=2", "save=true", "hydra.run.dir=run", data=small_data())


@pytest.fixture
def warnings(capsys):
    """Returns a function that uses the saved model in both ways, and returns the warning of each, or None."""

    def use():
        capsys.readouterr()
        load_run("run").predict(data=small_data())
        load_run("run").model  # noqa: B018
        lines = [line for line in capsys.readouterr().err.splitlines() if "may not predict" in line]
        assert len(lines) in (0, 2)
        return lines[0] if lines else None

    return use


def edit(monkeypatch, digest):
    monkeypatch.setitem(numerics.digests(), "nn/norms.py", digest)
    monkeypatch.setattr(numerics, "edited_files", lambda: ["nn/norms.py"])


@pytest.mark.slow
def test_a_local_edit_to_numeric_code_gets_a_warning(train, warnings, monkeypatch):
    train()
    assert warnings() is None
    edit(monkeypatch, "edited")
    assert "numeric code has been edited (nn/norms.py)" in warnings()


@pytest.mark.slow
def test_a_model_from_edited_code_is_at_ease_with_that_very_edit_alone(train, warnings, monkeypatch):
    with monkeypatch.context() as patch:
        edit(patch, "first edit")
        train()
        assert warnings() is None
        edit(patch, "second edit")
        assert "has been edited" in warnings()
    assert "it was trained with edited numeric code" in warnings()


@pytest.mark.slow
def test_a_raised_version_gets_a_warning_unless_it_is_known_to_predict_as_before(train, warnings, monkeypatch):
    train()
    monkeypatch.setitem(numerics.VERSIONS, "pairnorm_exp.nn.GAT", 2)
    assert warnings() is None
    monkeypatch.setitem(numerics.VERSIONS, GCN, 2)
    assert f"{GCN} had version 1, and now has 2" in warnings()
    monkeypatch.setitem(numerics.PREDICT_AS_BEFORE, GCN, 2)
    assert warnings() is None
    train()
    monkeypatch.delitem(numerics.VERSIONS, GCN)
    assert "had version 2, and now has 1" in warnings()


def test_every_kind_of_released_model_gives_its_recorded_logits_without_a_warning(capsys):
    """The fixture is an ensemble of every model, norm and filling that can be saved. Never regenerate it."""
    tables = [ROOT / "tests/fixtures/v1" / f"{name}.csv" for name in ("nodes", "edges")]
    recorded = dict(np.load(EVERY_METHOD / "logits.npz"))
    x = torch.from_numpy(recorded.pop("x"))
    edge_index = torch.from_numpy(recorded.pop("edge_index"))
    members = load_run(EVERY_METHOD).model
    assert len(members) == len(recorded)
    for member, (name, logits) in zip(members, recorded.items(), strict=True):
        assert member(x, edge_index).detach().numpy() == pytest.approx(logits, rel=1e-3, abs=1e-3), name
    expected = pd.read_csv(EVERY_METHOD / "predictions.csv").filter(like="p_")
    assert load_run(EVERY_METHOD).predict(*tables).filter(like="p_").to_numpy() == pytest.approx(
        expected.to_numpy(), abs=1e-4
    )
    assert "may not predict" not in capsys.readouterr().err


def test_a_model_of_format_2_reads_its_declared_columns_and_gives_its_recorded_predictions():
    folder = ROOT / "tests/fixtures/model2"
    nodes = pd.read_csv(folder / "nodes.csv", dtype=str)
    expected = pd.read_csv(folder / "predictions.csv").p_yes.to_numpy()
    is_held_out = nodes.split.isin(["val", "test"])  # those labels were not read when the predictions were recorded
    for table in (nodes.assign(label=nodes.label.mask(is_held_out)), nodes.drop(columns="label")):
        assert load_run(folder).predict(table, folder / "edges.csv").p_yes.to_numpy() == pytest.approx(
            expected, abs=1e-4
        )
