import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from support import QUICK, SMALL

import pairnorm_exp
from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.app import report_cli
from pairnorm_exp.report.canvas import depth_axis, value_axis
from pairnorm_exp.select.comparisons import holm

SWEEP = [*SMALL, "model=sgc,gcn", "norm=none,pairnorm", "depth=[2,4,8]", "seed=[0,1,2]"]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    layout = ["report.columns=depth", "report.baseline=gcn", "store=null", "threads=1", f"hydra.run.dir={folder}"]
    return folder, pairnorm_exp.run([*QUICK, *SWEEP, *layout], quiet=True)


@pytest.fixture
def rebuilt(swept, monkeypatch):
    def rebuild(*changes):
        monkeypatch.setattr(sys, "argv", ["pairnorm-report", "copy", *changes])
        report_cli._command()
        return Path("copy/table.md").read_text()

    shutil.copytree(swept[0], "copy")
    return rebuild


def first_table(markdown):
    lines = re.search(r"(\|.*\n)+", markdown)[0].splitlines()
    return [[text.strip() for text in line.strip("|").split("|")] for line in lines if ":--" not in line]


def test_a_row_per_method_and_a_column_per_depth_with_the_best_in_bold(swept):
    folder, trials = swept
    header, *rows = first_table((folder / "table.md").read_text())
    assert header == ["depth", "2", "4", "8"]
    assert [row[0] for row in rows] == ["sgc", "sgc + pairnorm", "gcn", "gcn + pairnorm"]
    for place, depth in enumerate([2, 4, 8], 1):
        scores = trials[trials.depth == depth].groupby(["model", "norm"], sort=False).test_acc.agg(["mean", "std"])
        texts = [(f"{mean:.3f}±{std:.3f}", mean == scores["mean"].max()) for mean, std in scores.values]
        assert [row[place] for row in rows] == [f"**{text}**" if best else text for text, best in texts]
    assert trials.attrs["log"].count("250 nodes") == 1 and "Validation chose" not in trials.attrs["log"]


def test_every_row_against_the_baseline_is_a_paired_t_test_corrected_by_holm(swept):
    folder, trials = swept
    found, scores = pd.read_csv(folder / "comparisons.csv"), trials.groupby(["model", "norm", "depth"]).test_acc
    assert len(found) == 9 and list(found.baseline) == [f"gcn depth={depth}" for depth in found.depth]
    for row in found.itertuples():
        test = scipy.stats.ttest_rel(
            scores.get_group((row.model, row.norm, row.depth)), scores.get_group(("gcn", "none", row.depth))
        )
        assert (row.low, row.high, row.p_uncorrected) == pytest.approx((*test.confidence_interval(), test.pvalue))
    assert list(found.p_value) == pytest.approx(holm(found.p_uncorrected))


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_by_its_definition(ps):
    expected = [min(1, max(q * sum(other >= q for other in ps) for q in ps if q <= p)) for p in ps]
    assert holm([*ps, float("nan")])[:-1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        ("none", {"sgc": "sgc", "gcn": "gcn"}),
        ("GCN+PairNorm", {"sgc": "gcn + pairnorm", "gcn": "gcn + pairnorm"}),
        ("model=gcn", {"sgc": "gcn + pairnorm"}),
    ],
)
def test_the_layout_and_baseline_change_without_training(rebuilt, name, pairs):
    assert first_table(rebuilt("report.columns=null", f"report.baseline={name}"))[0] == ["missing", "0 %"]
    found = pd.read_csv("copy/comparisons.csv")
    assert dict(zip(found.model, found.baseline, strict=True)) == pairs


def test_other_columns_a_leaderboard_and_percentages(rebuilt):
    header, *rows = first_table(rebuilt("report.columns=norm", "report.baseline=null", "report.percent=true"))
    assert header == ["norm", "none", "pairnorm"] and [row[0] for row in rows] == ["sgc", "gcn"]
    mean = pd.read_csv("copy/summary.csv").test_acc[0]
    assert f"{100 * mean:.1f}±" in rows[0][1] and not Path("copy/comparisons.csv").exists()
    latex = Path("copy/table.tex").read_text()
    labels, captions = re.findall(r"\\label\{(tab:[a-z0-9-]+)\}", latex), re.findall(r"\\caption\{(.*)\}", latex)
    assert len(set(labels)) == len(captions) == 2 and max(map(len, captions)) < 130 and r"in \%" in captions[0]
    assert "difference from gcn" in rebuilt("report.layout=leaderboard", "report.columns=null")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("report.columns=train.lr", "not a swept key. Use one of: model, norm"),
        ("report.columns=seed", "averaged"),
        ("report.baseline=gat", r"names no row. Use one of: sgc, sgc \+ pairnorm"),
        ("report.percent=yes", "true or false"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused_before_anything_is_written(run, rebuilt, change, message):
    for attempt in (lambda: run(*SWEEP, change), lambda: rebuilt(change)):
        with pytest.raises(PairNormError, match=message):
            attempt()
    assert not Path("outputs").exists() and Path("copy/comparisons.csv").exists()


def test_a_column_per_dataset_has_each_ones_metric(run, real_data):
    overrides = "dataset=texas,minesweeper dataset.folds=[0,3] norm=none,pairnorm depth=1 report.columns=dataset"
    trials = run(*overrides.split(), f"data_root={real_data}")
    header, plain, _ = first_table(Path(trials.attrs["folder"], "table.md").read_text())
    assert header == ["dataset", "texas (accuracy)", "minesweeper (ROC-AUC)"] and set(trials.fold) == {0, 3}
    assert f"""{trials.query("dataset == 'minesweeper' and norm == 'none'").test_roc_auc.mean():.3f}±""" in plain[2]


def test_the_page_lists_every_trial_and_the_chosen_settings(swept):
    page = (swept[0] / "report.html").read_text()
    assert page.partition("All 36 trials")[2].count("<td>ok</td>") == 36
    assert page.count("train.lr=0.005") == 12 and page.count("model.hidden=64") == 6


def test_stars_and_notes_only_where_they_apply(swept, run):
    [figure] = load_run(swept[0]).figures.values()
    assert {axes.get_xlabel() for axes in figure.axes} == {"depth"} and not figure.axes[0].get_title().endswith("%")
    folder = Path(run(*SMALL, "depth=2", "report.layout=leaderboard", "norm=none").attrs["folder"])
    assert not re.search("sgc_pairnorm|†|star|Bands|difference", (folder / "report.html").read_text())


@pytest.mark.parametrize(
    ("depths", "scale"), [([1, 2, 4, 8, 16, 32], "log"), ([0, 1, 2, 4, 64], "symlog"), ([2, 4, 6, 8], "linear")]
)
def test_axes_are_logarithmic_where_the_values_call_for_it(depths, scale):
    axes = Figure().add_subplot()
    axes.plot(depths, [0.5**depth for depth in depths])
    depth_axis(axes)
    value_axis(axes)
    assert axes.get_xscale() == scale and list(axes.get_xticks()) == depths
    assert axes.get_yscale() == ("linear" if scale == "linear" else "log")
