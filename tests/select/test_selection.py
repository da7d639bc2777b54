"""Checks which candidate validation chooses."""

import pandas as pd

from pairnorm_exp.plan.metrics import metric_of
from pairnorm_exp.select.cells import select


def chosen_depth_and_scale(rows, select_by="val_acc"):
    """Returns the choice among trials that are given as (depth, scale, seed, score, status), or [] for none."""
    trials = pd.DataFrame(rows, columns=["depth", "scale", "seed", select_by, "status"])
    trials["fold"] = 0
    trials["select_by"] = select_by
    trials["metric"] = metric_of(select_by)
    trials["dataset.split_seed"] = 0
    [cell] = select(trials, ["depth", "scale"], ["depth", "scale"])
    return cell.chosen[["depth", "scale"]].drop_duplicates().to_numpy().tolist()


def test_ties_go_to_the_shallower_then_the_smaller_whatever_the_rounding():
    # Each mean is 0.15, but 0.1 + 0.2 rounds to a little more than 0.3.
    rows = [
        (4, 1, 0, 0.1, "ok"),
        (4, 1, 1, 0.2, "ok"),
        (2, 10, 0, 0.3, "ok"),
        (2, 10, 1, 0.0, "ok"),
        (2, 5, 0, 0.15, "ok"),
        (2, 5, 1, 0.15, "ok"),
    ]
    assert chosen_depth_and_scale(rows) == [[2, 5]]


def test_only_candidates_with_every_seed_compete():
    rows = [
        (1, 1, 0, 0.9, "ok"),
        (1, 1, 1, None, "failed"),
        (2, 1, 0, 0.5, "ok"),
        (2, 1, 1, 0.5, "ok"),
        (3, 1, 0, 1, "ok"),
    ]
    assert chosen_depth_and_scale(rows) == [[2, 1]]
    assert chosen_depth_and_scale(rows[:2]) == []


def test_a_loss_is_minimized():
    assert chosen_depth_and_scale([(1, 1, 0, 0.9, "ok"), (2, 1, 0, 0.5, "ok")], "val_loss") == [[2, 1]]
