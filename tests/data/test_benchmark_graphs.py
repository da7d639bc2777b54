"""Tests the Amazon and heterophilous graphs, their splits, and the largest component."""

from dataclasses import replace
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, SMALL, small_data
from torch_geometric.io import read_npz

from pairnorm_exp import PairNormError
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.component import largest_component
from pairnorm_exp.data.geometric import from_geometric
from pairnorm_exp.data.matrix import compact
from pairnorm_exp.study.datasets import Datasets


def load_with_config(*overrides):
    config = compose_jobs(overrides)[0].config
    return Datasets().get(config), config


@pytest.mark.slow
@pytest.mark.parametrize(("name", "component_size"), [("Photo", 7487), ("Computers", 13381)])
def test_the_amazon_graphs_are_torch_geometrics_with_twenty_and_thirty_nodes_a_class(real_data, name, component_size):
    overrides = [f"dataset={name.lower()}", f"data_root={real_data}"]
    dataset, _ = load_with_config(*overrides)
    raw_file = next((real_data / name / "raw").iterdir())
    theirs = read_npz(str(raw_file))
    assert torch.equal(dataset.x, theirs.x)
    assert torch.equal(dataset.edge_index, theirs.edge_index)
    [(train, val, test)] = dataset.splits
    assert set(dataset.y[train].bincount().tolist()) == {20}
    assert set(dataset.y[val].bincount().tolist()) == {30}
    assert len(train) + len(val) + len(test) == len(theirs.y)
    component, _ = load_with_config(*overrides, "dataset.largest_component=true")
    assert len(component.y) == component_size


@pytest.mark.parametrize(
    "name", ["minesweeper", "tolokers", "actor", "texas", "chameleon_filtered", "squirrel_filtered"]
)
def test_a_heterophilous_graph_has_its_own_splits_and_metric(real_data, name):
    dataset, config = load_with_config(f"dataset={name}", f"data_root={real_data}")
    masks = np.load(real_data / name / "raw" / f"{name}.npz")["test_masks"]
    assert [split.test.tolist() for split in dataset.splits] == [mask.nonzero()[0].tolist() for mask in masks]
    assert config.select_by == ("val_roc_auc" if len(dataset.class_names) == 2 else "val_acc")


def test_a_damaged_file_is_refused():
    Path("texas/raw").mkdir(parents=True)
    Path("texas/raw/texas.npz").write_bytes(b"PK")
    with pytest.raises(PairNormError, match="checksum"):
        load_with_config("dataset=texas", "data_root=.")


@pytest.mark.slow
@given(st.integers(0, 99), st.booleans())
def test_the_largest_component_is_networkxs(seed, sparse):
    data = small_data()
    graph = networkx.gnm_random_graph(250, 200, seed)
    data.edge_index = torch.tensor(list(graph.edges)).T
    whole = from_geometric(data, "data")
    features = compact(whole.x) if sparse else whole.x
    part = largest_component(replace(whole, features=features))
    old_numbers = torch.tensor([int(node_id) for node_id in part.ids])

    expected = graph.subgraph(max(networkx.connected_components(graph), key=len))
    edges = old_numbers[part.edge_index].T.tolist()
    assert {frozenset(ends) for ends in edges} == {frozenset(ends) for ends in expected.edges}
    assert torch.equal(part.x, data.x[old_numbers])
    assert torch.equal(part.y, data.y[old_numbers])
    assert old_numbers[part.splits[0].train].tolist() == [node for node in sorted(expected) if data.train_mask[node]]


@pytest.mark.parametrize(
    ("override", "message"), [("dataset.split=per_class", "needs 50"), ("dataset.folds=1", "only split 0")]
)
def test_what_the_graph_lacks_is_refused(run, override, message):
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, "dataset.num_nodes=200", override)


@pytest.mark.slow
def test_the_depths_preset_stands_beside_the_published_figures(run, real_data):
    trials = run("experiment=depths", "method=sgc", "seed=0", "train.epochs=1500", f"data_root={real_data}")
    text = Path(trials.attrs["folder"], "table.md").read_text()
    assert "| depth | 2 | 16 | 32 |" in text
    assert "| SGC depth=16 | 0 % | 0.760 |" in text
    source = real_data.parent / "paper" / "depths.csv"
    if source.exists():
        ours = pd.read_csv(ROOT / "pairnorm_exp/report/published/depths.csv", comment="#")
        published = pd.read_csv(source).filter(like="depth_").to_numpy()
        assert list(ours.test_acc) == [*published.flat, *pd.read_csv(source.with_name("rivals.csv")).test_acc]
