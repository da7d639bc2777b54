"""Checks the keys that shape a table: bold, only, rows and decimals."""

import re
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, SMALL

import pairnorm_exp
from pairnorm_exp import PairNormError, load_run

SWEEP = [*SMALL, "model=sgc,gcn", "norm=none,pairnorm", "depth=[2,4,8]", "seed=[0,1]"]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    return folder, pairnorm_exp.run([*QUICK, *SWEEP, "store=null", "threads=1", f"hydra.run.dir={folder}"], quiet=True)


def rows_of(markdown):
    """Returns the texts of the first table's rows, by their label."""
    lines = re.search(r"(\|.*\n)+", markdown)[0].splitlines()[2:]
    return {label: texts for label, *texts in (line[2:-2].split(" | ") for line in lines)}


def test_bold_marks_the_best_test_score_and_a_leaderboard_still_ranks_by_validation(swept, rebuild):
    _, trials = swept
    means = trials.groupby(["depth", "model", "norm"], sort=False)[["test_acc", "val_acc"]].mean()
    rows = rows_of(rebuild("report.columns=depth")).values()
    marked = [[text.startswith("**") for text in column].index(True) for column in zip(*rows, strict=True)]
    assert marked == [means.loc[depth].test_acc.argmax() for depth in (2, 4, 8)]
    assert "Bold marks the best mean test score." in rebuild()
    assert not re.search(r"\*\*|Bold", rebuild("report.bold=none"))

    validation, test, *_ = zip(*rows_of(rebuild("report.layout=leaderboard")).values(), strict=True)
    assert list(validation) == sorted(validation, reverse=True)
    assert [text for text in test if "**" in text] == [f"**{max(text.strip('*') for text in test)}**"]


def test_only_filters_before_validation_chooses_and_the_caption_says_so(swept, rebuild):
    _, trials = swept
    markdown = rebuild("report.only.depth=[4,8]", "report.only.model=gcn", "report.only.norm.scale=1")
    means = trials.query("model == 'gcn' and depth > 2").groupby(["norm", "depth"])[["val_acc", "test_acc"]].mean()
    expected = means.loc[means.groupby("norm").val_acc.idxmax()].test_acc
    assert pd.read_csv("copy/summary.csv").test_acc.tolist() == pytest.approx(expected.tolist())
    assert "Only the trials with depth 4 or 8 and with model gcn" in markdown
    assert "depth 4 or 8" in Path("copy/table.tex").read_text()
    assert len(pd.read_csv("copy/results.csv")) == len(trials)


def test_rows_are_picked_and_ordered_and_have_their_decimals(rebuild):
    rows = rows_of(rebuild("report.rows=[gcn+pairnorm,SGC]", "report.decimals=2", "report.bold=none"))
    assert list(rows) == ["GCN + PairNorm", "SGC"]
    assert all(re.fullmatch(r"\d\.\d\d±\d\.\d\d \(\d\)", text) for [text] in rows.values())


def test_a_run_takes_the_same_keys(run):
    shape = ["report.only.depth=2,4", "report.only.train.lr=[0.01]", "report.rows=[sgc + pairnorm,sgc]"]
    run(*SMALL, "norm=none,pairnorm", "depth=[1,2,4]", "train.lr=0.01,0.1", *shape, "hydra.run.dir=run")
    summary = load_run("run").summary
    assert summary[["norm", "train.lr", "candidates"]].to_numpy().tolist() == [["pairnorm", 0.01, 2], ["none", 0.01, 2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("report.only.seed=[0]", "would pick among seeds or splits"),
        ("report.only.depth=[2,3]", "report.only.depth has 3. The trials have: 2, 4, 8"),
        ("report.only.train.lr=[0.1]", "report.only.train.lr is not a swept key"),
        ("report.rows=[gat]", "has gat, which names no row. Use any of: sgc, sgc . pairnorm"),
        ("report.bold=best", "is not one of test, validation, none"),
        ("report.decimal=2", "Did you mean report.decimals"),
    ],
)
def test_a_shape_that_does_not_fit_is_refused(run, rebuild, change, message):
    with pytest.raises(PairNormError, match=message):
        rebuild(change)
    with pytest.raises(PairNormError, match=message):
        run(*SWEEP, change)
    assert not Path("outputs").exists()


def test_a_norm_has_one_colour_in_all_panels(swept):
    folder, _ = swept
    [figure] = load_run(folder).figures.values()
    panels = [{line.get_label(): line.get_color() for line in axes.lines} for axes in figure.axes]
    assert panels == [{"no norm": "#0072B2", "PairNorm": "#D55E00"}] * 2


def test_a_figure_of_an_unfinished_sweep_says_so(rebuild):
    journal = next(Path("copy/trials").iterdir())
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    [figure] = load_run("copy").figures.values()
    assert "Partial: 1 of 24 trials" in figure.get_suptitle()


def test_null_is_a_value_for_a_filter_and_for_a_baseline(run):
    sweep = [*SMALL, "norm=none,pairnorm", "depth=2", "train.patience=null,3", "hydra.run.dir=run"]
    run(*sweep, "report.baseline=none")
    assert len(pd.read_csv("run/comparisons.csv")) == 2
    run(*sweep, "report.only.train.patience=[3]")
    assert load_run("run").summary["train.patience"].tolist() == [3, 3]
