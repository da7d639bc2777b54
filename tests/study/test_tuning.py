"""Checks `tune=N`: the draws, the two rounds, and the spaces in the YAML files."""

import math
import shlex
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, SMALL, entries

import pairnorm_exp
from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.cli.composition import Composer
from pairnorm_exp.study.candidates import Choice, Interval, draw_candidates
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.study.planning import plan_trials

SPLIT = "dataset.split_seed"
SPACE = {"lr": Interval(0.001, 0.05, is_log=True), "dropout": Interval(0.0, 0.8), "hidden": Choice([16, 32, 64])}
QUICK_SGC = [*SMALL, "method=sgc_pairnorm", "hydra.run.dir=run"]


def candidates(*overrides):
    """Returns what is drawn for each candidate, as dicts of texts."""
    return [dict(line.split("=") for line in job.chosen) for job in compose_jobs([*SMALL, *overrides])]


def write_method(text):
    Path("conf/method").mkdir(parents=True)
    Path("conf/method/ours.yaml").write_text(f"# @package _global_\ndefaults:\n  - override /model: gcn\n{text}")
    return ["--config-dir=conf", "method=ours"]


@given(st.integers(1, 40), st.integers(0, 40))
def test_a_larger_budget_keeps_the_candidates_of_a_smaller_one(count, more):
    assert draw_candidates(SPACE, count + more)[:count] == draw_candidates(SPACE, count)


def test_draws_have_three_digits_and_cover_each_range_evenly():
    drawn = pd.DataFrame(draw_candidates(SPACE, 64))
    assert all(float(f"{value:.3g}") == value for value in [*drawn.lr, *drawn.dropout])
    assert drawn.lr.between(0.001, 0.05).all()
    assert drawn.dropout.between(0, 0.8, inclusive="left").all()
    for places in (drawn.dropout / 0.8, (drawn.lr / 0.001).map(math.log) / math.log(50)):
        assert (places * 4).astype(int).value_counts().between(15, 17).all()


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 40))
def test_a_space_with_few_points_is_tried_whole(values, last, count):
    drawn = draw_candidates({"a": Choice(range(values)), "b": Interval(0, last)}, count)
    assert len({tuple(point.values()) for point in drawn}) == len(drawn) == min(count, values * (last + 1))


def test_the_draws_are_the_same_in_every_release():
    assert draw_candidates(SPACE, 2) == [
        {"lr": 0.0409, "dropout": 0.272, "hidden": 32},
        {"lr": 0.00579, "dropout": 0.672, "hidden": 64},
    ]


def test_methods_draw_the_shared_keys_alike_and_add_their_own():
    gcn, gcnii = candidates("method=gcn_pairnorm", "tune=3"), candidates("method=gcnii", "tune=3")
    shared = ["train.lr", "train.weight_decay", "model.dropout"]
    assert [[one[key] for key in shared] for one in gcn] == [[one[key] for key in shared] for one in gcnii]
    assert set(gcn[0]) == {*shared, "depth", "model.hidden", "norm.scale"}
    assert set(gcnii[0]) == {*shared, "depth", "model.alpha", "model.theta"}


@pytest.mark.parametrize("depths", ["depth=[2,4,6,8]", "depth=2,4,6,8"])
def test_a_longer_list_of_depths_buys_no_more_trials(depths):
    drawn = candidates("method=gcn", "tune=8", depths)
    assert sorted(one["depth"] for one in drawn) == sorted("22446688")


def test_with_a_column_for_each_depth_each_gets_all_the_candidates(run):
    run(*QUICK_SGC, "tune=3", "depth=[1,2]", "report.columns=depth", "seed=[0,1]")
    summary = load_run("run").summary
    assert summary[["depth", "candidates", "seeds", "gaps"]].to_numpy().tolist() == [[1, 3, 2, 0], [2, 3, 2, 0]]


def test_a_key_of_the_command_line_is_not_drawn():
    drawn = candidates("method=gcn", "tune=3", "train.lr=0.1,0.2", "model.hidden=8")
    assert len(drawn) == 6
    assert set(drawn[0]) == {"train.weight_decay", "model.dropout", "depth"}


def test_the_lists_of_a_methods_filling_are_drawn_too():
    jobs = compose_jobs([*SMALL, "method=gcn3_pcfi", "tune=4"])
    assert sum(job.size for job in jobs) == 4


def test_a_plug_in_gets_the_shared_ranges_that_apply_to_it():
    [drawn] = candidates("model=torch_geometric.nn.GCN", "+model.hidden_channels=8", "depth=2", "tune=1")
    assert set(drawn) == {"train.lr", "train.weight_decay", "+model.dropout", "depth"}


def test_a_methods_space_adds_replaces_and_removes():
    space = "space:\n  train: {lr: 'choice(0.5)', weight_decay: null}\n  model: {residual: 'int(interval(1,1000))'}"
    [drawn] = candidates(*write_method(space), "tune=1")
    assert drawn["train.lr"] == "0.5"
    assert 1 <= int(drawn["model.residual"]) <= 1000
    assert "train.weight_decay" not in drawn


def test_a_value_that_follows_a_drawn_key_follows_each_draw():
    jobs = compose_jobs([*SMALL, *write_method("model:\n  input_dropout: ${.dropout}"), "tune=3"])
    options = [job.config.model.options for job in jobs]
    assert [one["input_dropout"] for one in options] == [one["dropout"] for one in options]
    assert len({one["dropout"] for one in options}) == 3


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("missing_rate: interval(0,1)", "has missing_rate, which defines the task"),
        ("seed: choice(1,2)", "has seed, which defines the task"),
        ("model: {alpha: 'choice(1,2)'}", "has model.alpha, which is none of its keys"),
        ("lr: choice(1,2)", "Did you mean train.lr"),
        ("model: {hidden: 'interval(16,64)'}", r"space of method=ours: .* write int\(interval"),
        ("norm: choice(none,pairnorm)", "has norm, which is a group"),
        ("threads: choice(1,2)", "changes no result"),
        ("train: {lr: 'tag(log,interval(0,1))'}", "which is no range"),
        ("train: {lr: 'interval(1'}", "which is no range"),
        ("model: {dropout: 'interval(1,2)'}", "model.dropout=1.* is not at least 0 and below 1"),
    ],
)
def test_a_space_that_cannot_work_is_refused_before_anything_trains(run, space, message):
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, *write_method(f"space:\n  {space}"), "tune=2")
    assert not Path("outputs").exists()


def test_the_first_seed_chooses_in_each_split_and_only_winners_get_the_others(run):
    splits = ["dataset.split=stratified", "dataset.fractions=[0.2,0.1]", f"{SPLIT}=[0,1,2]"]
    trials = run(*QUICK_SGC, *splits, "tune=5", "seed=[7,1,2]")
    settings = ["train.lr", "model.dropout", "depth", "scale"]
    test_scores = []
    for _, split in trials.groupby(SPLIT):
        first = split[split.seed == 7]
        winner = first.sort_values(["val_acc", "depth", "scale"], ascending=[False, True, True]).iloc[0]
        others = split[split.seed != 7]
        assert (len(first), sorted(others.seed)) == (5, [1, 2])
        assert (others[settings] == winner[settings]).all(axis=None)
        test_scores += [winner.test_acc, *others.test_acc]
    [row] = load_run("run").summary.itertuples()
    assert (row.candidates, row.seeds, row.gaps) == (5, 3, 0)
    assert row.test_acc == pytest.approx(sum(test_scores) / 9)


def test_seeds_with_commas_give_the_same_table_as_a_list(run):
    tables = []
    for seeds in ("seed=[0,1]", "seed=0,1"):
        assert len(run(*QUICK_SGC, "tune=3", seeds)) == 4
        tables.append(load_run("run").summary)
    pd.testing.assert_frame_equal(*tables)


def test_a_larger_budget_trains_only_its_new_candidates(run):
    run(*QUICK_SGC, "tune=3")
    assert "5 trials: 3 reused from the store" in run(*QUICK_SGC, "tune=5", quiet=True).attrs["log"]


def test_the_command_of_a_choice_finds_just_its_trials_in_the_store(run):
    run(*SMALL, *write_method("depth: [2, 3]"), "tune=2", "seed=[0,1]", "hydra.run.dir=run")
    [choice] = pd.read_csv("run/choices.csv").itertuples()
    stored = entries()
    again = pairnorm_exp.run(shlex.split(choice.command)[1:])
    assert len(again) == 2
    assert again.test_acc.mean() == pytest.approx(choice.test_acc)
    assert entries() == stored


def test_a_candidate_that_diverges_just_loses(run):
    space = write_method(
        "depth: 2\nshared_space: null\nspace:\n  train: {weight_decay: [1.0e+30, 0]}\n  model: {hidden: null}"
    )
    trials = run(*SMALL, *space, "tune=2", "seed=[0,1]", "hydra.run.dir=run", quiet=True)
    assert sorted(trials.status) == ["diverged", "ok", "ok"]
    assert load_run("run").summary.gaps.tolist() == [0]
    assert "failed" not in trials.attrs["log"]


def test_a_tuned_sweep_saves_its_winner_and_joins_an_ensemble(run):
    trials = run(*SMALL, "method=sgc,label_propagation", "tune=2", "seed=[0,1]", "ensemble=true", "predict=true")
    assert (trials.model == "ensemble").sum() == 2
    assert len(pd.read_csv(Path(trials.attrs["folder"], "predictions.csv"))) == 250


@pytest.mark.slow
def test_a_launchers_workers_give_the_same_table(run):
    sweep = [*SMALL, "method=sgc,sgc_pairnorm", "tune=3", "seed=[0,1]", "store=null"]
    pd.testing.assert_frame_equal(run(*sweep), run(*sweep, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"))


def test_hydra_composes_no_candidate(monkeypatch):
    composed = []
    job = Composer.job
    monkeypatch.setattr(Composer, "job", lambda self, lines: composed.append(lines) or job(self, lines))
    assert len(compose_jobs([*SMALL, "method=gcn,tuned_gcn", "tune=50"])) == 100
    assert len(composed) == 2


@pytest.mark.parametrize("model", ["sgc", "gcn", "gat"])
def test_the_fast_paths_take_every_candidate_of_the_built_in_spaces(model):
    jobs = compose_jobs([*SMALL, f"model={model}", "norm=none,pairnorm,pairnorm_si", "tune=40", "device=cpu"])
    assert all(planned.expected.path(planned.trial) for planned in plan_trials(jobs, Datasets()))


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted(path.stem for path in (ROOT / "conf/method").glob("*.yaml")))
def test_every_built_in_method_has_a_space_of_valid_candidates(method):
    trials = plan_trials(compose_jobs([*SMALL, f"method={method}", "tune=6"]), Datasets())
    assert len({planned.key for planned in trials}) == (4 if method == "iterative" else 6)  # it has only depths


@pytest.mark.parametrize("override", ["tune=3", "report.columns=depth"])
def test_a_search_refuses_tune_and_a_column_for_each_depth(run, override):
    with pytest.raises(PairNormError, match="tune"):
        run(*SMALL, "hydra/sweeper=optuna", "train.lr=interval(0.01,0.2)", override)


def test_two_rows_may_have_the_same_winner(run):
    same_as_gcn = write_method("depth: [2, 4, 6, 10]\ntrain: {patience: 100}")
    run(*same_as_gcn, *SMALL, "method=gcn,ours", "norm=none", "tune=2", "seed=[0,1]", "hydra.run.dir=run")
    assert load_run("run").summary.seeds.tolist() == [2, 2]


def test_the_command_of_a_choice_works_in_a_preset_with_a_baseline(run):
    sweep = ["experiment=fair", "dataset=synthetic", "missing_rate=0", "dataset.folds=null", "depth=2", "tune=2"]
    run(*sweep, *SMALL, "method=gcn,sgc", "hydra.run.dir=run")
    choice = load_run("run").choices.iloc[-1]
    assert pairnorm_exp.run(shlex.split(choice.command)[1:]).test_acc.tolist() == [choice.test_acc]


def test_a_baseline_does_not_stand_for_another_method_with_the_same_model(run):
    sweep = ["experiment=fair", "dataset=synthetic", "missing_rate=0", "dataset.folds=null", "depth=2", "tune=2"]
    with pytest.raises(PairNormError, match=r"baseline=gcn names no row.*report\.baseline=null"):
        run(*sweep, *SMALL, "method=gcn_pairnorm,sgc")


def test_a_figure_against_a_drawn_key_is_refused_if_only_winners_have_all_seeds(run):
    with pytest.raises(PairNormError, match=r"cannot show each value of train\.lr"):
        run(*QUICK_SGC, "tune=3", "seed=[0,1]", "report.x=train.lr")


def test_the_command_line_may_change_a_space():
    drawn = candidates("method=gcn", "tune=4", "space.train.lr=interval(0.5,0.6)", "space.model.hidden=null")
    assert all(0.5 <= float(one["train.lr"]) < 0.6 and "model.hidden" not in one for one in drawn)
