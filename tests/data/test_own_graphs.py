"""Tests graphs that users bring as torch_geometric objects or as .npz files."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from support import SMALL, small_data

from pairnorm_exp import PairNormError
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.npz import read_npz
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.study.datasets import Datasets


def dataset_of(data):
    """Returns the dataset, with its splits, that a run makes of a `Data` object."""
    return Datasets(data).get(compose_jobs([], True)[0].config)


@pytest.mark.slow
def test_a_data_object_gives_the_numbers_of_the_same_graph_by_name(run):
    given = run("dataset.feature_norm=row_sum", "store=null", data=small_data())
    assert set(given.dataset) == {"data"}
    assert given.test_acc.equals(run(*SMALL, "store=null").test_acc)


def test_several_masks_are_averaged_like_seeds(run):
    data = small_data()
    fewer_train_nodes = data.train_mask & (torch.arange(250) < 50)
    data.train_mask = torch.stack([data.train_mask, fewer_train_nodes], dim=1)
    trials = run("depth=2", "seed=[0,1]", data=data)
    [row] = pd.read_csv(Path(trials.attrs["folder"], "summary.csv")).itertuples()
    assert trials.fold.tolist() == [0, 1, 0, 1]
    assert trials.test_acc.nunique() > 2
    assert (row.test_acc, row.test_std) == pytest.approx((trials.test_acc.mean(), trials.test_acc.std()))


def test_any_torch_geometric_dataset_joins_by_target_and_is_split_by_class(run):
    trials = run("dataset._target_=torch_geometric.datasets.KarateClub", "depth=2")
    assert (trials.dataset[0], trials.split[0], trials.status[0]) == ("KarateClub", "stratified", "ok")
    data = json.loads(Path(trials.attrs["folder"], "run.json").read_text())["jobs"][0]["data"]
    assert (data["train"], data["val"], data["test"]) == (20, 7, 7)  # of classes with 13, 12, 4 and 5 nodes


def test_signed_features_run_but_row_sum_refuses_them(run):
    data = small_data()
    data.x = data.x - 0.1
    assert (run(data=data).status == "ok").all()
    with pytest.raises(PairNormError, match="negative features"):
        run("dataset.feature_norm=row_sum", data=data)


def test_standardizing_uses_observed_values_and_spares_indicators():
    data = small_data()
    data.x[:, 0] = torch.randn(250) * 1e4 + 5e4
    data.x[:10, 0] = torch.nan
    [job] = compose_jobs(["dataset.feature_norm=standardize"], data_given=True)
    x = prepare(Datasets(data).get(job.config), job.trials("", folds=1)[0].inputs).graph.x
    assert (x[10:, 0].mean(), x[10:, 0].std(correction=0)) == pytest.approx((0, 1), abs=1e-5)
    assert not x[:10, 0].any()
    assert torch.equal(x[:, 1:], data.x[:, 1:])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("x", torch.full((250, 2), torch.inf), r"x\[0, 0\] is infinite"),
        ("y", torch.rand(250), "whole number"),
        ("edge_index", torch.tensor([[0], [250]]), "0 to 249"),
        ("val_mask", torch.ones(250, dtype=torch.bool), "disjoint"),
    ],
)
def test_bad_data_objects_are_refused(run, name, value, message):
    data = small_data()
    setattr(data, name, value)
    with pytest.raises(PairNormError, match=message):
        run(data=data)


def test_npz_keeps_real_valued_features(run):
    data = small_data()
    x = data.x * torch.randn(250, 130)
    links = scipy.sparse.csr_matrix((np.ones(data.num_edges), data.edge_index.numpy()), (250, 250))
    matrices = {"adj": links, "attr": scipy.sparse.csr_matrix(x)}
    arrays = {}
    for name, matrix in matrices.items():
        for part in ("data", "indices", "indptr", "shape"):
            arrays[f"{name}_{part}"] = getattr(matrix, part)
    np.savez("graph.npz", labels=data.y, class_names=list("abcde"), **arrays)
    dataset = read_npz("graph.npz")
    assert torch.equal(dataset.x, x)
    assert torch.equal(dataset.edge_index, data.edge_index)
    assert dataset.class_names == list("abcde")
    assert (run("dataset=npz", "dataset.path=graph.npz").status == "ok").all()


def test_an_npz_with_a_list_of_edges_keeps_its_splits():
    parts = np.array([["train", "train", "val", "test"], ["test", "val", "train", "train"]])
    arrays = {
        "train_masks": parts == "train",
        "val_masks": parts == "val",
        "test_masks": parts == "test",
        "node_features": np.eye(4),
        "node_labels": [0, 1, 0, 1],
        "edges": np.array([[0, 1], [3, 1], [2, 3]]),
    }
    np.savez("graph.npz", **arrays)
    dataset = read_npz("graph.npz")
    assert torch.equal(dataset.x, torch.eye(4))
    assert dataset.edge_index.tolist() == [[0, 1, 1, 2, 3, 3], [1, 0, 3, 3, 1, 2]]
    first, second = dataset.splits
    assert [part.tolist() for part in first] == [[0, 1], [2], [3]]
    assert [part.tolist() for part in second] == [[2, 3], [1], [0]]

    for name, message in (("edges", r"edges has the shape \(2, 3\)"), ("val_masks", r"\(splits, nodes\)")):
        with_one_transposed = arrays | {name: arrays[name].T}
        np.savez("graph.npz", **with_one_transposed)
        with pytest.raises(PairNormError, match=message):
            read_npz("graph.npz")


def test_an_npz_is_refused_by_the_size_that_it_declares():
    with zipfile.ZipFile("graph.npz", "w") as archive, archive.open("node_features.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"shape": (10**6, 10**6), "descr": "<f4", "fortran_order": False})
    with pytest.raises(PairNormError, match="the limit is"):
        read_npz("graph.npz")


def test_edge_attr_gets_a_note_that_says_how_to_use_it():
    data = small_data()
    data.edge_attr = torch.full((data.num_edges, 1), 2.0)
    assert "data.edge_weight = data.edge_attr.flatten()" in dataset_of(data).notes[0]
    data.edge_weight = data.edge_attr.flatten()
    assert not dataset_of(data).notes
    assert set(dataset_of(data).edge_weight.tolist()) == {2}


def test_without_validation_nodes_the_test_nodes_are_kept_and_train_nodes_validate():
    data = small_data()
    train = data.train_mask.nonzero().flatten()
    test = data.test_mask.nonzero().flatten()
    del data.val_mask
    dataset = dataset_of(data)
    [split] = dataset.splits
    assert torch.equal(split.test, test)
    assert torch.equal(torch.cat([split.train, split.val]).sort().values, train)
    assert data.y[split.val].bincount().tolist() == [5] * 5
    assert "25% of each class's train" in dataset.notes[0]


def test_valid_mask_and_ogbs_split_are_read():
    expected = dataset_of(small_data()).fingerprint

    renamed = small_data()
    renamed.valid_mask = renamed.pop("val_mask")
    assert dataset_of(renamed).fingerprint == expected

    without_masks = small_data()
    node_numbers = {
        "train": without_masks.pop("train_mask").nonzero().flatten(),
        "valid": without_masks.pop("val_mask").nonzero().flatten(),
        "test": without_masks.pop("test_mask").nonzero().flatten(),
    }
    with_indices = without_masks.clone().update({f"{name}_idx": nodes for name, nodes in node_numbers.items()})
    assert dataset_of(with_indices).fingerprint == expected

    class OgbDataset(list):
        indices = None

        def get_idx_split(self):
            return node_numbers

    assert dataset_of(OgbDataset([without_masks])).fingerprint == expected


def test_texas_runs_with_a_warning_for_its_class_without_train_nodes(run, real_data):
    trials = run("depth=1", "dataset=npz", f"dataset.path='{real_data}/texas/raw/texas.npz'", quiet=True)
    assert trials.status.tolist() == ["ok"] * 10
    assert "of the 10 given splits, so it cannot" in trials.attrs["log"]
