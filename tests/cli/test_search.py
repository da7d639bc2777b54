"""Checks searches with Optuna."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, SMALL, entries

from pairnorm_exp import PairNormError
from pairnorm_exp.cli import search
from pairnorm_exp.report import write_report

SEARCH = [*SMALL, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "depth=[1,2]", "hydra.run.dir=run"]
LR = "train.lr=tag(log,interval(0.0001,0.1))"
STORAGE = "hydra.sweeper.storage=sqlite:///study.db"


@pytest.mark.slow
@pytest.mark.parametrize(("select_by", "best"), [("val_acc", "max"), ("val_loss", "min")])
def test_optuna_optimizes_what_the_table_chooses_and_shows(run, select_by, best):
    trials = run(*SEARCH, LR, "norm.scale=interval(1,9)", "norm=choice(pairnorm,pairnorm_si)", f"select_by={select_by}")
    found = yaml.safe_load(Path("run/optimization_results.yaml").read_text())
    [row] = pd.read_csv("run/summary.csv").iloc
    assert len(trials) == 8
    assert found["best_value"] == pytest.approx(trials[select_by].agg(best)) == row[select_by]
    assert list(found["best_params"].values()) == [pytest.approx(row["train.lr"]), pytest.approx(row.scale), row.norm]
    assert all(f"={value}" in Path("run/report.html").read_text() for value in found["best_params"].values())


@pytest.mark.slow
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


@pytest.mark.slow
def test_two_searches_join_into_a_row_each(run):
    run(*SEARCH, LR, "hydra.run.dir=a")
    run(*SEARCH, "model=gcn", "model.hidden=int(interval(4,16))", "hydra.run.dir=b")
    text = write_report([Path("a"), Path("b")], Path("out")).text
    table = pd.read_csv("out/summary.csv")
    assert table.model.tolist() == ["sgc", "gcn"]
    assert f"model.hidden={table['model.hidden'][1]:g}" in text
    assert table.val_acc.tolist() == [pd.read_csv(f"{name}/summary.csv").val_acc.item() for name in "ab"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "names"), [("method", ["sgc", "gcn"]), ("method", ["sgc", "sgc_fp"]), ("impute", ["zero", "mean"])]
)
def test_joined_searches_keep_the_names_of_their_methods(run, key, names):
    common = [*SEARCH, "hydra.sweeper.n_trials=2", "missing_rate=0.5"]
    run(*common, f"{key}={names[0]}", LR, "hydra.run.dir=a")
    run(*common, f"{key}={names[1]}", "train.lr=interval(0.2,0.3)", "hydra.run.dir=b")
    text = write_report([Path("a"), Path("b")], Path("out")).text
    assert pd.read_csv("out/summary.csv")[key].tolist() == names
    assert f"{names[1]}: train.lr=" in text
    assert "budgets" not in text


@pytest.mark.slow
def test_joined_searches_say_that_their_budgets_differ(run):
    run(*SEARCH, LR, "hydra.sweeper.n_trials=2", "depth=2", "hydra.run.dir=a")
    run(*SEARCH, LR, "hydra.sweeper.n_trials=3", "depth=2", "model=mlp", "hydra.run.dir=b")
    text = " ".join(write_report([Path("a"), Path("b")], Path("out")).text.split())
    assert "different budgets: 2 candidates for sgc + pairnorm; 3 candidates for mlp." in text


@pytest.fixture
def two_datasets():
    """Returns the arguments of a search on two datasets that are selected by different scores."""
    synthetic = yaml.safe_load((ROOT / "conf/dataset/synthetic.yaml").read_text())
    Path("mine/dataset").mkdir(parents=True)
    for name, classes, select_by in (("three", 3, "val_acc"), ("four", 4, "val_loss")):
        config = {"dataset": synthetic | {"num_classes": classes}, "select_by": select_by}
        Path(f"mine/dataset/{name}.yaml").write_text(f"# @package _global_\n{yaml.safe_dump(config)}")
    return [*SEARCH, LR, "hydra.sweeper.n_trials=2", "--config-dir=mine", "dataset=three,four"]


@pytest.mark.slow
def test_each_dataset_gets_the_search_that_it_would_get_alone(run, two_datasets):
    log = run(*two_datasets, quiet=True).attrs["log"]
    table = pd.read_csv("run/summary.csv").set_index("dataset")
    searches = yaml.safe_load(Path("run/optimization_results.yaml").read_text())["searches"]
    assert table.index.tolist() == ["three", "four"]
    assert [entry["select_by"] for entry in searches] == ["val_acc", "val_loss"]
    assert json.loads(Path("run/run.json").read_text())["searched"] == ["train.lr"]
    assert "on each of 2 datasets" in log
    for name, entry in zip(table.index, searches, strict=True):
        assert entry["overrides"] == [f"dataset={name}"]
        assert entry["best_value"] == pytest.approx(table.loc[name, entry["select_by"]])
        assert f"dataset={name} 2/2 train.lr=" in log
    run(*two_datasets, "dataset=four", "hydra.run.dir=alone")
    alone = yaml.safe_load(Path("alone/optimization_results.yaml").read_text())
    assert alone["best_params"] == searches[1]["best_params"]


@pytest.mark.slow
def test_a_dataset_whose_jobs_all_fail_does_not_stop_the_others(run):
    Path("failing.py").write_text(
        "import torch\n"
        "class Norm(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        return x * torch.nan if len(x) == 260 else x\n"
    )
    trials = run(*SEARCH, LR, "hydra.sweeper.n_trials=1", "norm=failing.Norm", "dataset.num_nodes=250,260,270")
    assert trials.groupby("dataset.num_nodes").status.first().tolist() == ["ok", "failed", "ok"]
    searches = yaml.safe_load(Path("run/optimization_results.yaml").read_text())["searches"]
    assert [entry["overrides"] for entry in searches] == [["dataset.num_nodes=250"], ["dataset.num_nodes=270"]]


@pytest.mark.slow
@pytest.mark.skipif(
    version("optuna").startswith("2.") and not version("sqlalchemy").startswith("1."),
    reason="the installed packages are outside the bounds of the optuna extra",
)
def test_a_storage_keeps_a_study_for_each_dataset_and_continues_it(run, two_datasets):
    import optuna

    for _ in range(2):
        run(*two_datasets, STORAGE, "hydra.sweeper.study_name=mine")
    studies = optuna.get_all_study_summaries("sqlite:///study.db")
    sizes = {study.study_name: study.n_trials for study in studies}
    assert sizes == {"mine dataset=three": 4, "mine dataset=four": 4}


@pytest.mark.slow
def test_a_storage_that_the_installed_packages_cannot_open_is_refused(run, monkeypatch):
    monkeypatch.setattr(search, "version", {"optuna": "2.10.1", "sqlalchemy": "2.0.1"}.get)
    with pytest.raises(PairNormError, match="pip install 'sqlalchemy<2'"):
        run(*SEARCH, LR, STORAGE)
    assert not os.listdir()


def test_an_error_without_a_message_is_named(run):
    Path("silent.py").write_text("def configure(cfg, trial):\n    raise AssertionError\n")
    with pytest.raises(PairNormError, match="The search stopped: AssertionError"):
        run(*SEARCH, LR, "hydra.sweeper.custom_search_space=silent.configure")


@pytest.mark.slow
def test_a_proposed_job_that_cannot_run_is_refused_and_the_search_goes_on(run, capsys):
    space = ["model=gat", "model.hidden=choice(12,8)", "model.heads=choice(1,3)", "hydra/sweeper/sampler=grid"]
    trials = run(*SEARCH, *space, "depth=2")
    assert sorted(zip(trials["model.hidden"], trials["model.heads"], strict=True)) == [(8, 1), (12, 1), (12, 3)]
    assert "model.hidden=8 model.heads=3: failed" in capsys.readouterr().err
    assert json.loads(Path("run/run.json").read_text())["searched"] == ["model.hidden", "model.heads"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("", "nothing to search"),
        ("seed=choice(0,1)", "cannot choose seed"),
        ("dataset.split_seed=range(5)", "cannot have several splits"),
        ("experiment=demo", "cannot choose missing_rate"),
        ("dataset.num_nodes=250,300", "nothing to search"),
        (f"{LR} dataset.num_nodes=int(interval(250,300))", "List its values"),
        (f"{LR} dataset.num_nodes=250,300 save=true", "needs one task"),
        (f"{LR} dataset.num_nodes=250,-1", "dataset.num_nodes=-1"),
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
