"""Follows each split's own choice into the tables, the CSV files, the ensembles and the saved model."""

import json
from pathlib import Path

import pandas as pd
import pytest
from support import SMALL

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.report import write_report

SPLIT = "dataset.split_seed"
RANDOM_SPLITS = [*SMALL, "dataset.split=stratified", "dataset.fractions=[0.2,0.1]"]
SWEEP = [*RANDOM_SPLITS, f"{SPLIT}=[0,1,2,3]", "depth=[1,2,3,4]", "hydra.run.dir=run"]
SEARCH = [*RANDOM_SPLITS, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "train.lr=interval(0.01,0.2)", "depth=2"]


def best_of_each_split(trials, keys=()):
    """Returns the mean scores of each split's best depth. Ties go to the shallower."""
    means = trials.groupby([*keys, SPLIT, "depth"], as_index=False)[["val_acc", "test_acc"]].mean()
    return means.loc[means.val_acc.round(9).groupby([means[key] for key in (*keys, SPLIT)]).idxmax()]


@pytest.mark.parametrize("layout", ["table", "leaderboard"])
def test_a_cell_is_the_mean_of_the_splits_own_choices(run, layout):
    best = best_of_each_split(run(*SWEEP, "seed=[0,1]", f"report.layout={layout}"))
    assert best.depth.nunique() > 1
    usual_depth = best.depth.mode().min()

    choices = pd.read_csv("run/choices.csv")
    assert choices[[SPLIT, "depth", "seeds"]].to_numpy().tolist() == [
        [*row, 2] for row in best[[SPLIT, "depth"]].values
    ]
    assert choices.test_acc.tolist() == pytest.approx(best.test_acc.tolist())
    assert load_run("run").choices.depth.tolist() == best.depth.tolist()

    for name in ["summary.csv", "leaderboard.csv"] if layout == "leaderboard" else ["summary.csv"]:
        [row] = pd.read_csv(f"run/{name}").itertuples()
        assert (row.depth, row.test_acc) == (usual_depth, pytest.approx(best.test_acc.mean()))
    assert rf"{usual_depth}\*" in Path("run/table.md").read_text()
    assert "{*} The splits chose differently" in Path("run/table.tex").read_text().partition(r"\caption")[2]


def test_a_table_without_depths_marks_the_score_of_splits_that_chose_differently(run):
    run(*SWEEP, "seed=[0,1]", "report.show_depth=false")
    [row] = load_run("run").summary.itertuples()
    assert rf"{row.test_acc:.3f}±{row.test_std:.3f}\*" in Path("run/table.md").read_text()


def test_one_split_has_one_choice_and_no_mark(run):
    run(*SMALL, "depth=[1,2]", "hydra.run.dir=run")
    assert pd.read_csv("run/choices.csv").depth.tolist() == pd.read_csv("run/summary.csv").depth.tolist()
    assert "chose differently" not in Path("run/table.md").read_text()


@pytest.mark.slow
def test_the_saved_model_is_its_own_splits_choice(run):
    trials = run(*SWEEP)
    best = best_of_each_split(trials).set_index(SPLIT).depth
    best_on_average = trials.groupby("depth").val_acc.mean().idxmax()
    dissenter = best.index[best != best_on_average][0]
    run(*SWEEP, f"{SPLIT}={[int(dissenter), *best.index.drop(dissenter)]}".replace(" ", ""), "save=true")
    [member] = json.loads(Path("run/model/model.json").read_text())["members"]
    assert member["depth"] == best[dissenter]


@pytest.mark.slow
def test_a_splits_ensemble_is_the_one_that_it_would_have_alone(run):
    ensemble = [*SWEEP, "norm=none,pairnorm", "ensemble=true"]
    together = run(*ensemble).query("model == 'ensemble'")
    assert pd.read_csv("run/choices.csv").query("norm == 'pairnorm'").depth.nunique() > 1
    for split, score in zip(together[SPLIT], together.val_acc, strict=True):
        alone = run(*ensemble, f"{SPLIT}={split}").query("model == 'ensemble'")
        assert alone.val_acc.tolist() == [score]


@pytest.mark.slow
def test_an_ensemble_has_one_row_though_its_members_scale_their_features_differently(run):
    members = ["dataset=choice(synthetic)", "method=gcn3,sgc", "depth=2", "ensemble=true"]
    run(*RANDOM_SPLITS, f"{SPLIT}=[0,1,2,3,4,5]", *members, "hydra.run.dir=run")
    summary = pd.read_csv("run/summary.csv")
    assert summary.method.tolist() == ["gcn3", "sgc", "ensemble"]
    assert "dataset.feature_norm" not in summary


@pytest.mark.parametrize("splits", ["[3,4]", "3,4", "range(3,5)"])
def test_a_search_over_several_splits_is_refused_with_the_loop_that_searches_each(run, splits):
    with pytest.raises(PairNormError, match=rf"for draw in 3 4; do pairnorm \.\.\. {SPLIT}=\$draw"):
        run(*SEARCH, f"{SPLIT}={splits}")
    assert not Path("outputs/store").exists()


def test_a_search_over_a_datasets_own_splits_is_refused(run, real_data):
    texas = ["hydra/sweeper=optuna", "train.lr=interval(0.01,0.2)", "dataset=texas", f"data_root={real_data}"]
    with pytest.raises(PairNormError, match=r"for fold in 0 1 .* 9; do pairnorm \.\.\. dataset.folds=\$fold"):
        run(*texas)
    run(*texas, "dataset.folds=3", "dry_run=true")


@pytest.mark.slow
def test_searches_of_one_split_each_are_joined_into_one_cell(run):
    folders = [Path(run(*SEARCH, f"{SPLIT}={n}", f"hydra.sweeper.sampler.seed={n}").attrs["folder"]) for n in (3, 4)]
    alone = pd.concat(load_run(folder).summary for folder in folders)
    report = write_report(folders, Path("joined"))
    [row] = pd.read_csv("joined/summary.csv").itertuples()
    assert (row.splits, row.test_acc) == (2, pytest.approx(alone.test_acc.mean()))
    assert pd.read_csv("joined/choices.csv")["train.lr"].tolist() == pytest.approx(alone["train.lr"].tolist())
    assert "do not compete" not in report.text


@pytest.mark.parametrize(
    "overrides",
    [
        "norm=none,pairnorm depth=[1,2] select_over=[depth,norm]",
        "model=sgc,mlp depth=[1,2] select_over=[depth,model]",
        "model=mlp,appnp select_over=[model]",
        "method=sgc_pairnorm,label_propagation depth=[1,2] select_over=[depth,method]",
    ],
)
def test_what_comes_with_a_chosen_norm_model_or_method_is_chosen_with_it(run, overrides):
    trials = run(*RANDOM_SPLITS, f"{SPLIT}=[0,1]", *overrides.split(), "hydra.run.dir=run")
    best = trials.groupby(SPLIT).val_acc.max()
    assert pd.read_csv("run/summary.csv").val_acc.tolist() == [pytest.approx(best.mean())]


def test_a_swept_norm_keeps_its_rows_beside_a_chosen_model(run):
    run(*SMALL, "model=sgc,mlp", "norm=none,pairnorm", "depth=2", "select_over=[model]", "hydra.run.dir=run")
    assert pd.read_csv("run/summary.csv").norm.tolist() == ["none", "pairnorm"]
