"""Checks that a report's marks, notes and captions are true of every row."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from support import ROOT, SMALL

from pairnorm_exp import load_run
from pairnorm_exp.report import write_report
from pairnorm_exp.study.store.manifest import read_manifest

DRAWN_SPLIT = [*SMALL, "depth=2", "dataset.split=stratified", "dataset.fractions=[0.3,0.3]"]
LEADERBOARD = [*SMALL, "depth=2", "report.layout=leaderboard", "hydra.run.dir=run"]


def report_text(*folders, layout=None):
    """Writes the report of these run folders to out/, and returns its text as one line with single spaces."""
    report = write_report([Path(folder) for folder in folders], Path("out"), layout)
    return " ".join(report.text.split())


def first_caption():
    return re.search(r"\\caption\{(.*)\}", Path("out/table.tex").read_text())[1]


def hide_train_nodes(graph, rate, rng):
    """Is a missing pattern that leaves every test node its features."""
    hidden = torch.zeros(graph.num_nodes, 1, dtype=torch.bool)
    hidden[graph.train[: int(rate * len(graph.train))]] = True
    return hidden


@pytest.mark.slow
def test_a_member_that_is_left_out_for_lack_of_memory_is_in_every_report(run):
    members = ["method=sgc,label_propagation,gcn", "depth=[10000]", "memory_gb=2", "train.epochs=1"]
    trials = run("experiment=auto", "dataset=synthetic", *SMALL, *members, "seed=0", "hydra.run.dir=run", quiet=True)
    [sentence] = json.loads(Path("run/run.json").read_text())["left_out"]
    assert sentence.startswith("gcn is left out of the ensemble.")
    assert "gcn" not in set(trials.method)
    for name in ("table.md", "report.html"):
        assert "Warning: gcn is left out of the ensemble." in Path("run", name).read_text()
    assert f"Warning: {sentence}" in write_report([Path("run")], Path("out")).warnings
    run(*SMALL, "depth=2", "hydra.run.dir=other")
    assert f"Warning: {sentence} [run]" in report_text("other", "run")


@pytest.mark.slow
def test_seconds_on_the_plain_path_are_marked_everywhere(run):
    plain_norm = "norm=pairnorm,plug_ins.WithNote"
    run(*LEADERBOARD, "model=gcn", plain_norm, "select_by=val_acc,val_loss")
    board = pd.read_csv("run/leaderboard.csv")
    assert board.columns[-1] == "plain_path"
    assert board.plain_path.tolist() == (board.norm == "WithNote").tolist()
    assert "‡ ran on the plain path" in report_text("run")
    marked_rows = [line for line in Path("out/table.md").read_text().splitlines() if "‡ |" in line]
    assert [row.split()[3] for row in marked_rows] == ["WithNote"] * 4  # in the leaderboards, and in the costs
    assert r"$^\ddagger$ ran on the plain path" in first_caption()
    [axes] = next(figure.axes for name, figure in load_run("run").figures.items() if name.endswith("time"))
    assert [text.get_text() for text in axes.texts] == ["‡", "‡"]
    assert "‡ plain path" in axes.get_xlabel()
    shortest, longest = axes.get_xlim()
    assert any(shortest <= tick <= longest for tick in axes.get_xticks())


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_run_folder_that_does_not_record_the_path_has_no_mark(version):
    shutil.copytree(ROOT / "tests/fixtures" / version / "run", "run")
    manifest = json.loads(Path("run/run.json").read_text())
    manifest["report"] |= {"layout": "leaderboard", "figures": False}
    Path("run/run.json").write_text(json.dumps(manifest))
    assert "‡" not in report_text("run")
    assert not pd.read_csv("out/leaderboard.csv").plain_path.any()


@pytest.mark.slow
def test_each_pattern_has_its_own_shares_of_test_nodes(run):
    patterns = "missing_pattern=outside_train,anywhere,low_degree,entries"
    run(*DRAWN_SPLIT, "model=sgc,label_propagation", patterns, "missing_rate=0,0.3,1", "hydra.run.dir=run")
    text = report_text("run")
    counts = pd.read_csv("out/by_distance.csv")
    for (_, pattern, rate), rows in counts.groupby(["model", "missing_pattern", "missing_rate"]):
        share = rows.nodes[rows.distance > 0].sum() / rows.nodes.sum()
        note = re.search(rf"had no features, with missing_pattern={pattern}: ([^.]*)", text)
        pairs = re.findall(r"(\d+) % at (\d+) %", note[1]) if note else []
        listed = {heading: share for share, heading in pairs}
        heading = f"{100 * rate:.0f}"
        assert listed.get(heading) != heading
        assert listed.get(heading, heading) == f"{100 * share:.0f}"
    assert "missing_pattern=entries: 0 % at 30 % missing." in text
    assert "the rate is of single values" in text
    assert "to any features, with missing_pattern=anywhere: 100.0 % at 100 % missing." in text
    assert "any features, with missing_pattern=outside_train: 100" not in text


@pytest.mark.slow
def test_a_plug_in_that_spares_the_test_nodes_is_told_and_a_true_heading_is_not(run):
    sweep = [*SMALL, "depth=2", "missing_rate=0,1", "hydra.run.dir=run"]
    run(*sweep, f"missing_pattern._target_={__name__}.hide_train_nodes")
    assert "Test nodes that had no features: 0 % at 100 % missing." in report_text("run")
    run(*sweep)
    assert "had no features" not in report_text("run")
    assert "single values" not in report_text("run")


@pytest.mark.slow
def test_notes_and_captions_cover_rows_with_different_splits(run):
    common = [*DRAWN_SPLIT, "missing_pattern=low_degree", "missing_rate=0.3"]
    run(*common, "dataset.split_seed=[0,1,2]", "hydra.run.dir=splits")
    run(*common, "model=mlp", "seed=[0,1]", "hydra.run.dir=seeds")
    run(*common, "model=gcn", "dataset.split_seed=5", "hydra.run.dir=single")
    text = report_text("splits", "seeds", "single")
    assert "over 2 runs on one split or 3 runs on 3 splits. A score without ± is of one run." in text
    assert "not all from the same splits" in first_caption()
    counts = pd.read_csv("out/by_distance.csv")
    shares = counts[counts.distance > 0].groupby("model").nodes.sum() / counts.groupby("model").nodes.sum()
    assert f"had no features: {100 * shares.min():.0f} % to {100 * shares.max():.0f} % at 30 % missing." in text
    assert "A count is the mean" in Path("out/table.md").read_text()
    report_text("splits")
    assert "same splits" not in first_caption()


@pytest.mark.slow
def test_differences_without_spread_make_no_claim_and_are_no_test(run):
    """Label propagation draws nothing at random, so two settings of it differ by the same amount on every seed."""
    sweep = [*SMALL, "depth=2", "seed=[0,1,2]"]
    run(*sweep, "method=label_propagation", "model.alpha=0.5", "depth=1", "hydra.run.dir=baseline")
    run(*sweep, "method=label_propagation,sgc,gcn", "hydra.run.dir=others")
    layout = replace(read_manifest(Path("others")).report, layout="leaderboard", baseline="alpha=0.5")
    text = report_text("baseline", "others", layout=layout)
    found = pd.read_csv("out/comparisons.csv").set_index("method")
    assert found.loc["label_propagation", ["low", "high", "p_value", "p_uncorrected"]].isna().all()
    assert "Holm-corrected for 2 tests" in text
    assert "(no spread)" in text
    assert " no spread " in text
    assert "No spread: every pair differs by the same amount" in first_caption()
