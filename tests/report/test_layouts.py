"""Checks a report's layouts: its columns, its baseline, its page and its axes."""

import re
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
from pairnorm_exp.report.canvas import depth_axis, value_axis
from pairnorm_exp.study.select.differences import holm

SWEEP = [*SMALL, "model=sgc,gcn", "norm=none,pairnorm", "depth=[2,4,8]", "seed=[0,1,2]"]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Returns the folder and the trials of `SWEEP`, laid out by depth and against GCN."""
    folder = tmp_path_factory.mktemp("swept")
    layout = ["report.columns=depth", "report.baseline=gcn", "store=null", "threads=1", f"hydra.run.dir={folder}"]
    return folder, pairnorm_exp.run([*QUICK, *SWEEP, *layout], quiet=True)


def first_table(markdown):
    """Returns the header and the rows of the first table, each as a list of texts."""
    lines = re.search(r"(\|.*\n)+", markdown)[0].splitlines()
    rows = [line.strip("|").split("|") for line in lines if ":--" not in line]
    return [[text.strip() for text in row] for row in rows]


def test_a_row_per_method_and_a_column_per_depth_with_the_best_in_bold(swept):
    folder, trials = swept
    header, *rows = first_table((folder / "table.md").read_text())
    assert header == ["depth", "2", "4", "8"]
    assert [row[0] for row in rows] == ["SGC", "SGC + PairNorm", "GCN", "GCN + PairNorm"]
    for place, depth in enumerate([2, 4, 8], 1):
        by_method = trials[trials.depth == depth].groupby(["model", "norm"], sort=False)
        expected = [f"{mean:.3f}±{std:.3f}" for mean, std in by_method.test_acc.agg(["mean", "std"]).values]
        pick = by_method.test_acc.mean().argmax()
        expected[pick] = f"**{expected[pick]}**"
        assert [row[place] for row in rows] == expected
    assert trials.attrs["log"].count("250 nodes") == 1
    assert "Chosen by validation" not in (folder / "table.md").read_text()


def test_every_row_against_the_baseline_is_a_paired_t_test_corrected_by_holm(swept):
    folder, trials = swept
    found = pd.read_csv(folder / "comparisons.csv")
    scores = trials.groupby(["model", "norm", "depth"]).test_acc
    assert len(found) == 9
    assert list(found.baseline) == [f"gcn depth={depth}" for depth in found.depth]
    for row in found.itertuples():
        ours = scores.get_group((row.model, row.norm, row.depth))
        baseline = scores.get_group(("gcn", "none", row.depth))
        test = scipy.stats.ttest_rel(ours, baseline)
        assert (row.low, row.high, row.p_uncorrected) == pytest.approx((*test.confidence_interval(), test.pvalue))
    assert list(found.p_value) == pytest.approx(holm(found.p_uncorrected))


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_by_its_definition(p_values):
    def times_tests_left(p):
        return p * sum(other >= p for other in p_values)

    def corrected(p):
        return min(1, max(times_tests_left(smaller) for smaller in p_values if smaller <= p))

    with_no_test = [*p_values, float("nan")]
    assert holm(with_no_test)[:-1] == pytest.approx([corrected(p) for p in p_values])


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        ("none", {"sgc": "sgc", "gcn": "gcn"}),
        ("GCN+PairNorm", {"sgc": "gcn + pairnorm", "gcn": "gcn + pairnorm"}),
        ("model=gcn", {"sgc": "gcn + pairnorm"}),
    ],
)
def test_the_layout_and_baseline_change_without_training(rebuild, name, pairs):
    header, *_ = first_table(rebuild("report.columns=null", f"report.baseline={name}"))
    assert header == ["missing", "0 %"]
    found = pd.read_csv("copy/comparisons.csv")
    assert dict(zip(found.model, found.baseline, strict=True)) == pairs


def test_other_columns_a_leaderboard_and_percentages(rebuild):
    header, *rows = first_table(rebuild("report.columns=norm", "report.baseline=null", "report.percent=true"))
    assert header == ["norm", "none", "PairNorm"]
    assert [row[0] for row in rows] == ["SGC", "GCN"]
    mean = pd.read_csv("copy/summary.csv").test_acc[0]
    assert f"{100 * mean:.1f}±" in rows[0][1]
    assert not Path("copy/comparisons.csv").exists()
    latex = Path("copy/table.tex").read_text() + Path("copy/costs.tex").read_text()
    labels = re.findall(r"\\label\{(tab:[a-z0-9-]+)\}", latex)
    captions = re.findall(r"\\caption\{(.*)\}", latex)
    assert len(set(labels)) == len(captions) == 2
    assert len(captions[0]) < 240
    assert "Chosen by validation: depth." in captions[0]
    assert r"in \%" in captions[0]
    assert "minus that of GCN" in rebuild("report.layout=leaderboard", "report.columns=null")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("report.columns=train.lr", "not a swept key. Use one of: model, norm"),
        ("report.columns=seed", "averaged"),
        ("report.baseline=gat", r"names no row. Use one of: sgc, sgc \+ pairnorm"),
        ("report.percent=yes", "true or false"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused_before_anything_is_written(run, rebuild, change, message):
    with pytest.raises(PairNormError, match=message):
        run(*SWEEP, change)
    with pytest.raises(PairNormError, match=message):
        rebuild(change)
    assert not Path("outputs").exists()
    assert Path("copy/comparisons.csv").exists()


@pytest.mark.slow
def test_a_column_per_dataset_has_each_ones_metric(run, real_data):
    overrides = "dataset=texas,minesweeper dataset.folds=[0,3] norm=none,pairnorm depth=1 report.columns=dataset"
    trials = run(*overrides.split(), f"data_root={real_data}")
    header, plain, _ = first_table(Path(trials.attrs["folder"], "table.md").read_text())
    assert header == ["method", "Texas (accuracy)", "Minesweeper (ROC-AUC)", "mean rank"]
    assert set(trials.fold) == {0, 3}
    roc_auc = trials.query("dataset == 'minesweeper' and norm == 'none'").test_roc_auc.mean()
    assert f"{roc_auc:.3f}±" in plain[2]


def test_the_page_lists_every_trial_and_the_chosen_settings(swept):
    folder, _ = swept
    page = (folder / "report.html").read_text()
    _, _, trials_table = page.partition("All 36 trials")
    assert trials_table.count("<td>ok</td>") == 36
    assert page.count("train.lr=0.005") == 12
    assert page.count("model.hidden=64") == 6


def test_stars_and_notes_only_where_they_apply(swept, run):
    swept_folder, _ = swept
    [figure] = load_run(swept_folder).figures.values()
    assert {axes.get_xlabel() for axes in figure.axes} == {"depth"}
    assert not figure.axes[0].get_title().endswith("%")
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
    assert axes.get_xscale() == scale
    assert list(axes.get_xticks()) == depths
    assert axes.get_yscale() == ("linear" if scale == "linear" else "log")
