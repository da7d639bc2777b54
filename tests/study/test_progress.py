"""Checks that a long trial shows how far it has got, and that a single trial is trained once."""

import re

import pandas as pd
import pytest
from support import SMALL, entries, wait_until

from pairnorm_exp.cli import heartbeat, progress
from pairnorm_exp.cli.heartbeat import Beat, Heartbeats
from pairnorm_exp.study import training


@pytest.fixture
def beats(monkeypatch):
    """Returns a list that gets each (key, epoch, epochs) that a trial tells."""
    told = []
    monkeypatch.setattr(Heartbeats, "beat", lambda _, *beat: told.append(beat))
    return told


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        "model=gcn threads=1",
        "model=gcn threads=2",
        "model=sage",
        "model=sgc threads=2 train.epochs=70",
        "model=label_gnn",
        "model=trees",
    ],
)
def test_a_trial_tells_its_epochs_under_its_own_key(run, beats, overrides):
    trials = run(*SMALL, "depth=2", "seed=[0,1]", "train.epochs=12", *overrides.split())
    epochs_by_key = {}
    for key, epoch, epochs in beats:
        assert epoch <= epochs
        epochs_by_key.setdefault(key, []).append(epoch)
    assert set(epochs_by_key) == {path.stem for path in entries()}
    assert len(epochs_by_key) == len(trials)
    assert all(len(epochs) > 1 and epochs == sorted(set(epochs)) for epochs in epochs_by_key.values())


def test_only_a_trial_that_has_run_for_a_while_writes_its_epoch(tmp_path, monkeypatch):
    now = [100.0]
    monkeypatch.setattr(heartbeat.time, "monotonic", lambda: now[0])
    writer, reader = Heartbeats(tmp_path / "beats"), Heartbeats(tmp_path / "beats")
    writer.beat("a", 1, 50)
    assert reader.read() == {}
    now[0] += 6
    writer.beat("a", 2, 50)
    writer.beat("a", 3, 50)
    writer.beat("b", 1, 9)
    assert reader.read() == {"a": Beat(2, 50)}
    writer.end("a")
    writer.end("b")
    assert reader.read() == {}


def test_the_display_shows_the_epoch_of_a_running_trial(run, monkeypatch, capsys):
    monkeypatch.setattr(heartbeat, "_EVERY", 0)
    monkeypatch.setattr(progress, "_LINE_OF_EPOCHS_EVERY", 0)
    lines = []
    write_line = progress._Progress._line
    monkeypatch.setattr(progress._Progress, "_line", lambda self: lines.append(write_line(self)) or lines[-1])
    beat = Heartbeats.beat

    def beat_and_wait_at_the_third(self, key, epoch, epochs):
        beat(self, key, epoch, epochs)
        if epoch == 3:
            wait_until(lambda: any("epoch 3" in line for line in lines))

    monkeypatch.setattr(Heartbeats, "beat", beat_and_wait_at_the_third)
    run(*SMALL, "model=gcn", "depth=2")
    shown = capsys.readouterr().err
    assert re.search(r"0/1 trials in \d+ s, at epoch 3 of 15; about \d+ s left without an early stop\n", shown)
    assert re.search(r"1/1 trials in \d+ s\n", shown)


@pytest.mark.slow
@pytest.mark.parametrize(("overrides", "fits"), [("depth=2", 1), ("depth=2 store=null", 1), ("depth=[1,2]", 3)])
def test_only_a_trial_that_was_chosen_among_several_is_trained_again_for_its_weights(run, monkeypatch, overrides, fits):
    fitted = []
    fit_group = training.fit_group
    monkeypatch.setattr(
        training, "fit_group", lambda graph, trials, *rest: fitted.extend(trials) or fit_group(graph, trials, *rest)
    )
    run(*SMALL, "model=gcn", "predict=true", "hydra.run.dir=run", *overrides.split())
    assert len(fitted) == fits
    assert len(pd.read_csv("run/predictions.csv")) == 250
