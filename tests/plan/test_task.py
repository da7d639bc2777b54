"""One definition of a task decides what may be chosen, combined and saved."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, SMALL, planned

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.report.figures import draw_figures
from pairnorm_exp.report.naming import row_label
from pairnorm_exp.study.select.comparisons import is_still_rising
from pairnorm_exp.study.select.results import read_results

NODES = ROOT / "examples/cold_start/nodes.csv"
EDGES = ROOT / "examples/cold_start/edges.csv"
OF_THE_TASK = [
    "missing_pattern=outside_train,entries",
    "missing_pattern=entries missing_pattern.spare_train=true,false",
    "missing_rate=0.2,0.8",
    "dataset.split=stratified dataset.fractions=[0.2,0.2],[0.6,0.2]",
    "dataset.largest_component=false,true",
    "dataset.split=public,stratified",
    "dataset.seed=0,1",
    "select_by=val_acc,val_loss",
]


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["predict", "save"])
@pytest.mark.parametrize("sweep", OF_THE_TASK)
def test_one_model_is_never_chosen_among_several_tasks(run, sweep, keep):
    swept_key = sweep.split()[-1].partition("=")[0]
    with pytest.raises(PairNormError, match=f"{keep}=true needs one task, .* several values of {swept_key}\\. "):
        run(*SMALL, "missing_rate=0.5", *sweep.split(), f"{keep}=true")
    assert not Path("outputs").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "sweep",
    ["dataset.ignore=[],[age]", "dataset.feature_norm=none,standardize", "dataset.split_seed=0,1", "seed=0,1"],
)
def test_methods_and_repeats_of_one_task_give_one_model(run, sweep):
    trials = run(
        "dataset=files",
        f"dataset.nodes={NODES}",
        f"dataset.edges={EDGES}",
        "depth=1",
        sweep,
        "predict=true",
        "hydra.run.dir=run",
    )
    again = load_run("run").predict(NODES, EDGES)
    assert len(trials) == 2
    assert again.predicted.tolist() == pd.read_csv("run/predictions.csv").predicted.tolist()


@pytest.mark.slow
def test_each_task_gets_its_own_ensemble_and_ranking_and_none_is_assessed_as_the_best(run):
    methods = ["method=sgc,label_propagation", "depth=2", "ensemble=true", "report.layout=leaderboard"]
    run(*SMALL, *methods, "missing_rate=0.5", "missing_pattern=outside_train,entries", "hydra.run.dir=run")
    board = pd.read_csv("run/leaderboard.csv")
    for _, ranking in board.groupby("missing_pattern"):
        assert sorted(ranking.method) == ["ensemble", "label_propagation", "sgc"]
        assert ranking["rank"].tolist() == [1, 2, 3]
    assert board.missing_pattern.nunique() == 2 and not Path("run/assessment.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("columns", ["missing_rate", "model", "norm", "depth"])
def test_an_ensemble_has_no_norm_or_depth_and_a_row_of_its_own_in_any_layout(run, columns):
    sweep = ["model=sgc,gcn", "norm=none,pairnorm", "depth=[2,3]", "ensemble=true", f"report.columns={columns}"]
    trials = run(*SMALL, *sweep, "report.figures=true", "hydra.run.dir=run")
    is_ensemble = trials.model == "ensemble"
    assert is_ensemble.sum() == 1
    for column in ("norm", "depth", "adjacency"):
        assert trials[column].isna().tolist() == is_ensemble.tolist()
    assert ",gcn,none,,2," in Path("run/results.csv").read_text()
    assert "\n| ensemble" in Path("run/table.md").read_text().lower()


@pytest.mark.slow
def test_an_ensemble_is_named_and_drawn_where_validation_may_choose_it(run):
    run(*SMALL, "model=sgc,gcn", "norm=none,pairnorm", "depth=[2,3,4]", "ensemble=true", "hydra.run.dir=run")
    by_norm = read_results([Path("run")], select_over=["model", "depth"])
    assert [row_label(cell, by_norm) for cell in by_norm.cells] == ["none", "pairnorm", "ensemble"]

    together = read_results([Path("run")], select_over=["model", "norm", "depth"])
    trials = together.frame
    won = together.narrowed_to(trials.assign(val_acc=trials.val_acc.mask(trials.model == "ensemble", 1.0)))
    [cell] = won.cells
    assert cell.usual_choice.model == "ensemble" and not is_still_rising(cell, "depth")
    assert not any("depth" in title for title in draw_figures(won, None))

    ranked = read_results([Path("run")])
    figures = draw_figures(ranked.arranged(replace(ranked.report, layout="leaderboard")), None)
    [by_time] = [figure for title, figure in figures.items() if "time" in title]
    assert "Ensemble" in [line.get_label() for line in by_time.axes[0].lines]


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ("missing_pattern=entries", "task"),
        ("dataset.largest_component=true", "task"),
        ("select_by=val_loss", "task"),
        ("dataset.feature_norm=none", "method"),
        ("adjacency=sym", "method"),
        ("train.lr=0.1", "method"),
        ("seed=1", "repeat"),
        ("dataset.split_seed=1", "repeat"),
    ],
)
def test_a_setting_belongs_to_one_part_of_a_trial(change, part):
    _, [before] = planned("depth=2")
    _, [after] = planned("depth=2", change)
    assert [name for name in ("task", "method", "repeat") if getattr(before, name) != getattr(after, name)] == [part]


@pytest.mark.parametrize("filling", ["feature_propagation", "pcfi", "fisf"])
def test_a_filling_that_has_moved_is_hashed_under_its_first_name(filling):
    _, [trial, *_] = planned(f"impute={filling}")
    assert trial.describe()["inputs"]["impute"]["target"] == f"pairnorm_exp.data.impute.{filling}"
