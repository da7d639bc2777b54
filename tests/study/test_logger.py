"""Checks what `logger._target_` is told, and that it changes nothing."""

import own_training
import pandas as pd
import pytest
from support import SMALL, entries

from pairnorm_exp import PairNormError

SWEEP = [*SMALL, "model=gcn", "depth=[1,2]", "missing_rate=0,0.5"]


def logged():
    return [entry for entry in own_training.SEEN if len(entry) == 3]


@pytest.fixture(autouse=True)
def _nothing_seen():
    own_training.SEEN.clear()


@pytest.mark.slow
def test_it_gets_each_trial_once_and_changes_no_key_and_no_number(run):
    with_logger = run(*SWEEP, "logger._target_=own_training.Logger", "+logger.name=mine", "hydra.run.dir=run")
    assert own_training.SEEN[0] == ("run", "mine") and own_training.SEEN[-1] == "closed"
    found = [(settings["missing_rate"], settings["depth"], scores["val_acc"]) for settings, scores, _ in logged()]
    assert found == list(with_logger[["missing_rate", "depth", "val_acc"]].itertuples(index=False, name=None))
    assert all(curves is None for _, _, curves in logged())

    pd.testing.assert_frame_equal(run(*SWEEP, "store=other"), with_logger)
    assert [path.name for path in entries("other")] == [path.name for path in entries()]


@pytest.mark.slow
def test_stored_trials_and_ensembles_are_logged_with_their_curves(run):
    sweep = [*SMALL, "model=gcn,sgc", "depth=2", "diagnose=true", "ensemble=true"]
    run(*sweep)
    run(*sweep, "logger._target_=own_training.Logger", "hydra.run.dir=run")
    curves = {settings["model"]: curves for settings, _, curves in logged()}
    assert list(curves) == ["gcn", "sgc", "ensemble"]
    history = pd.read_csv("run/history.csv").query("model == 'gcn'")
    pd.testing.assert_frame_equal(curves["gcn"], history[["epoch", "train_loss", "val_loss", "val_acc"]])


@pytest.mark.slow
def test_a_failing_logger_costs_no_trial(run, capsys):
    assert set(run(*SWEEP, "logger._target_=own_training.FailingLogger").status) == {"ok"}
    assert capsys.readouterr().err.count("own_training.FailingLogger failed (OSError: the server is down)") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("logger._target_=own_training.Mute", r"Mute has to be a class with a method log\(self"),
        ("logger._target_=own_training.Logger +logger.nme=1", "own_training.Logger cannot be built.*nme"),
        ("logger._target_=null,own_training.Logger", "logger holds for the whole sweep"),
    ],
)
def test_a_logger_that_could_not_work_is_refused_before_training(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*SWEEP, *overrides.split())
    assert not entries()


@pytest.mark.slow
def test_it_runs_in_the_commands_process_under_a_launcher(run):
    run(*SWEEP, "logger._target_=own_training.Logger", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    assert len(logged()) == 4
