"""Checks that a user's metric is scored, selected by, stored and reported as a built-in one is."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from support import SMALL, entries

from pairnorm_exp import PairNormError, load_run

SWEEP = [*SMALL, "depth=[1,3]", "train.lr=0.05"]


def selecting_by(name):
    return [f"dataset.metrics=[acc,own_training.{name}]", f"select_by=val_{name}"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sgc", "gcn", "mlp"])
@pytest.mark.parametrize("name", ["hits", "misses"])
def test_a_metric_that_ranks_as_accuracy_does_chooses_as_accuracy_does(run, model, name):
    by_accuracy = run(*SWEEP, f"model={model}", "hydra.run.dir=acc")
    by_own = run(*SWEEP, f"model={model}", *selecting_by(name), "hydra.run.dir=own")
    pd.testing.assert_frame_equal(by_own[["best_epoch", "test_acc"]], by_accuracy[["best_epoch", "test_acc"]])
    expected = 100 * by_own.test_acc if name == "hits" else 1 - by_own.test_acc
    assert list(by_own[f"test_{name}"]) == pytest.approx(list(expected))
    assert set(by_own.select_by) == {f"val_{name}"}
    assert load_run("own").summary.depth.item() == load_run("acc").summary.depth.item()
    assert name in Path("own/table.md").read_text()


@pytest.mark.slow
def test_an_edited_metric_is_computed_again_and_the_report_needs_no_import(run, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    for number, value in enumerate(["0.25", "0.500"]):
        Path("edited_metric.py").write_text(f"def level(logits, labels):\n    return {value}\n")
        monkeypatch.delitem(sys.modules, "edited_metric", raising=False)
        trials = run(*SMALL, "depth=1", "dataset.metrics=[acc,edited_metric.level]", f"hydra.run.dir=run{number}")
        assert trials.test_level.item() == float(value)
    Path("edited_metric.py").unlink()
    monkeypatch.delitem(sys.modules, "edited_metric")
    assert load_run("run0").summary.test_level.item() == 0.25
    from pairnorm_exp import run as rerun

    assert rerun(["--rerun", "run0", "--trust-code", "store=null"]).test_level.item() == 0.25


@pytest.mark.slow
def test_it_serves_an_ensemble_and_a_saved_model_and_may_be_named_like_a_share(run, capsys):
    sweep = [*SMALL, "model=sgc,gcn", "depth=2", *selecting_by("percent_acc"), "ensemble=true", "predict=true"]
    trials = run(*sweep, "hydra.run.dir=run", "report.layout=leaderboard", "report.figures=true")
    assert list(trials.model) == ["sgc", "gcn", "ensemble"] and (trials.test_percent_acc > 1).all()
    assert "Test percent_acc" in Path("run/report.html").read_text()
    run(*sweep)
    assert "0 to compute" in capsys.readouterr().out


def test_a_metric_may_be_undefined_for_a_guess_but_not_for_every_epoch(run, capsys):
    assert run(*SWEEP, *selecting_by("undefined_for_equal_rows")).test_undefined_for_equal_rows.notna().all()
    assert set(run(*SWEEP, *selecting_by("never_defined")).status) == {"failed"}
    assert "own_training.never_defined gave no number" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("select_by=val_hits", r"select_by=val_hits is not one of .*dataset.metrics=\[acc,module.name\]"),
        (
            "dataset.metrics=[kappa]",
            "dataset.metrics=kappa is not one of acc, loss, macro_f1, roc_auc, ap, r2, mae, rmse, or a function",
        ),
        ("dataset.metrics=[own_training.absent]", "dataset.metrics=own_training.absent cannot be imported"),
        ("dataset.metrics=[own_training.acc]", "a column test_acc exists"),
        ("dataset.metrics=[own_training.of_logits_alone]", r"of_logits_alone, which does not take \(logits, labels\)"),
        ("dataset.metrics=[own_training.per_node]", "own_training.per_node returned a Tensor of the shape"),
    ],
)
def test_a_metric_that_could_not_work_is_refused_before_training(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*SWEEP, overrides)
    assert not entries()
