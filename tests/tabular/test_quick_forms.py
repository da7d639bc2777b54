"""Checks the quicker forms in the table methods against the plain calls that they stand for."""

import lightgbm
import numpy as np
import pytest
import torch

from pairnorm_exp.data.target import Classes
from pairnorm_exp.tabular.methods.boosting import boosted_logits
from pairnorm_exp.tabular.methods.relation_table import Scaling


@pytest.mark.parametrize("rounds", [1, 36, 50])
def test_trees_give_the_same_logits_a_few_rounds_at_a_time_as_all_at_once(rounds):
    rng = np.random.default_rng(0)
    table = rng.random((300, 4), np.float32)
    options = {"objective": "multiclass", "num_class": 20, "min_data_in_leaf": 2, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(table, rng.integers(20, size=300)), rounds)
    assert booster.current_iteration() == rounds
    found = boosted_logits(booster.model_to_string(), table, Classes(20))
    assert np.allclose(found, booster.predict(table, raw_score=True), atol=1e-6)


def test_scaled_rows_are_the_inverse_hyperbolic_sine_of_their_deviations():
    rows = np.random.default_rng(0).standard_cauchy((1000, 3)).astype(np.float32)
    scaling = Scaling.of(rows)
    rows[:3, 0] = np.nan, -1e15, 1e15
    deviations = torch.from_numpy((rows - scaling.centre) / scaling.spread).nan_to_num(0)
    assert np.allclose(scaling.apply(rows), 6 * torch.asinh(deviations / 6), atol=1e-5)
    assert np.isfinite(scaling.apply(np.full((1, 3), 3e38, np.float32))).all()
