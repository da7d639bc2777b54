"""Checks that a trial which diverges keeps its best epoch from before that, on every path, and that tables say so."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import SMALL, fast_path, fitted_on, planned
from torch.testing import assert_close

from pairnorm_exp.errors import Overflow

# The first step takes the weights to about ±lr. The squares of their decay then overflow in the second step.
OVERFLOWS_SECOND = ["train.lr=1e9", "train.weight_decay=1e13", "train.epochs=40"]


def fitted(overrides, is_fast, **extras):
    problem, [trial] = planned(*overrides)
    path = fast_path(problem.graph, [trial]) if is_fast else None
    assert (path is not None) == is_fast
    return fitted_on(path, problem.graph, [trial], **extras)[trial]


@pytest.mark.parametrize("is_fast", [True, False])
@pytest.mark.parametrize(
    "model", ["model=sgc", "model=sgc train.label_smoothing=0.1", "model=gcn", "model=gcn norm=layernorm"]
)
def test_an_overflow_ends_training_and_the_epoch_before_it_stands(model, is_fast):
    overrides = [*model.split(), "depth=2", *OVERFLOWS_SECOND]
    diverged = fitted(overrides, is_fast, history=True)
    cut_short = fitted([*overrides, "train.epochs=1"], is_fast, history=True)
    assert (diverged.diverged_at, diverged.epochs, diverged.best_epoch) == (2, 2, 1)
    assert (cut_short.diverged_at, cut_short.epochs) == (None, 1)
    assert_close(diverged.predict(), cut_short.predict())
    assert diverged.history == cut_short.history


@pytest.mark.parametrize("is_fast", [True, False])
@pytest.mark.parametrize("model", ["sgc", "gcn"])
def test_an_overflow_in_the_first_epoch_leaves_nothing_to_keep(model, is_fast):
    assert isinstance(fitted([f"model={model}", "depth=2", "train.weight_decay=1e30"], is_fast), Overflow)


def test_a_refit_that_diverges_fails_because_no_validation_vouches_for_it():
    problem, [trial] = planned("depth=2", *OVERFLOWS_SECOND)
    graph = replace(problem.graph, is_refit=True)
    assert isinstance(fitted_on(None, graph, [trial])[trial], Overflow)


def test_a_loss_that_becomes_nan_keeps_the_best_epoch_and_the_table_says_so(run):
    sweep = [*SMALL, "model=gcn", "depth=2", "train.loss._target_=own_training.LateNaN", "+train.loss.good_epochs=7"]
    cut_short = run(*sweep, "train.epochs=7")
    diverged = run(*sweep, "hydra.run.dir=run")
    assert diverged.drop(columns="diverged_at").equals(cut_short)
    assert pd.read_csv("run/results.csv").diverged_at.tolist() == [8]
    note = "One trial diverged, and counts with its best epoch before that. Validation chose it."
    assert note in Path("run/table.md").read_text()
    [caption] = [line for line in Path("run/table.tex").read_text().splitlines() if line.startswith(r"\caption")]
    assert note in caption
    assert run(*sweep).equals(diverged)  # from the store


@pytest.mark.slow
def test_a_deep_plain_gat_that_overflows_on_cora_finishes(run, real_data):
    overrides = "experiment=table3 depth=38 missing_rate=0 norm=none model.residual=0 train.epochs=100"
    trials = run(*overrides.split(), f"data_root={real_data}")
    assert trials.status.tolist() == ["ok"]
    assert trials.best_epoch.item() < trials.diverged_at.item()
