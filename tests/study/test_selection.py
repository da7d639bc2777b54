"""Checks which candidate validation chooses."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.plan.metrics import metric_of
from pairnorm_exp.study.select.cells import best_trial, select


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


def trials_with(val, test=None):
    """Returns finished trials with these accuracies, which have the shape (splits, depths, seeds)."""
    val = np.array(val, float)
    fold, depth, seed = np.indices(val.shape).reshape(3, -1)
    trials = pd.DataFrame({"fold": fold, "depth": depth, "seed": seed, "val_acc": val.flatten()})
    trials["test_acc"] = np.ravel(val if test is None else test)
    trials["key"] = [f"fold {row.fold} depth {row.depth} seed {row.seed}" for row in trials.itertuples()]
    fixed = {"dataset.split_seed": 0, "scale": 1, "status": "ok", "select_by": "val_acc"}
    return trials.assign(**fixed, metric=metric_of("val_acc"))


@given(st.integers(1, 5), st.integers(1, 4), st.integers(1, 3), st.integers(0, 999))
def test_each_split_chooses_by_its_own_mean_over_seeds(splits, depths, seeds, seed):
    val, test = np.random.default_rng(seed).random((2, splits, depths, seeds))
    [cell] = select(trials_with(val, test), ["depth"], ["depth"])
    best = val.mean(2).argmax(1)
    assert [choice.depth.iloc[0] for choice in cell.choices] == best.tolist()
    assert cell.test_scores.mean() == pytest.approx(test[range(splits), best].mean())
    assert cell.usual_choice.depth == np.bincount(best).argmax()
    assert cell.splits_with_usual_choice == np.bincount(best).max()
    assert cell.choices_differ == (len(set(best)) > 1)


def test_guessing_scores_chance_however_the_splits_overlap():
    rng = np.random.default_rng(0)
    scores = []
    scores_of_one_choice = []
    for _ in range(50):
        is_right = rng.random((8, 40)) < 0.5  # 8 candidates guess the labels of 40 nodes
        halves = [np.split(rng.permutation(40), 2) for _ in range(5)]
        val, test = (np.array([is_right[:, split[part]].mean(1) for split in halves]) for part in (0, 1))
        [cell] = select(trials_with(val[..., None], test), ["depth"], ["depth"])
        scores.append(cell.test_scores.mean())
        scores_of_one_choice.append(test[:, val.mean(0).argmax()].mean())
    assert np.mean(scores) == pytest.approx(0.5, abs=0.03)
    assert np.mean(scores_of_one_choice) > 0.55


def test_a_candidate_that_failed_on_one_split_still_competes_on_the_others():
    trials = trials_with([[[0.5], [0.9]], [[0.5], [0.9]]])
    trials.loc[3, "status"] = "failed"
    [cell] = select(trials, ["depth"], ["depth"])
    assert cell.chosen.depth.tolist() == [1, 0]


def test_a_cell_has_no_score_while_one_of_its_splits_has_no_choice():
    trials = trials_with([[[0.5], [0.9]], [[0.5], [0.9]]])
    trials.loc[trials.fold == 1, "status"] = "unfinished"
    [cell] = select(trials, ["depth"], ["depth"])
    assert cell.chosen.empty


@pytest.mark.parametrize("over", [["depth"], []])
def test_the_trial_to_save_is_the_first_splits_own_choice(over):
    val = [[[0.5, 0.5], [0.4, 0.7]], [[0.9, 0.9], [0.1, 0.1]], [[0.9, 0.9], [0.1, 0.1]]]
    assert best_trial(select(trials_with(val), ["depth"], over)) == "fold 0 depth 1 seed 0"
