"""Checks that an estimator keeps to itself: it holds its model in memory, and leaves the process as it found it."""

import logging
import os
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra

from pairnorm_exp import NodeClassifier, PairNormError, PairNormWarning

QUICK = ["method=label_propagation,trees", "train.epochs=5"]


def rows(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"shop": rng.integers(12, size=240).astype(str), "amount": rng.normal(size=240)})
    return X.set_axis([f"row{number}" for number in X.index]), (X.amount + rng.normal(size=240) > 0).to_numpy()


def state_of_the_process():
    return {
        "paths": (list(sys.path), list(sys.argv), os.getcwd(), dict(os.environ)),
        "streams": (sys.stdout, sys.stderr, list(logging.root.handlers), logging.root.level),
        "generators": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "threads": torch.get_num_threads(),
        "hydra": (GlobalHydra.instance().is_initialized(), dict(ConfigStore.instance().repo.get("norm", {}))),
    }


@pytest.mark.parametrize("overrides", [QUICK, ["experiment=null", "model=gcn", "norm=torch.nn.LayerNorm", QUICK[1]]])
def test_it_writes_and_prints_nothing_and_changes_no_global_state(overrides, monkeypatch, capfd):
    X, y = rows()
    NodeClassifier(link_by=["shop"], overrides=QUICK).fit(X, y)  # libraries set variables as they are imported
    monkeypatch.setattr(tempfile, "mkdtemp", lambda *_, **__: pytest.fail("It has made a temporary folder."))
    before = state_of_the_process()
    predicted = NodeClassifier(link_by=["shop"], overrides=overrides).fit(X, y).predict(X[:3])
    assert len(predicted) == 3
    assert state_of_the_process() == before
    assert capfd.readouterr() == ("", "")
    assert not list(Path().iterdir())


def test_two_threads_get_what_each_would_get_alone():
    def probabilities(seed):
        X, y = rows(seed)
        return NodeClassifier(link_by=["shop"], overrides=QUICK, random_state=seed).fit(X, y).predict_proba(X).tolist()

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(probabilities, [0, 1]))
    assert together == [probabilities(0), probabilities(1)]


def test_a_warning_has_a_class_and_points_at_the_caller():
    X, y = rows()
    with pytest.warns(PairNormWarning, match="'copy' alone gives") as caught:
        NodeClassifier(link_by=["shop"], overrides=QUICK).fit(X.assign(copy=y), y)
    assert {warning.filename for warning in caught if issubclass(warning.category, PairNormWarning)} == {__file__}


def test_a_launcher_is_refused():
    with pytest.raises(PairNormError, match="trains in its own process"):
        NodeClassifier(link_by=["shop"], overrides=["hydra/launcher=joblib"]).fit(*rows())
