"""Checks searches with Optuna."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import SMALL, entries

from pairnorm_exp import PairNormError
from pairnorm_exp.report import write_report

SEARCH = [*SMALL, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "depth=[1,2]", "hydra.run.dir=run"]
LR = "train.lr=tag(log,interval(0.0001,0.1))"


@pytest.mark.parametrize(("select_by", "best"), [("val_acc", "max"), ("val_loss", "min")])
def test_optuna_optimizes_what_the_table_chooses_and_shows(run, select_by, best):
    trials = run(*SEARCH, LR, "norm.scale=interval(1,9)", "norm=choice(pairnorm,pairnorm_si)", f"select_by={select_by}")
    found = yaml.safe_load(Path("run/optimization_results.yaml").read_text())
    [row] = pd.read_csv("run/summary.csv").iloc
    assert len(trials) == 8
    assert found["best_value"] == pytest.approx(trials[select_by].agg(best)) == row[select_by]
    assert list(found["best_params"].values()) == [pytest.approx(row["train.lr"]), pytest.approx(row.scale), row.norm]
    assert all(f"={value}" in Path("run/report.html").read_text() for value in found["best_params"].values())


def test_a_search_resumes_from_the_store(run):
    shorter = run(*SEARCH, LR, "hydra.sweeper.n_trials=2")
    written = {path: path.stat().st_mtime_ns for path in entries()}
    longer = run(*SEARCH, LR)
    assert longer[:4].equals(shorter)
    for path, modified in written.items():
        assert path.stat().st_mtime_ns == modified
    assert len(entries()) == 8


@pytest.mark.slow
def test_a_search_is_the_same_under_joblib(run):
    assert run(*SEARCH, LR, "store=null", "hydra/launcher=joblib").equals(run(*SEARCH, LR))


def test_two_searches_join_into_a_row_each(run):
    run(*SEARCH, LR, "hydra.run.dir=a")
    run(*SEARCH, "model=gcn", "model.hidden=int(interval(4,16))", "hydra.run.dir=b")
    text = write_report([Path("a"), Path("b")], Path("out")).text
    table = pd.read_csv("out/summary.csv")
    assert table.model.tolist() == ["sgc", "gcn"]
    assert f"model.hidden={table['model.hidden'][1]:g}" in text
    assert table.val_acc.tolist() == [pd.read_csv(f"{name}/summary.csv").val_acc.item() for name in "ab"]


def test_a_proposed_job_that_cannot_run_is_refused_and_the_search_goes_on(run, capsys):
    space = ["model=gat", "model.hidden=choice(12,8)", "model.heads=choice(1,3)", "hydra/sweeper/sampler=grid"]
    trials = run(*SEARCH, *space, "depth=2")
    assert sorted(zip(trials["model.hidden"], trials["model.heads"], strict=True)) == [(8, 1), (12, 1), (12, 3)]
    assert "model.hidden=8 model.heads=3: failed" in capsys.readouterr().err
    assert json.loads(Path("run/run.json").read_text())["searched"] == ["model.hidden", "model.heads"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("", "nothing to search"),
        ("seed=choice(0,1)", "cannot choose seed"),
        ("dataset.split_seed=range(5)", "cannot choose dataset.split_seed"),
        ("experiment=demo", "cannot choose missing_rate"),
        ("threads=1,2", "changes no result"),
        ("model.dropout=interval(0,1.5)", "model.dropout=1.4.* below 1"),
        ("model=gcn model.hidden=interval(8,64)", r"int\(interval"),
        ("norm=choice(none,pairnrom)", "pairnrom is not an option"),
        (f"{LR} hydra.sweeper.direction=minimize", "has to maximize val_acc"),
        (f"{LR} hydra.sweeper.n_trials=0", "n_trials=0"),
    ],
)
def test_a_bad_search_is_refused_before_anything_is_written(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*SEARCH, *overrides.split())
    assert not os.listdir()
