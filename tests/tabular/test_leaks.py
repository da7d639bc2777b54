"""Tests the warning about a column that gives the label away."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_tables import ring, train_on
from support import ROOT

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.tabular.reading.files import read_files
from pairnorm_exp.tabular.reading.leaks import with_leak_warnings

NODE_COUNT = 2000
NUMBERS = np.arange(NODE_COUNT)
IS_RARE = NUMBERS % 100 == 0
LABELS = np.where(IS_RARE, "fraud", "fine")
PARTS = np.array(["train", "train", "val", "test"])[NUMBERS // 100 % 4]
NOISE = np.random.default_rng(0).random(NODE_COUNT)


def dataset_with(labels=LABELS, options=None, **columns):
    nodes = pd.DataFrame({"id": NUMBERS, "label": labels, "split": PARTS, **columns})
    return read_files(nodes, ring(NUMBERS), **options or {})


def leak_warnings(notes):
    return [f"Warning: {note}" for note in notes if isinstance(note, Warning) and "alone gives" in str(note)]


@pytest.mark.parametrize(
    ("cells", "means"),
    [
        (np.where(IS_RARE, "closed", "open"), "by its values"),
        (NOISE + 2 * IS_RARE, "by its values"),
        (np.where(IS_RARE, NOISE, np.nan), "by being empty"),
        (np.where(IS_RARE, "", "[1, 2]"), "by being empty"),
    ],
)
@pytest.mark.parametrize("half_lack_features", [False, True])
def test_a_column_that_gives_a_rare_class_away_is_named(cells, means, half_lack_features):
    columns = pd.DataFrame({"noise": NOISE, "v": cells})
    if half_lack_features:
        columns = columns.mask(pd.Series(NUMBERS // 400 % 2 == 1), axis=0)
    [warning] = leak_warnings(with_leak_warnings(dataset_with(**columns)).notes)
    assert f"column 'v' alone gives the label away, {means}" in warning
    assert "dataset.ignore=[v]" in warning


@pytest.mark.parametrize(
    ("key", "cells", "means"),
    [
        ("link_by", np.where(IS_RARE, "closed", "open"), "by its values"),
        ("link_by", np.where(IS_RARE, NUMBERS.astype(str), ""), "by being empty"),
        ("text", np.where(IS_RARE, "closed", "open"), "by its words"),
        (
            "text",
            [f"case {n % 7} {['refund', 'police'][n // 400 % 2] * int(n % 100 == 0)}" for n in NUMBERS],
            "by its words",
        ),
    ],
)
def test_a_key_or_a_text_that_gives_the_label_away_is_named(key, cells, means):
    options = {"link_by": ["user"], "text": ["note"]}
    options[key].append("v")
    harmless = {"user": (300 * NOISE).astype(int), "note": [f"item{int(500 * noise)} sent" for noise in NOISE]}
    [warning] = leak_warnings(with_leak_warnings(dataset_with(options=options, **harmless, v=cells)).notes)
    assert f"column 'v' alone gives the label away, {means}" in warning
    assert "dataset.ignore=[v]" in warning
    assert ("dataset.link_by=[user]" in warning) == (key == "link_by")


def test_one_class_of_several_is_named():
    labels = np.where(IS_RARE, "fraud", np.where(NOISE < 0.5, "a", "b"))
    [warning] = leak_warnings(with_leak_warnings(dataset_with(labels, v=IS_RARE)).notes)
    assert "gives the label 'fraud' away" in warning


def test_a_rare_class_makes_no_leak_of_a_constant_of_noise_or_of_a_mere_sign():
    noise = {f"noise {seed}": np.random.default_rng(seed).random(NODE_COUNT) for seed in range(100)}
    dataset = dataset_with(constant=1, word="x", sign=IS_RARE | (NOISE < 0.05), **noise)
    assert not leak_warnings(with_leak_warnings(dataset).notes)


def test_a_sample_stands_for_the_whole_class(monkeypatch):
    monkeypatch.setattr("pairnorm_exp.tabular.reading.leaks._SAMPLED_NODES", 200)
    [warning] = leak_warnings(with_leak_warnings(dataset_with(copy=IS_RARE, sign=IS_RARE | (NOISE < 0.05))).notes)
    assert "'copy'" in warning


def test_no_test_label_is_read():
    dataset = dataset_with(v=IS_RARE)
    labels = dataset.y.index_fill(0, dataset.splits[0].test, 1)
    notes = [list(map(str, with_leak_warnings(one).notes)) for one in (replace(dataset, y=labels), dataset)]
    assert notes[0] == notes[1]


@pytest.mark.slow
def test_a_run_warns_of_a_copy_of_the_label_in_a_small_table(run):
    nodes = pd.DataFrame({"id": range(60), "label": ["stay", "leave"] * 30, "status": ["open", "closed"] * 30})
    assert "Warning: column 'status' alone gives the label away" in train_on(run, nodes, ring(range(60)))
    for report in ("run/table.md", "run/report.html"):
        assert "alone gives the label away" in Path(report).read_text()


def test_the_example_has_no_leak():
    files = [f"dataset.{name}={ROOT}/examples/cold_start/{name}.csv" for name in ("nodes", "edges")]
    [job, *_] = compose_jobs(["dataset=files", *files])
    assert not leak_warnings(Datasets().get(job.config).notes)
