"""Keys about splits either take effect or get a remark."""

import pytest
import torch
from support import SMALL, small_data

from pairnorm_exp import PairNormError


def three_splits():
    data = small_data()
    for mask in ("train_mask", "val_mask", "test_mask"):
        data[mask] = torch.stack([data[mask].roll(shift) for shift in (0, 5, 10)], 1)
    return data


@pytest.mark.slow
def test_folds_choose_among_several_splits_and_a_single_split_beside_them_is_used(run):
    sweep = ["dataset.split=public,stratified", "depth=1"]
    trials = run(*sweep, "dataset.folds=[1,2]", data=three_splits(), quiet=True)
    assert trials.groupby("split").fold.agg(list).to_dict() == {"public": [1, 2], "stratified": [0]}
    assert "has a single split, which is used" in trials.attrs["log"]
    with pytest.raises(PairNormError, match="folds names split 3, but dataset=data has only splits 0 to 2"):
        run(*sweep, "dataset.folds=[3]", data=three_splits())


def test_a_fold_that_no_dataset_has_is_refused(run):
    with pytest.raises(PairNormError, match="folds names split 1, but dataset=synthetic has only split 0"):
        run(*SMALL, "dataset.folds=[0,1]")


@pytest.mark.parametrize(
    ("split", "is_ignored"),
    [("per_class", True), ("paper", True), ("public", True), ("stratified", False), ("random", False)],
)
def test_fractions_that_a_split_ignores_get_a_warning(run, split, is_ignored):
    command = ["dataset.num_nodes=600", f"dataset.split={split}", "dry_run=true"]
    log = run(*command, "dataset.fractions=[0.5,0.2]", quiet=True).attrs["log"]
    assert ("dataset.fractions is ignored" in log) == is_ignored == ("300 train" not in log)
    assert "is ignored" not in run(*command, quiet=True).attrs["log"]


def test_fractions_that_draw_the_validation_nodes_of_a_given_split_get_none(run):
    data = small_data()
    del data.val_mask
    log = run("dataset.fractions=[0.5,0.25]", "dry_run=true", data=data, quiet=True).attrs["log"]
    assert "33% of each class's train nodes validate" in log and "is ignored" not in log
