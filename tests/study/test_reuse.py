"""Checks that a run says when it reuses trials that were trained otherwise than it would train them."""

import json
from importlib.metadata import version

import pytest
import torch
from support import SMALL, entries

from pairnorm_exp.study.store.encoding import with_checksum

SEARCH = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "train.lr=interval(0.01,0.1)", "depth=1"]


def change_first_entry(**environment):
    entry = json.loads(entries()[0].read_text())
    del entry["checksum"]
    entry["environment"] |= environment
    entries()[0].write_text(json.dumps(with_checksum(entry)))


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"device": "cuda"}, "device=cuda"),
        ({"torch": "2.0.0", "libraries": {}}, f"torch 2.0.0 (now {torch.__version__})"),
        ({"libraries": {"lightgbm": "3.0"}}, f"lightgbm 3.0 (now {version('lightgbm')})"),
    ],
)
def test_stored_trials_from_another_device_or_library_version_are_reused_with_a_note(run, environment, words):
    command = [*SMALL, "depth=[1,2]", "device=cpu"]
    run(*command)
    assert "stored trials" not in run(*command, quiet=True).attrs["log"]
    change_first_entry(**environment)
    log = run(*command, quiet=True).attrs["log"]
    assert "0 to compute" in log and f"1 of the stored trials were trained with {words}," in log


@pytest.mark.slow
def test_a_search_has_that_note_too(run):
    run(*SMALL, *SEARCH)
    change_first_entry(torch="2.0.0")
    assert "1 of the stored trials were trained with torch 2.0.0" in run(*SMALL, *SEARCH, quiet=True).attrs["log"]
