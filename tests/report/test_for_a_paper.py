"""Checks what an author takes from a report: one table that fits the page, names, ranks, costs and figures."""

import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK, ROOT, SMALL

import pairnorm_exp
from pairnorm_exp import PairNormError
from pairnorm_exp.cli import report_command
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.cli.arguments import parse_command
from pairnorm_exp.plan.config import ReportConfig
from pairnorm_exp.report.display_names import BUILT_IN_NAMES
from pairnorm_exp.report.figures import draw_figures
from pairnorm_exp.report.latex import latex
from pairnorm_exp.report.tables import Entry, Table
from pairnorm_exp.study.select.results import read_results

METHODS = {"sgc": "SGC", "sgc_pairnorm": "SGC + PairNorm", "gcn_pairnorm_si": "GCN + PairNorm-SI"}
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="no TeX")


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Returns the folder and the trials of three methods on two datasets, at two missing rates."""
    folder = tmp_path_factory.mktemp("swept")
    (folder / "conf" / "dataset").mkdir(parents=True)
    (folder / "conf" / "dataset" / "other.yaml").write_text("defaults: [synthetic]\nseed: 5\n")
    sweep = ["dataset=synthetic,other", f"method={','.join(METHODS)}", "missing_rate=0,1", "seed=[0,1]"]
    sweep += ["depth=[2,4]", "norm.scale=[1,10]", "store=null", "threads=1", f"hydra.run.dir={folder / 'run'}"]
    return folder / "run", pairnorm_exp.run([f"--config-dir={folder / 'conf'}", *QUICK, *SMALL, *sweep], quiet=True)


def first_table(markdown):
    """Returns the first table as a frame of texts."""
    block = next(block for block in markdown.split("\n\n") if block.startswith("|"))
    header, _, *rows = ([text.strip() for text in line.strip("|").split("|")] for line in block.splitlines())
    return pd.DataFrame(rows, columns=header)


def test_several_datasets_make_one_table_in_which_bold_may_be_validations_pick(rebuild):
    folder = Path("copy")
    markdown = rebuild("report.bold=validation")
    table = first_table(markdown)
    assert list(table) == ["method", "missing", "Synthetic", "other", "mean rank"]
    assert table.method.tolist() == [*METHODS.values()] * 2
    summary = pd.read_csv(folder / "summary.csv").sort_values(["missing_rate"], kind="stable")
    picked_by_test = []
    for dataset, column in [("synthetic", "Synthetic"), ("other", "other")]:
        cells = summary[summary.dataset == dataset].reset_index()
        best_first = cells.round(9).sort_values(["val_acc", "depth"], ascending=[False, True], kind="stable")
        picked = sorted(best_first.drop_duplicates("missing_rate").index)
        assert table.index[table[column].str.startswith("**")].tolist() == picked
        picked_by_test.append(cells.groupby("missing_rate").test_acc.idxmax().tolist() == picked)
    assert not all(picked_by_test), "this sweep cannot tell the two kinds of pick apart"

    tex = (folder / "table.tex").read_text()
    assert tex.count(r"\begin{table*}") == tex.count(r"\begin{tabular}{") == 1
    for text in (markdown, tex):
        assert "Bold marks validation's pick," in text


def test_the_mean_rank_is_of_the_test_scores_on_each_dataset(swept):
    folder, _ = swept
    summary = pd.read_csv(folder / "summary.csv").round(9)
    summary["place"] = summary.groupby(["dataset", "missing_rate"]).test_acc.rank(ascending=False)
    expected = summary.pivot(index=["missing_rate", "method"], columns="dataset", values="place")
    ranks = pd.read_csv(folder / "ranks.csv").set_index(["missing_rate", "method"])
    assert ranks.rank_other.to_dict() == expected.other.to_dict()
    assert ranks.mean_rank.to_dict() == expected.mean(axis=1).to_dict()
    assert first_table((folder / "table.md").read_text())["mean rank"].astype(float).tolist() == list(ranks.mean_rank)


def test_a_method_that_lacks_a_dataset_is_not_ranked(rebuild):
    frame = read_results([Path("copy")]).frame
    lost = set(frame.key[(frame.dataset == "other") & (frame.method == "sgc")])
    for journal in Path("copy/trials").iterdir():
        lines = journal.read_text().splitlines(keepends=True)
        journal.write_text("".join(line for line in lines if not any(key in line for key in lost)))
    table = first_table(rebuild())
    assert table["mean rank"][table.method == "SGC"].tolist() == ["", ""]
    assert pd.read_csv("copy/ranks.csv").groupby("missing_rate").mean_rank.sum().tolist() == [3, 3]


def test_costs_are_those_of_the_chosen_models(swept):
    folder, trials = swept
    costs = pd.read_csv(folder / "costs.csv")
    assert len(costs) == 12
    assert (costs.epochs == 15).all()
    assert (costs.seconds_per_epoch * 15).tolist() == pytest.approx(costs.seconds.tolist())
    for row in costs.itertuples():
        widths = [130, 5] if row.model == "sgc" else [130, *[64] * (row.depth - 1), 5]
        assert row.parameters == sum((before + 1) * after for before, after in pairwise(widths))
        chosen = trials.query("dataset == @row.dataset and method == @row.method and depth == @row.depth")
        chosen = chosen[(chosen.missing_rate == row.missing_rate) & (chosen.scale.isna() | (chosen.scale == row.scale))]
        assert row.best_epoch == chosen.best_epoch.mean()
    assert "ms per epoch" in (folder / "costs.tex").read_text()


def test_a_folder_from_before_costs_were_stored_leaves_them_empty(monkeypatch):
    shutil.copytree(ROOT / "tests" / "fixtures" / "v2" / "run", "old")
    monkeypatch.setattr(sys, "argv", ["pairnorm-report", "old", "report.figures=false"])
    report_command._command()
    costs = pd.read_csv("old/costs.csv")
    assert costs[["parameters", "seconds_per_epoch"]].isna().all(axis=None)
    assert (costs.best_epoch > 0).all()
    assert "stored without it" in Path("old/table.md").read_text()


def test_a_users_own_file_of_the_same_name_is_left_alone(rebuild):
    Path("copy/costs.csv").write_text("mine\n")
    with pytest.raises(PairNormError, match=r"did not write there.*costs\.csv"):
        rebuild()
    assert Path("copy/costs.csv").read_text() == "mine\n"


def test_names_can_be_changed_and_csv_files_and_the_baseline_keep_the_typed_ones(rebuild):
    markdown = rebuild("report.names.sgc=Plain 100%", "report.names.other=Ours", "report.baseline=sgc_pairnorm")
    table = first_table(markdown)
    assert "Ours" in table
    assert table.method[0] == "Plain 100%"
    assert r"Plain 100\%" in Path("copy/table.tex").read_text()
    assert "Against SGC + PairNorm" in Path("copy/details.tex").read_text()
    assert "gcn_pairnorm_si" not in markdown
    for name in ("summary", "ranks", "costs"):
        assert set(pd.read_csv(f"copy/{name}.csv").method) == set(METHODS)
    assert set(pd.read_csv("copy/comparisons.csv").baseline) == {"sgc_pairnorm"}


def test_rows_with_one_name_stay_apart_and_a_mistyped_name_gets_a_warning(rebuild):
    markdown = rebuild("report.names.sgc_pairnorm=SGC", "report.names.sgx=Mine")
    assert first_table(markdown).method[:2].tolist() == ["SGC (sgc)", "SGC (sgc_pairnorm)"]
    assert "report.names has sgx, which is none of these" in markdown


@given(st.sampled_from(["gcn", "gcn + pairnorm", "my.Norm"]), st.text("ab ,:=+[]{}'\"\\%é1", min_size=1))
def test_any_text_is_a_name_on_the_command_line(typed, name):
    lines = parse_command([f"report.names.{typed}={name}", "report.names.sgc=S"]).overrides
    assert compose_jobs(lines)[0].config.report.names == {typed: name, "sgc": "S"}


def test_every_built_in_option_has_a_display_name():
    frames = {"custom", "files", "graph", "none", "npz", "pyg", "recipe"}
    for group in ("dataset", "model", "norm", "method"):
        options = {path.stem for path in (ROOT / "conf" / group).glob("*.yaml")}
        assert options - frames - BUILT_IN_NAMES.keys() == set()


def test_the_depth_is_optional(rebuild):
    assert first_table(rebuild()).other.str.endswith(")").all()
    assert "(" not in "".join(first_table(rebuild("report.show_depth=false")).other)


def key_figure(rebuild, *changes):
    """Returns the figure of the dataset `other` that these settings of the report add."""
    layout = ReportConfig(title=None, layout="table", figures=True, **dict(changes))
    figures = draw_figures(read_results([Path("copy")]).arranged(layout), assessment=None)
    return next(figure for name, figure in figures.items() if name.startswith("score-by") and "other" in name)


def test_x_draws_the_score_at_what_validation_chose_for_each_value(swept, rebuild):
    _, trials = swept
    axes = key_figure(rebuild, ("x", "norm.scale")).axes[1]
    lines = {line.get_label(): line for line in axes.lines}
    own = trials.query("dataset == 'other' and missing_rate == 1 and method == 'sgc_pairnorm'")
    means = own.groupby(["scale", "depth"])[["val_acc", "test_acc"]].mean().round(9)
    chosen = means.loc[means.groupby("scale").val_acc.idxmax()]
    assert list(lines["SGC + PairNorm"].get_xdata()) == [1, 10]
    assert lines["SGC + PairNorm"].get_ydata() == pytest.approx(chosen.test_acc.to_numpy())
    assert len(set(lines["SGC"].get_ydata())) == 1  # it has no scale

    spreads = own.groupby(["scale", "depth"]).test_acc.std()[chosen.index]
    band_edges = [collection.get_paths()[0].vertices[:, 1] for collection in axes.collections]
    top = (chosen.test_acc + spreads).max()
    assert any(edges.max() == pytest.approx(top) for edges in band_edges)


def test_x_and_y_draw_a_heat_map(swept, rebuild):
    _, trials = swept
    figure = key_figure(rebuild, ("x", "depth"), ("y", "norm.scale"))
    [axes] = [axes for axes in figure.axes if axes.get_title() == "SGC + PairNorm, 100 % missing"]
    own = trials.query("dataset == 'other' and missing_rate == 1 and method == 'sgc_pairnorm'")
    expected = own.pivot_table(index="scale", columns="depth", values="test_acc")
    assert np.asarray(axes.images[0].get_array()) == pytest.approx(expected.to_numpy())


@pytest.mark.slow
def test_two_splits_of_a_dataset_never_share_a_line(run):
    sweep = ["dataset.split=paper,stratified", "dataset.fractions=[0.3,0.3]", "depth=1", "hydra.run.dir=copy"]
    Path("conf/dataset").mkdir(parents=True)
    Path("conf/dataset/other.yaml").write_text("defaults: [synthetic]\nseed: 5\n")
    run("--config-dir=conf", "dataset=synthetic,other", *SMALL, *sweep)
    for key, figures, lines in [("dataset", 1, 2), ("dataset.split", 2, 1)]:
        layout = ReportConfig(title=None, layout="table", figures=True, x=key)
        drawn = draw_figures(read_results([Path("copy")]).arranged(layout), assessment=None)
        by_key = [figure for name, figure in drawn.items() if name.startswith("score-by")]
        points = [len(line.get_xdata()) for figure in by_key for line in figure.axes[0].lines if line.get_gid()]
        assert (len(by_key), points) == (figures, [2] * figures * lines)


def test_methods_as_columns_fill_one_row(rebuild):
    table = first_table(rebuild("report.columns=method"))
    assert len(table) == 2  # one for each missing rate
    assert (table != "").all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize("keys", ["x=method", "x=dataset", "x=missing_rate", "x=method y=dataset", "x=depth y=norm"])
def test_the_command_draws_any_swept_key_without_training(rebuild, keys):
    rebuild(*(f"report.{key}" for key in keys.split()))
    assert list(Path("copy/figures").glob("pairnorm-score-by-*.pdf"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("report.x=adjacency", "not a swept key. Use one of: .*depth"),
        ("report.x=seed", "averaged"),
        ("report.y=depth", "needs another swept key as report.x"),
    ],
)
def test_an_axis_that_does_not_fit_is_refused_before_training(run, rebuild, change, message):
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, "depth=[1,2]", change)
    with pytest.raises(PairNormError, match=message):
        rebuild(change)
    assert not Path("outputs").exists()


def made_up_table(rows, columns, label="GCN + PairNorm-SI", heading="Chameleon (filtered) (accuracy)"):
    scores = [Entry("0.888±0.088†", beside="60", best=True)] * columns
    header = ["method", "missing", *[heading] * columns]
    body = [[Entry(label), Entry("99.5 %"), *scores] for _ in range(rows)]
    return Table(title=f"{label} {rows} {columns}", header=header, rows=body, key_columns=2, group_starts={3})


@pytest.mark.parametrize(("columns", "parts"), [(1, 1), (4, 1), (5, 2), (13, 4)])
def test_a_wide_table_is_split_and_loses_no_score(columns, parts):
    tex = latex([made_up_table(rows=3, columns=columns)])
    assert tex.count(r"\toprule") == parts
    assert tex.count(r"\begin{table*}") == 1
    assert tex.count("0.888") == 3 * columns
    assert tex.count("99.5") == 3 * parts


@needs_tex
@pytest.mark.slow
@pytest.mark.parametrize("preamble", [r"\documentclass{article}", r"\documentclass[12pt]{article}\usepackage{times}"])
def test_no_table_is_wider_than_the_text_or_longer_than_the_page(swept, preamble):
    labels = ["SGC", "GCN + PairNorm-SI", "MW" * 40, "my_own_method hidden=512 train.lr=0.005 " * 3]
    tables = [made_up_table(3, columns, label=label) for columns in range(1, 10) for label in labels]
    tables += [made_up_table(70, 9), made_up_table(2, 3, heading="W" * 60), made_up_table(2, 12, heading="a")]
    for number, table in enumerate(tables):
        table.title = f"Table {number}"
        Path(f"made{number}.tex").write_text(latex([table]))
    for name in ("table", "details", "costs"):
        Path(f"made{name}.tex").write_text(next(swept[0].glob(f"{name}.tex"), swept[0] / "table.tex").read_text())
    inputs = "".join(rf"\input{{{path.stem}}}\clearpage" for path in sorted(Path().glob("made*.tex")))
    page = r"\usepackage{booktabs}\setlength{\textwidth}{5.5in}\setlength{\textheight}{9in}"
    Path("paper.tex").write_text(rf"{preamble}{page}\begin{{document}}{inputs}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], check=True)
    log = Path("paper.log").read_text("latin-1")
    assert "Overfull" not in log
    assert "Float too large" not in log
