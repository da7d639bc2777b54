"""Checks the cases in which a table could mislead."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import scipy.stats
import torch
from support import ROOT, SMALL, entries, small_data

from pairnorm_exp import PairNormError
from pairnorm_exp.report import write_report

DRAWN_SPLIT = [*SMALL, "depth=2", "dataset.split=stratified", "dataset.fractions=[0.3,0.3]", "hydra.run.dir=run"]


def report_text(*folders):
    """Writes the report of these run folders to out/, and returns its text as one line with single spaces."""
    report = write_report([Path(folder) for folder in folders], Path("out"))
    return " ".join(report.text.split())


@pytest.mark.slow
def test_a_sweep_over_sections_has_a_row_for_each(run):
    sweep = [*SMALL, "depth=2", "train={lr:0.005,weight_decay:0},{lr:0.05,weight_decay:0.001}", "hydra.run.dir=run"]
    assert run(*sweep)[["train.lr", "train.weight_decay"]].to_numpy().tolist() == [[0.005, 0], [0.05, 0.001]]
    assert "train.lr=0.05 train.weight_decay=0.001" in report_text("run")
    run(*sweep, "select_over=[train]")
    assert pd.read_csv("run/summary.csv")["train.lr"].tolist() == [0.05]


@pytest.mark.slow
def test_values_that_differ_in_the_seventh_digit_have_a_row_each(run):
    run(*SMALL, "depth=2", "train.lr=0.01,0.010000001", "missing_rate=0.1,0.1000001", "hydra.run.dir=run")
    assert Path("run/table.md").read_text().count("(2)") == 4


@pytest.mark.slow
def test_joined_folders_show_everything_that_differs(run):
    run(*SMALL, "depth=2", "hydra.run.dir=a")
    run(*SMALL, "depth=2", "train.lr=0.1", "model.dropout=0", "train.weight_decay=0", "hydra.run.dir=b")
    assert "train.lr=0.1 train.weight_decay=0 dropout=0" in report_text("a", "b")


@pytest.mark.slow
def test_split_seeds_are_repeats_as_a_list_a_sweep_or_joined_folders(run):
    listed = run(*DRAWN_SPLIT, "dataset.split_seed=[0,1,2]")
    table = pd.read_csv("run/summary.csv")
    assert listed["dataset.split_seed"].tolist() == [0, 1, 2]
    assert listed.test_acc.nunique() > 1
    [row] = table[["splits", "test_acc", "test_std"]].to_numpy().tolist()
    assert row == pytest.approx([3, listed.test_acc.mean(), listed.test_acc.std()])
    assert run(*DRAWN_SPLIT, "dataset.split_seed=0,1,2").equals(listed)
    assert len(entries()) == 3
    assert pd.read_csv("run/summary.csv").equals(table)
    run(*DRAWN_SPLIT, "dataset.split_seed=[0,1]", "hydra.run.dir=a")
    run(*DRAWN_SPLIT, "dataset.split_seed=2", "hydra.run.dir=b")
    assert "over 3 runs on 3 splits" in report_text("a", "b")
    assert pd.read_csv("out/summary.csv").equals(table)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sweep", ["dataset.split_seed=0,1", "dataset.split_seed=[0,1]", "dataset.fractions=[.1,.1],[.2,.2]"]
)
def test_a_key_that_changes_nothing_is_told(run, sweep):
    trials = run(*SMALL, "depth=2", "seed=0,1", sweep, quiet=True)
    assert trials.attrs["log"].count("changes nothing") == 1
    key, _, _ = sweep.partition("=")
    assert f"{key} changes nothing" in trials.attrs["log"]
    if key == "dataset.split_seed":
        assert len(trials) == 2


@pytest.mark.slow
def test_the_paired_interval_is_over_splits_and_in_the_selected_metric(run):
    trials = run(*DRAWN_SPLIT, "norm=none,pairnorm", "seed=[0,1]", "dataset.split_seed=[0,1,2]", "select_by=val_loss")
    loss = trials.groupby(["norm", "dataset.split_seed"]).test_loss.mean()
    low, high = scipy.stats.ttest_rel(loss["pairnorm"], loss["none"]).confidence_interval()
    assert high < 0
    text = report_text("run")
    assert f"[{low:+.3f}, {high:+.3f}]" in text
    assert text.count("better") == 2  # in the verdict, and in the sentence that explains it
    assert "The intervals are over 3 splits" in text


@pytest.mark.slow
def test_a_leaderboard_is_in_the_selected_metric(run):
    run(*DRAWN_SPLIT, "method=sgc,sgc_pairnorm", "report.layout=leaderboard", "select_by=val_roc_auc")
    board = pd.read_csv("run/leaderboard.csv").set_index("method")
    assert board.difference["sgc"] == pytest.approx(board.test_roc_auc["sgc"] - board.test_roc_auc["sgc_pairnorm"])
    assert f"sgc {board.val_roc_auc['sgc']:.3f} {board.test_roc_auc['sgc']:.3f}" in report_text("run")


def test_an_undefined_score_is_empty_and_cannot_select(run):
    data = small_data()
    data.test_mask &= data.y == 1
    trials = run("depth=2", "hydra.run.dir=run", data=data)
    assert trials[["test_macro_f1", "test_roc_auc"]].isna().all(axis=None)
    assert trials.val_roc_auc.item() > 0.5
    assert "test_roc_auc is undefined" in report_text("run")
    assert "nan" not in report_text("run")
    data.val_mask &= data.y == 1
    with pytest.raises(PairNormError, match="ROC-AUC is undefined"):
        run("select_by=val_roc_auc", data=data)


@pytest.mark.slow
def test_a_model_that_only_guesses_gets_a_warning(run):
    run(*SMALL, "model=mlp", "norm=pairnorm", "missing_rate=0,1", "train.epochs=60", "hydra.run.dir=run")
    assert "always naming the largest class: mlp + pairnorm at 100 %." in report_text("run")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sgc", "sgc_pairnorm", "gcn", "gcn_pairnorm_si", "iterative", "label_propagation"])
def test_features_that_overflow_fail_wherever_they_are_used(run, method):
    data = small_data()
    data.x *= 1e20
    expected = "ok" if method == "label_propagation" else "failed"
    assert run(f"method={method}", "depth=2", data=data).status.item() == expected


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sgc", "gcn"])
def test_a_scale_that_overflows_adam_fails(run, model):
    assert run(*SMALL, f"model={model}", "depth=2", "norm.scale=[1,1e25]").status.tolist() == ["ok", "failed"]


@pytest.mark.slow
def test_nodes_that_came_without_features_are_in_the_heading(run):
    data = small_data()
    data.x[200:] = torch.nan
    run("depth=2", "missing_rate=0,0.5", "hydra.run.dir=run", data=data)
    assert "missing 20 % own 20 % own + 50 %" in report_text("run")


@pytest.mark.slow
def test_a_reused_folder_keeps_only_the_users_files_and_the_model_of_an_earlier_sweep(run):
    run(*SMALL, "depth=1,2,3", "report.layout=leaderboard", "predict=true", "hydra.run.dir=run")
    Path("run/2/notes.txt").touch()
    run(*SMALL, "depth=7", "hydra.run.dir=run")
    run(*SMALL, "depth=7", "hydra.run.dir=new")
    in_reused = {path.name for path in Path("run").iterdir()}
    in_new = {path.name for path in Path("new").iterdir()}
    assert in_reused - in_new == {"2", "model", "remembered", "predictions.csv", "predictions.parquet"}
    assert list(Path("run/2").iterdir()) == [Path("run/2/notes.txt")]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("change", [('"test_acc": 0.', '"test_acc": 9.'), ('"result"', '"resu1t"'), ('"status"', "[")])
def test_a_damaged_journal_line_is_not_believed(version, change):
    shutil.copytree(ROOT / "tests/fixtures" / version / "run", "run")
    journal = max(Path("run/trials").iterdir(), key=lambda path: path.stat().st_size)
    old, new = change
    journal.write_text(journal.read_text().replace(old, new, 1))
    assert "1 damaged lines" in report_text("run")
    assert (pd.read_csv("out/results.csv").status == "unfinished").sum() == 1


@pytest.mark.slow
def test_any_damage_to_run_json_is_a_clear_error_or_harmless():
    shutil.copytree(ROOT / "tests/fixtures/v2/run", "run")
    whole = Path("run/run.json").read_text()
    manifest = json.loads(whole)
    job = manifest["jobs"][0]
    keys = {*manifest, *job, *job["data"], *job["trials"][0], "select_by", "dataset.metrics", "figures"}
    refused = 0
    for key in keys:
        Path("run/run.json").write_text(whole.replace(f'"{key}":', '"x":'))
        try:
            report_text("run")
        except PairNormError as error:
            if "run.json is damaged" in str(error):
                refused += 1
    assert refused > 20


@pytest.mark.slow
def test_a_join_of_unlike_tasks_or_seeds_says_so_also_across_models(run):
    runs = {
        "a": ["seed=[0,1]"],
        "fractions": ["model=mlp", "dataset.fractions=[0.5,0.2]"],
        "split": ["model=mlp", "dataset.split_seed=4"],
        "seeds": ["seed=7", "depth=3"],
    }
    for name, overrides in runs.items():
        run(*DRAWN_SPLIT, *overrides, f"hydra.run.dir={name}")
    assert "mlp dataset.fractions=[0.5, 0.2]" in report_text("a", "fractions")
    assert "**" not in Path("out/table.md").read_text()  # they are no rivals, so validation picks neither
    assert "scored on different splits" in report_text("a", "split")
    assert "do not compete" in report_text("a", "seeds")


@pytest.mark.slow
def test_a_key_that_the_method_passes_over_is_told_also_to_a_caller_of_run(run):
    trials = run(*SMALL, "model=label_propagation", "depth=2", "train.lr=0.1,0.2", "model.alpha=0.5,0.9", quiet=True)
    log = trials.attrs["log"]
    assert "train.lr changed nothing" in log
    assert "alpha changed" not in log


@pytest.mark.slow
def test_methods_that_tie_with_nothing_to_fill_do_not_stand_for_all(run):
    trials = run(*SMALL, "method=sgc,sgc_fp,gcn", "depth=2", quiet=True)
    assert trials.val_acc[0] == trials.val_acc[1]
    assert "changed nothing" not in trials.attrs["log"]


@pytest.mark.slow
def test_a_leaderboards_title_says_in_words_which_nodes_came_without_features(run):
    data = small_data()
    data.x[200:] = torch.nan
    run("depth=2", "missing_rate=0,0.5", "report.layout=leaderboard", "hydra.run.dir=run", data=data)
    text = report_text("run")
    assert "20 % without features, accuracy" in text and "20 % without features, 50 % hidden, accuracy" in text
