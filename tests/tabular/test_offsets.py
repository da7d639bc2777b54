"""Checks that numbers which are large beside their differences survive the rounding to float32."""

import json
from pathlib import Path
from types import SimpleNamespace

import networkx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from payments import FILES, KEYS, REGRESSION, TIME, payments, save
from small_tables import node_table, read_tables, read_tomorrow, ring
from support import small_data

from pairnorm_exp import load_run
from pairnorm_exp.data.geometric import from_geometric
from pairnorm_exp.data.npz import read_npz
from pairnorm_exp.data.offsets import find_offset, find_offsets, less_offsets
from pairnorm_exp.tabular.reading.files import read_files, read_graph

LARGE = 1_700_000_000
STEPS = list(range(12))
COUNTERS = [LARGE + step for step in STEPS]


def from_graph():
    graph = networkx.cycle_graph(12)
    networkx.set_node_attributes(graph, {node: {"label": node % 2, "v": COUNTERS[node]} for node in graph})
    return read_graph(graph)


def from_tensor(x):
    return from_geometric(SimpleNamespace(x=x, y=torch.arange(12) % 2, edge_index=torch.tensor([[0], [1]])), "data")


def from_sparse_npz():
    matrices = {"adj": scipy.sparse.eye(12, format="csr"), "attr": scipy.sparse.csr_matrix(np.c_[COUNTERS, np.eye(12)])}
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in parts}
    np.savez("graph.npz", labels=np.arange(12) % 2, **arrays)
    return read_npz("graph.npz")


@pytest.mark.parametrize(
    "read",
    [
        lambda: read_tables(node_table(v=COUNTERS)),
        lambda: read_tables(node_table(v=[f"${counter:,}.00" for counter in COUNTERS])),
        lambda: read_tables(node_table(v=[f"[{counter}, 1]" for counter in COUNTERS])),
        lambda: read_files(node_table(v=COUNTERS), ring(STEPS)),
        from_graph,
        lambda: from_tensor(torch.tensor(COUNTERS)[:, None]),
        lambda: from_tensor(torch.tensor(COUNTERS, dtype=torch.float64)),
        from_sparse_npz,
    ],
)
def test_a_large_counter_keeps_its_steps_however_it_comes_in(read):
    dataset = read()
    assert dataset.x[:, 0].tolist() == STEPS
    assert any("1,700,000,000 is subtracted" in note for note in dataset.notes)


def test_dates_keep_their_seconds():
    dataset = read_tables(node_table(at=[f"2024-05-31 12:00:{second:02}" for second in STEPS]))
    assert (dataset.x[:, 0] * 86400).tolist() == pytest.approx(STEPS, abs=1e-4)


def test_later_tables_lose_the_models_offset():
    dataset = read_tables(node_table(v=COUNTERS))
    assert read_tomorrow(dataset, node_table(v=[LARGE + 50])).x[:, 0].tolist() == [50] * 12


@pytest.mark.parametrize("values", [[0, 1], [2023, 2024], [LARGE], [LARGE, LARGE + 10**7], [-3.5, 0, 1e12], [np.nan]])
def test_ordinary_columns_have_no_offset(values):
    assert find_offsets(np.array(values, float)) is None


@given(st.integers(-(10**14), 10**14), st.lists(st.integers(0, 1000), min_size=8, unique=True))
def test_whole_numbers_of_any_size_stay_apart_even_beside_a_stray_zero(size, steps):
    numbers = np.array([0, *(size + step for step in steps)], float)
    rounded = less_offsets(numbers, find_offsets(numbers))
    assert np.diff(rounded[1:]).tolist() == np.diff(steps).tolist()


@pytest.mark.parametrize("placeholder", [0, -1, 9_999_999_999])
def test_a_placeholder_among_large_numbers_counts_as_missing(placeholder):
    values = [placeholder, *COUNTERS[1:]]
    for dataset in (read_tables(node_table(v=values)), from_tensor(torch.tensor(values)[:, None])):
        assert dataset.x[:, 0].tolist() == pytest.approx([np.nan, *STEPS[1:]], nan_ok=True)


def test_a_placeholder_leaves_a_large_column_of_use_to_a_network(run):
    data = small_data()
    data.x = LARGE + 10 * (data.y[:, None] + torch.rand(250, 1) / 10).double()
    data.y = (data.y >= 2).long()
    data.x[0] = 0
    trials = run("model=mlp", "depth=2", "train.lr=0.1", "dataset.feature_norm=standardize", data=data)
    assert trials.test_acc.item() > 0.95


def test_one_nodes_value_does_not_show_in_the_offset():
    assert find_offset(np.array(COUNTERS) + 47.0) == find_offset(np.array([-3, *STEPS[1:]]) + LARGE + 47.0) == LARGE


@pytest.mark.slow
@pytest.mark.parametrize("method", ["method=relation_trees", "model=gcn depth=2"])
def test_an_offset_on_a_feature_and_on_the_label_changes_no_prediction(run, method):
    table = payments().assign(size=lambda rows: (8 * rows["size"]).round(), label=lambda rows: rows.label.round())
    tables = []
    for offset in (0, LARGE):
        rows = save(table.assign(size=table["size"] + offset, label=table.label + offset))
        keys = [KEYS, TIME, REGRESSION, "dataset.ignore=[note]"]
        run(*FILES, *keys, *method.split(), "predict=true", "hydra.run.dir=run")
        written = pd.read_csv("run/predictions.csv")[["predicted", "low", "high"]]
        assert np.allclose(load_run("run").predict(rows, quiet=True).predicted, written.predicted, rtol=0, atol=0.01)
        tables.append(written - offset)
    assert np.allclose(*tables, rtol=0, atol=0.01)


@pytest.mark.slow
def test_a_saved_model_subtracts_its_offsets_from_later_tensors(run):
    data = small_data()
    data.x = LARGE + data.y[:, None].double()
    run("method=trees_no_graph", "train.lr=0.3", "save=true", "hydra.run.dir=run", data=data)
    data.x[data.y == 0] = LARGE + 1
    assert load_run("run").predict(data=data, quiet=True).predicted.astype(int).tolist() == data.y.clamp(min=1).tolist()


def test_a_saved_model_as_a_module_subtracts_its_offsets_too(run):
    data = small_data()
    modules = {}
    for offset in (LARGE, 0):
        data.x = offset + data.y[:, None].double()
        run("model=mlp", "dataset.feature_norm=standardize", "save=true", f"hydra.run.dir=run{offset}", data=data)
        modules[offset] = load_run(f"run{offset}").model
    torch.testing.assert_close(modules[LARGE](data.x + LARGE, data.edge_index), modules[0](data.x, data.edge_index))


@given(st.integers(0, 999))
def test_the_labels_offset_is_no_label_and_keeps_them_apart(seed):
    labels = LARGE + 12_345 + np.random.default_rng(seed).permutation(40)[:20] + 0.25
    offset = find_offset(labels)
    assert offset == LARGE + 12_000
    assert ((labels - offset).astype(np.float32).astype(float) + offset == labels).all()


@pytest.mark.slow
def test_a_refitted_model_keeps_the_labels_offset_that_it_was_calibrated_with(run):
    table = payments()
    falling = np.linspace(90, 10, len(table))[table.day.rank(method="first").astype(int) - 1]
    save(table.assign(label=LARGE + falling.round()))
    keys = [KEYS, TIME, REGRESSION, "dataset.ignore=[note]", "method=relation_trees"]
    offsets = []
    for refit in ("false", "true"):
        run(*FILES, *keys, "save=true", f"refit={refit}", "hydra.run.dir=run")
        offsets.append(json.loads(Path("run/model/model.json").read_text())["layout"]["label_offset"])
    assert offsets == [LARGE, LARGE]
