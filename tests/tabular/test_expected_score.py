"""Checks the score that a run tells its user to expect, and what it says about time."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from customers import customers, referrals, write_tables
from payments import FILES, TIME, payments, save
from sklearn.metrics import roc_auc_score

from pairnorm_exp import NodeClassifier, load_run

TREES = ["method=relation_trees", "train.epochs=30", "train.lr=0.2", "threads=1"]
BY_CARD = [*FILES, "dataset.link_by=[card]", *TREES, "hydra.run.dir=run"]


def dated_payments(rows=1000):
    table = payments(rows, classes=True)[["id", "label", "card", "size"]]
    return table.assign(day=pd.date_range("2024-01-01", periods=rows))


def assessment():
    return json.loads(Path("run/assessment.json").read_text())


def test_it_is_the_score_of_the_test_rows_as_new_rows_and_is_shown_period_by_period(run, capsys):
    table = save(dated_payments())
    run(*BY_CARD, TIME, "select_by=val_roc_auc", "save=true", "report.figures=true")
    found = assessment()
    past = table.assign(label=table.label[:800], id=table.id.mask(table.index >= 800, "new" + table.id))
    capsys.readouterr()
    as_new = load_run("run").predict(past, alone=True)[800:]
    assert "The newest known label is from 2026-03-10, so it is 200 days older" in capsys.readouterr().err

    expected = found["expected"]
    assert expected["score"] == pytest.approx(roc_auc_score(table.label[800:] == "low", as_new.p_low), abs=1e-3)
    assert expected["interval"][0] < expected["score"] < expected["interval"][1]
    assert expected["score"] != found["score"]
    assert [period["nodes"] for period in found["periods"]] == [40] * 5
    last = found["periods"][-1]
    rarer = found["classes"][found["positive"]]
    assert last["predicted"] == pytest.approx(as_new[f"p_{rarer}"][-40:].mean(), abs=1e-4)
    assert last["observed"] == (table.label[-40:] == rarer).mean()
    report = Path("run/report.html").read_text()
    assert f"to expect on new nodes: {expected['score']:.3f}" in report and "2026-08-18 to 2026-09-26" in report
    assert "have moved" not in report


@pytest.mark.slow
def test_for_random_labels_the_interval_holds_chance_though_validation_is_above_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 5))).assign(card=rng.integers(60, size=600))
    overrides = ["method=trees,label_propagation", "depth=[1,2,4]", "train.epochs=20", "threads=1"]
    fits = [NodeClassifier(link_by=["card"], overrides=overrides).fit(X, rng.integers(2, size=600)) for _ in range(3)]
    assert all(low <= 0.5 <= high for low, high in (fitted.expected_interval_ for fitted in fits))
    assert np.mean([fitted.leaderboard_.val_roc_auc.max() - fitted.expected_score_ for fitted in fits]) > 0


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_labels_that_move_between_periods_get_a_warning(run, task):
    table = dated_payments(500)
    drift = np.linspace(-1.5, 1.5, 500) + np.random.default_rng(0).normal(size=500)
    save(table.assign(label=drift if task == "regression" else drift > 0))
    log = run(*BY_CARD, TIME, f"dataset.task={task}", "save=true", quiet=True).attrs["log"]
    assert "The labels have moved between periods" in log + Path("run/table.md").read_text()
    assert any("from 2024-01-01 to 2024-04-09, and" in caution for caution in assessment()["cautions"])


@pytest.mark.parametrize("way", ["fractions", "time", "column"])
def test_a_run_without_test_rows_predicts_and_gives_no_expected_score(run, way):
    table = dated_payments(200)
    overrides = ["dataset.fractions=[0.7,0.3]", *[TIME] * (way == "time")]
    if way == "column":
        table, overrides = (
            table.assign(split=["train"] * 140 + ["val"] * 60),
            ["experiment=auto", "method=trees,relation_trees"],
        )
    save(table)
    run(*BY_CARD, *overrides, "predict=true", "report.figures=true")
    assert pd.read_csv("run/predictions.csv").split.value_counts().to_dict() == {"train": 140, "val": 60}
    assert assessment()["expected"] is None and not assessment()["expectations"]
    text = Path("run/table.md").read_text()
    assert "no test nodes" in text and "to expect" not in text and "nan" not in text


def test_a_sweep_without_test_nodes_writes_its_report(run):
    rows, labels = customers(100)
    sweep = ["norm=none,pairnorm", "depth=[1,2]", "seed=[0,1]", "missing_rate=0,1", "report.baseline=none"]
    trials = run(
        *write_tables(rows, labels, referrals(labels)), *sweep, "dataset.fractions=[0.5,0.5]", "report.figures=true"
    )
    assert trials.test_acc.isna().all() and trials.val_acc.notna().all()
    assert "nan" not in Path("run/table.md").read_text()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("rows", "test_fraction", "validating"), [(100, 0.1, 20), (400, 0, 40)])
def test_an_estimator_without_test_rows_expects_nothing(rows, test_fraction, validating):
    table = dated_payments(rows).set_index("id")
    X = table[["card", "size"]]
    fitted = NodeClassifier(link_by=["card"], test_fraction=test_fraction, overrides=TREES).fit(X, table.label)
    assert fitted.predictions(X).split.value_counts().to_dict() == {"train": rows - validating, "val": validating}
    assert fitted.expected_score_ is None and fitted.expected_scores_.empty


@pytest.mark.parametrize(("unlabelled", "is_suggested"), [(slice(160, None), True), (slice(None, None, 5), False)])
def test_a_dry_run_suggests_the_time_column_if_the_unlabelled_rows_come_last(
    run, monkeypatch, unlabelled, is_suggested
):
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    table = dated_payments(200)
    table.loc[unlabelled, "label"] = None
    save(table)
    assert ("dataset.time_column=day" in run(*BY_CARD, "dry_run=true", quiet=True).attrs["log"]) == is_suggested
