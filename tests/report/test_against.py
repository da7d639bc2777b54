"""Checks report.against, and the published figures that use the same mechanism."""

import math
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, SMALL

import pairnorm_exp
from pairnorm_exp import PairNormError
from pairnorm_exp.plan.metrics import METRICS
from pairnorm_exp.report.against import tolerance
from pairnorm_exp.report.their_table import TheirScore, read_scores

CLEAN = "dataset,norm,missing_rate,test_acc,depth\nsynthetic,none,0,0.5,4\nsynthetic,pairnorm_si,0.4,0.25,2\n"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    sweep = ["norm=none,pairnorm_si", "missing_rate=0,0.4", "depth=[2,4]", "seed=[0,1]", "store=null", "threads=1"]
    return folder, pairnorm_exp.run([*QUICK, *SMALL, *sweep, f"hydra.run.dir={folder}"], quiet=True)


def checked(rebuild, table, *changes):
    """Returns table.md and the rows of against.csv for a file with this text."""
    Path("theirs.csv").write_bytes(table.encode())
    return rebuild("report.against=theirs.csv", *changes), pd.read_csv("copy/against.csv")


def test_each_row_stands_beside_its_cell_and_the_others_are_listed(rebuild):
    summary = pd.read_csv("copy/summary.csv").query("missing_rate == 0").set_index("norm").test_acc
    rows = [f"synthetic,none,0,{summary['none'] + 0.006}", "synthetic,pairnorm_si,0,0.001", "pubmed,none,0,0.7"]
    markdown, found = checked(rebuild, "\n".join(["dataset,norm,missing_rate,test_acc", *rows]))
    assert found.ours.tolist() == pytest.approx(summary.tolist())
    assert found.difference.tolist() == pytest.approx([-0.006, summary["pairnorm_si"] - 0.001])
    assert found.agrees.tolist() == [True, False]
    assert markdown.count("| ! |") == 1
    assert "line 4: dataset=pubmed norm=none missing_rate=0" in markdown


def test_the_depth_is_a_key_only_if_each_has_a_column(swept, rebuild):
    _, trials = swept
    _, found = checked(rebuild, CLEAN)
    chosen = pd.read_csv("copy/summary.csv").merge(found[["norm", "missing_rate"]])
    assert (found.depth.tolist(), found.their_depth.tolist()) == (chosen.depth.tolist(), [4, 2])
    _, found = checked(rebuild, CLEAN, "report.columns=depth")
    means = trials.groupby(["norm", "missing_rate", "depth"]).test_acc.mean()
    assert found.ours.tolist() == pytest.approx([means["none", 0, 4], means["pairnorm_si", 0.4, 2]])


@pytest.mark.parametrize(
    "table",
    [
        "\ufeffTable 1: test_acc by norm\r\n\r\nDataset;Norm;Missing rate;Test_Acc (%);Depth\r\n"
        "Synthetic;None;0 %;50,0;4\r\n;;;;\r\nSYNTHETIC;PairNorm-SI;40 %;25,0;2\r\n",
        'norm\tmissing_rate\ttest_acc\tdepth\tsource\nnone\t0\t50%\t4\t"a, b"\npairnorm_si\t40\t25%\t2\nnone\t40\t–\n',
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rows(rebuild, table):
    pd.testing.assert_frame_equal(checked(rebuild, table)[1], checked(rebuild, CLEAN)[1])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("dataset,accuracy\ncora,0.8", "no column of scores. Name it one of: test_acc"),
        ("name,test_acc\nours,0.8", "none of our keys"),
        ("norm,test_acc\nnone,80\npairnorm,0.8", "in percent in line 2, and looks like a fraction in line 3"),
        ("norm,test_acc\nnone,0.8*", "'0.8\\*' in line 2, which is no number"),
        ("norm,test_acc\nnone,0,8", "more cells in line 2"),
        ("norm,missing,test_acc\nnone,0,0.8\nnone,1,0.4", "only the column missing tells .* to missing_rate"),
        ("norm,test_acc\n", "no score below its header"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_before_training(run, table, message):
    Path("theirs.csv").write_text(table)
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, "report.against=theirs.csv")
    assert not Path("outputs").exists()


def test_a_spread_in_percent_is_read_as_its_scores_are():
    Path("theirs.csv").write_text("norm,test_acc,test_std\nnone,81.5,0.5")
    [figure] = read_scores(Path("theirs.csv"), METRICS)
    assert (figure.score, figure.std) == pytest.approx((0.815, 0.005))


@pytest.mark.parametrize(
    ("theirs", "std", "test_nodes", "expected"),
    [(0.806, math.nan, 2068, True), (0.83, math.nan, 2068, False), (0.83, 0.02, 2068, True), (0.83, 0, 100, True)],
)
def test_only_a_difference_beyond_chance_counts(theirs, std, test_nodes, expected):
    figure = TheirScore(1, {}, METRICS["acc"], theirs, std)
    assert (theirs - 0.8 <= tolerance(pd.Series([0.799, 0.8, 0.801]), figure, test_nodes)) == expected


@pytest.mark.slow
def test_the_papers_figures_stand_only_beside_its_protocol(real_data):
    def figures(*overrides):
        sweep = ["dataset=cora", "norm=none", "depth=[2,4]", "report.figures=false", "hydra.run.dir=run"]
        pairnorm_exp.run([*sweep, f"data_root={real_data}", *overrides])
        is_shown = "Beside " in Path("run/table.md").read_text()
        assert is_shown == Path("run/against.csv").exists()
        return pd.read_csv("run/against.csv").theirs.tolist() if is_shown else []

    assert figures() == [0.815]
    assert figures("dataset.split=public", "depth=2") == [0.793]
    for change in ("train.epochs=10", "adjacency=sym", "dataset.feature_norm=none", "depth=2", "train.lr=0.1"):
        assert figures(change) == [], change


def test_a_file_that_has_gone_costs_the_layout_nothing_else(run):
    Path("theirs.csv").write_text(CLEAN)
    run(*SMALL, "depth=[1,2]", "report.only.depth=1", "report.against=theirs.csv", "hydra.run.dir=run")
    Path("theirs.csv").unlink()
    assert pairnorm_exp.load_run("run").summary.candidates.tolist() == [1]
