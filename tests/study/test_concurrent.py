"""Calls of run() and predict() from several threads of one program."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
from support import SMALL, small_data

from pairnorm_exp import load_run

TRAINING = threading.Event()
PRINTED = threading.Event()


class Talking(torch.nn.Module):
    """A norm that prints, and waits until another thread has printed too."""

    def forward(self, x):
        print("from the plug-in")
        TRAINING.set()
        assert PRINTED.wait(timeout=60)
        return x


@pytest.mark.slow
def test_runs_on_several_threads_all_succeed_with_their_own_numbers_and_logs(run):
    commands = [
        [*SMALL, "store=null", "model=gcn", "depth=2"],
        [*SMALL, "store=null", "model=gat", "depth=[2,3]"],
        [*SMALL, "store=null", "model=sgc", "depth=1", "seed=0,1,2"],
    ]
    alone = [run(*command) for command in commands]
    streams = (sys.stdout, sys.stderr)
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(lambda command: run(*command, quiet=True), commands))
    assert (sys.stdout, sys.stderr) == streams
    for count, (expected, found) in enumerate(zip(alone, together, strict=True), 1):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
        assert found.attrs["log"].count("to compute") == 1 and f"{count} to compute" in found.attrs["log"]


def test_a_quiet_run_keeps_what_its_plug_in_prints_and_leaves_other_threads_alone(run, capsys):
    with ThreadPoolExecutor(1) as threads:
        future = threads.submit(run, *SMALL, f"norm._target_={__name__}.Talking", "depth=1", quiet=True)
        assert TRAINING.wait(timeout=60)
        print("from another thread")
        PRINTED.set()
        log = future.result().attrs["log"]
    assert "from the plug-in" in log and "another thread" not in log
    assert capsys.readouterr() == ("from another thread\n", "")


@pytest.mark.slow
def test_predicting_beside_a_run_changes_the_numbers_of_neither(run):
    data = small_data()
    saved = load_run(run("model=gcn", "depth=2", "save=true", data=data).attrs["folder"])
    command = [*SMALL, "store=null", "model=gcn", "depth=2", "threads=1", "train.epochs=200", "select_by=val_loss"]
    expected_trials = run(*command)
    expected_predictions = saved.predict(data=data)
    with ThreadPoolExecutor(1) as threads:
        future = threads.submit(run, *command)
        while not future.done():
            assert saved.predict(data=data).equals(expected_predictions)
    assert future.result().equals(expected_trials)
