"""Checks pairnorm-runs, the join of a folder of runs, and what --rerun ends with."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, SMALL

import pairnorm_exp
from pairnorm_exp import PairNormError
from pairnorm_exp.cli import report_command, runs_command


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, sweep in {"a": "depth=[1,2] train.lr=0.01", "day/b": "depth=2 train.lr=0.1 model=sgc,gcn"}.items():
        pairnorm_exp.run([*QUICK, *SMALL, *sweep.split(), "store=null", "threads=1", f"hydra.run.dir={folder / name}"])
    return folder


@pytest.fixture
def command(two_runs, monkeypatch, capsys):
    """Returns a function that runs a command on a copy of the two runs in outputs/, and returns what it prints."""
    shutil.copytree(two_runs, "outputs")

    def run_command(*arguments, module=runs_command):
        monkeypatch.setattr(sys, "argv", ["command", *arguments])
        assert module._command() == 0
        return "".join(capsys.readouterr())

    return run_command


def test_the_list_has_each_runs_counts_best_score_and_command(command):
    journal = next(Path("outputs/a/trials").iterdir())
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    Path("outputs/broken").mkdir()
    Path("outputs/broken/run.json").write_text("{")
    _, first, second, warning = command().splitlines()
    assert first.split()[2:6] == ["outputs/a", "1", "0", "1"]
    best = pd.read_csv("outputs/day/b/results.csv").val_acc.max()
    assert second.split()[2:9] == ["outputs/day/b", "2", "0", "0", f"{best:.3f}", "val_acc", "pairnorm"]
    assert "broken/run.json is damaged" in warning


@pytest.mark.parametrize(
    ("words", "folders"),
    [
        ("model=gcn", ["outputs/day/b"]),
        ("dataset=Synthetic depth=1", ["outputs/a"]),
        ("train.lr=[1e-2,0.1] missing_rate=0", ["outputs/a", "outputs/day/b"]),
        ("outputs/day", ["outputs/day/b"]),
        ("model=gcn depth=1", []),
    ],
)
def test_a_filter_keeps_the_runs_that_have_such_a_trial(command, words, folders):
    assert [line.split()[2] for line in command(*words.split()).splitlines()[1:]] == folders


def test_a_misspelt_filter_and_an_absent_folder_are_refused(command):
    with pytest.raises(PairNormError, match=r"No run has the key modle\. Did you mean model"):
        command("modle=gcn")
    with pytest.raises(PairNormError, match="elsewhere is no folder"):
        command("elsewhere")


def test_a_diff_has_only_what_differs(command):
    manifest = json.loads(Path("outputs/a/run.json").read_text())
    manifest["versions"]["torch"] = "2.4.0"
    Path("outputs/a/run.json").write_text(json.dumps(manifest))
    text = " ".join(command("--diff", "outputs/a", "outputs/day/b").split())
    assert "train.lr 0.01 0.1" in text
    assert "depth 1,2 2" in text
    assert "torch 2.4.0 2." in text
    assert f"test_acc {pd.read_csv('outputs/a/summary.csv').test_acc[0]:.4f}" in text
    assert not {"adjacency", "numpy"} & set(text.split())
    assert command("--diff", "outputs/a", "outputs/a").count("are the same") == 3


def test_listing_imports_neither_torch_nor_pandas(two_runs):
    script = f"""import sys
from pairnorm_exp.cli import runs_command
sys.argv = ["pairnorm-runs", {str(two_runs)!r}]
runs_command._command()
assert not {{"torch", "pandas", "hydra"}} & set(sys.modules)"""
    assert len(subprocess.check_output([sys.executable, "-c", script]).splitlines()) == 3


def test_a_folder_of_runs_is_joined_and_takes_select_over(command):
    command("outputs", "report.only.model=sgc", module=report_command)
    assert pd.read_csv("outputs/combined/summary.csv")["train.lr"].tolist() == [0.01, 0.1]
    command("outputs", "report.only.model=sgc", "select_over=[depth,train.lr]", module=report_command)
    [row] = pd.read_csv("outputs/combined/summary.csv").itertuples()
    best = pd.read_csv("outputs/combined/results.csv").query("model == 'sgc'").val_acc.max()
    assert (row.candidates, row.val_acc) == (3, best)
    with pytest.raises(PairNormError, match="defines the task"):
        command("outputs", "select_over=missing_rate", module=report_command)


def test_untrained_networks_are_left_out_of_a_join_and_have_no_best_score(command, run):
    run(*SMALL, "model=gat", "depth=2", "train.epochs=0", "diagnose=true", "hydra.run.dir=outputs/untrained")
    assert "val_acc" not in command("model=gat").splitlines()[-1]
    assert "outputs/untrained is left out" in command("outputs", module=report_command)
    assert set(pd.read_csv("outputs/combined/results.csv").model) == {"sgc", "gcn"}


def test_a_rerun_says_whether_its_trials_scored_as_they_did(run):
    def last_line(*overrides):
        return pairnorm_exp.run(["--rerun", "run", *overrides], quiet=True).attrs["log"].splitlines()[-1]

    run(*SMALL, "depth=[1,2]", "hydra.run.dir=run")
    assert "add store=null" in last_line()
    assert last_line("store=null") == "Every trial that was trained again scored as it did (2 of 2)."
    assert last_line("train.lr=0.1").startswith("Unchecked, as their settings or code are new: 2.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pairnorm_exp.nn.sgc.SGC.__init__", _with_other_start(pairnorm_exp.nn.sgc.SGC.__init__))
        assert "2 trials trained again scored differently. Their test scores differ by up to 0." in last_line(
            "store=null"
        )


def _with_other_start(initialize):
    def initialize_otherwise(model, *args, **kwargs):
        initialize(model, *args, **kwargs)
        model.head.weight.data *= -30

    initialize_otherwise.__wrapped__ = initialize
    return initialize_otherwise
