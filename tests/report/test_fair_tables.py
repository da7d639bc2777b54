"""Checks what a table says of its rows' budgets, and that it has one rule for "better"."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import SMALL

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.report import write_report
from pairnorm_exp.study.store.manifest import read_manifest


def joined(*folders, **changes):
    """Writes the report of these folders to out/, and returns its text as one line."""
    layout = replace(read_manifest(Path(folders[0])).report, **changes) if changes else None
    return " ".join(write_report([Path(folder) for folder in folders], Path("out"), layout).text.split())


def captions(file):
    return re.findall(r"\\caption\{(.*)\}", Path("out", file).read_text())


def test_a_caption_states_a_budget_that_all_rows_had(run):
    run(*SMALL, "method=sgc,sgc_pairnorm", "tune=3", "hydra.run.dir=run")
    text = joined("run")
    assert "Each cell had 3 candidates." in text
    assert "scale (only for sgc_pairnorm)" in text
    assert "top of its grid" not in text
    assert "Each cell had 3 candidates." in captions("table.tex")[0]


@pytest.mark.parametrize("layout", ["table", "leaderboard"])
def test_a_join_says_that_its_rows_had_different_budgets(run, layout):
    run(*SMALL, "method=sgc", "depth=[1,2,3,4]", f"report.layout={layout}", "hydra.run.dir=four")
    run(*SMALL, "method=mlp", "depth=2", "hydra.run.dir=one")
    text = joined("four", "one")
    assert "The rows had different budgets: 1 candidate for mlp; 4 candidates for sgc." in text
    assert "different budgets: 1 candidate for MLP; 4 candidates for SGC." in captions("table.tex")[0]
    assert ("Chosen by validation: depth (only for sgc)." in text) == (layout == "table")
    assert pd.read_csv("out/summary.csv").candidates.tolist() == [4, 1]


def test_the_figure_has_the_winners_scores_for_each_smaller_budget(run):
    splits = ["dataset.split=stratified", "dataset.fractions=[0.2,0.2]", "dataset.split_seed=[0,1]"]
    sweep = [*SMALL, *splits, "method=sgc_pairnorm"]
    run(*sweep, "tune=5", "seed=[0,1]", "hydra.run.dir=run")
    [(name, figure)] = load_run("run").figures.items()
    assert "score-by-budget" in name
    validation, test = (axes.lines[0].get_ydata() for axes in figure.axes)
    assert len(test) == 5
    for budget in (1, 3, 5):
        run(*sweep, f"tune={budget}", "hydra.run.dir=smaller")
        [row] = load_run("smaller").summary.itertuples()
        assert (validation[budget - 1], test[budget - 1]) == pytest.approx((row.val_acc, row.test_acc))


def test_a_pair_gets_the_same_verdict_with_and_without_a_baseline(run):
    sweep = ["norm=none,pairnorm", "depth=32", "missing_rate=0,1", "seed=[0,1,2,3]", "train.epochs=60"]
    run(*SMALL, *sweep, "hydra.run.dir=run")
    row = r"sgc \+ pairnorm \d+ % [+-]\S+ \[.*?\] \S+(?: better on this split)?"
    by_default = re.findall(row, joined("run"))
    assert len(by_default) == 2
    assert any("better on this split" in line for line in by_default)
    for file in ("report.html", "details.tex"):
        assert "better on this split" in Path("out", file).read_text()
    assert "Another split may give another result." in captions("details.tex")[0]
    assert re.findall(row, joined("run", baseline="none")) == by_default


def test_a_baseline_holds_in_either_order_of_a_join(run):
    run(*SMALL, "method=sgc,mlp", "depth=2", "report.baseline=sgc", "hydra.run.dir=with")
    run(*SMALL, "method=gcn", "depth=2", "hydra.run.dir=without")
    for folders in (["with", "without"], ["without", "with"]):
        joined(*folders)
        assert sorted(pd.read_csv("out/comparisons.csv").method) == ["gcn", "mlp"]


def test_a_baseline_that_gives_no_comparison_is_refused(run):
    with pytest.raises(PairNormError, match="gives no comparison, because no other row"):
        run(*SMALL, "method=sgc", "report.baseline=sgc")
    assert not Path("outputs").exists()
    run(*SMALL, "method=sgc", "depth=2", "hydra.run.dir=first")
    run(*SMALL, "method=mlp", "depth=2", "seed=1", "hydra.run.dir=second")
    with pytest.raises(PairNormError, match="gives no comparison, because it shares no seed"):
        joined("first", "second", baseline="sgc")


def test_a_method_and_a_model_of_one_name_keep_a_row_each(run):
    first = run(*SMALL, "method=gcn", "depth=2", "train.lr=0.05", "hydra.run.dir=method")
    second = run(*SMALL, "model=gcn", "norm=none", "depth=2", "hydra.run.dir=model")
    text = joined("method", "model")
    assert f" gcn {first.test_acc[0]:.3f} depth 2 model=gcn {second.test_acc[0]:.3f}" in text
    assert all(name in Path("out/table.tex").read_text() for name in ("GCN (gcn)", "GCN (model=gcn)"))


def test_a_filter_that_changes_a_tuned_winner_needs_its_other_seeds(run):
    sweep = [*SMALL, "method=sgc", "depth=[1,2]", "tune=4", "seed=[0,1]", "hydra.run.dir=run"]
    run(*sweep)
    loser = 3 - load_run("run").summary.depth[0]
    with pytest.raises(PairNormError, match="those have only their first seed"):
        joined("run", only={"depth": [str(loser)]})
    run(*sweep, f"report.only.depth={loser}")
    assert load_run("run").summary[["depth", "seeds"]].to_numpy().tolist() == [[loser, 2]]
