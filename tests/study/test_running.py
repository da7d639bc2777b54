"""Checks the two typed calls, which the commands and the estimators are built on."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from support import SMALL

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.kernels import clock, progress
from pairnorm_exp.study import timing
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.study.events import EnsemblesFitted, EpochEnded, TrialEnded
from pairnorm_exp.study.planning import plan_trials
from pairnorm_exp.study.running import run_trials
from pairnorm_exp.study.store.trials import Store
from pairnorm_exp.tabular.fitting import fit_model
from pairnorm_exp.train.methods.neighbours import Neighbours


def planned(*overrides):
    datasets = Datasets()
    return plan_trials(compose_jobs([*SMALL, "train.epochs=15", *overrides]), datasets), datasets


def test_run_trials_gives_the_commands_numbers_and_neither_prints_nor_writes(run, capsys):
    sweep = ["model=gcn", "depth=[2,3]", "seed=[0,1]"]
    trials, datasets = planned(*sweep)
    events = []
    before = list(sys.path), list(sys.argv)
    records = run_trials(trials, datasets, on_event=events.append)
    assert (sys.path, sys.argv) == before
    assert capsys.readouterr() == ("", "")
    assert not list(Path().iterdir())
    assert sum(isinstance(event, TrialEnded) for event in events) == 4
    assert sum(isinstance(event, EpochEnded) for event in events) == 4 * 15
    assert [records[one.key].result.scores["test_acc"] for one in trials] == run(*SMALL, *sweep).test_acc.tolist()


def test_an_executor_gets_only_the_trials_that_the_store_lacks():
    trials, datasets = planned("depth=[1,2,3]")
    store = Store()
    run_trials(trials[:2], datasets, store)
    given = []

    def executor(missing):
        given.extend(missing)
        return run_trials(missing, datasets, store)

    assert set(run_trials(trials, datasets, store, executor)) == {one.key for one in trials}
    assert given == trials[2:]


def test_a_failed_trial_is_not_tried_again_with_the_same_store():
    trials, datasets = planned("model=gcn", "depth=2", "train.weight_decay=1e30")
    store = Store()
    events = []
    for _ in range(2):
        [record] = run_trials(trials, datasets, store, on_event=events.append).values()
        assert record.status == "failed"
    assert [event.is_reused for event in events if isinstance(event, TrialEnded)] == [False, True]


def test_fit_model_returns_the_model_that_the_command_saves(run, capsys):
    sweep = ["method=sgc,label_propagation", "depth=[2,4]", "ensemble=true", "predict=true"]
    events = []
    chosen = fit_model(*planned(*sweep), on_event=events.append)
    assert capsys.readouterr() == ("", "")
    assert not list(Path().iterdir())
    assert sum(isinstance(event, EnsemblesFitted) for event in events) == 1

    run(*SMALL, *sweep, "hydra.run.dir=run")
    ours = chosen.delivery.predictions(explain=False, tell=print)
    assert ours.confidence.tolist() == pd.read_parquet("run/predictions.parquet").confidence.tolist()


def test_the_time_of_all_trials_follows_from_a_few_epochs_of_one(monkeypatch):
    """The clock is simulated: an epoch takes a second for each layer."""
    now = [0.0]
    monkeypatch.setattr(clock, "now", lambda: now[0])

    def fit_group(graph, trials, *_):
        [trial] = trials
        for epoch in range(1, 1001):
            now[0] += trial.method.depth
            progress.report_epoch(epoch, 1000)
        yield

    monkeypatch.setattr(timing, "fit_group", fit_group)
    trials, datasets = planned("model=gcn", "depth=[2,4,6]", "seed=[0,1]", "train.epochs=1000")
    assert timing.measure_seconds(trials, datasets) == pytest.approx(2 * (2 + 4 + 6) * 1000)
    assert now[0] == 3 * 4


@pytest.mark.parametrize("model", ["sgc", "gcn", "trees", "label_propagation"])
def test_a_dry_run_says_how_long_trials_take_that_would_run_for_hours(run, model):
    log = run(*SMALL, f"model={model}", "depth=2", "train.epochs=10000000", "dry_run=true", quiet=True).attrs["log"]
    assert "Judged by a few epochs here, they take about" in log
    assert not Path("outputs").exists()


def test_a_dry_run_times_only_some_steps_of_label_propagation(run, monkeypatch):
    steps = []
    symmetric = Neighbours.symmetric
    monkeypatch.setattr(Neighbours, "symmetric", lambda *arguments: steps.append(1) or symmetric(*arguments))
    monkeypatch.setattr("pairnorm_exp.study.timing._FEWEST_SECONDS", 0)
    run(*SMALL, "model=label_propagation", "depth=500", "dry_run=true")
    assert 0 < len(steps) < 500
