"""Checks paired differences at the edge of what Student's test defines."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from pairnorm_exp.plan.metrics import METRICS
from pairnorm_exp.study.select.cells import Cell
from pairnorm_exp.study.select.differences import compare, paired_difference


def cell_with(accuracies, one_for_each="seed"):
    """Returns a cell that has a seed, or else a fold, for each of these test accuracies."""
    runs = pd.DataFrame({"test_acc": [float(accuracy) for accuracy in accuracies], "dataset.split_seed": 0, "fold": 0})
    runs["seed"] = 0
    runs[one_for_each] = runs.index
    runs["metric"] = METRICS["acc"]
    return Cell(fixed={"select_by": "val_acc"}, over=[], trials=runs, choices=[runs])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([0.75, 0.75], [0.5, 0.5]),
        ([0.5, 0.7], [0.5, 0.7]),
        ([0, 0], [0, 0]),
        ([0.3, 0.4, 0.8], [0.2, 0.3, 0.7]),
        ([0.1 + 0.2, 0.3, 0.1 + 0.2], [0.3, 0.3, 0.3]),
        (np.float32([0.78, 0.79, 0.83]), np.float32([0.77, 0.78, 0.82])),
    ],
)
def test_equal_differences_have_no_interval_p_value_or_verdict(ours, theirs):
    difference = paired_difference(cell_with(ours), cell_with(theirs))
    assert difference.mean == pytest.approx(ours[0] - theirs[0], abs=1e-6)
    assert all(map(math.isnan, [difference.low, difference.high, difference.p_value]))
    assert difference.verdict == ""


def test_one_node_in_a_million_is_a_spread():
    ours = [0.8, 0.800001, 0.8]
    theirs = [0.7, 0.7, 0.7]
    difference = paired_difference(cell_with(ours), cell_with(theirs))
    assert difference.p_value == pytest.approx(scipy.stats.ttest_rel(ours, theirs).pvalue)
    assert difference.verdict == "better on this split"


@pytest.mark.parametrize(("repeat", "verdicts"), [("seed", "{} on this split"), ("fold", "{}")])
def test_only_several_splits_give_a_verdict_on_the_graph(repeat, verdicts):
    high, low = cell_with([0.8, 0.81, 0.8], repeat), cell_with([0.7, 0.7, 0.71], repeat)
    found = compare({high: low, low: high})
    assert [found[high].verdict, found[low].verdict] == [verdicts.format("better"), verdicts.format("worse")]


@pytest.mark.slow
@pytest.mark.parametrize("repeat", ["seed", "fold"])
def test_equal_methods_get_a_verdict_in_about_one_table_of_twenty(repeat):
    rng = np.random.default_rng(0)
    with_verdict = []
    with_uncorrected_verdict = []
    for _ in range(300):
        difficulty = rng.normal(0.8, 0.015, size=5)
        baseline, *others = [cell_with(difficulty + rng.normal(0, 0.005, size=5), repeat) for _ in range(7)]
        differences = compare(dict.fromkeys(others, baseline)).values()
        with_verdict.append(any(difference.verdict for difference in differences))
        with_uncorrected_verdict.append(any(difference.p_uncorrected < 0.05 for difference in differences))
    assert np.mean(with_verdict) <= 0.07
    assert np.mean(with_uncorrected_verdict) > 0.15
