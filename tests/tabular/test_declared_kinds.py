"""Tests the keys that state a column's kind, and the warnings that point to them."""

import re

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from small_tables import RING_EDGES, cycled, node_table, notes_of, read_tables, read_tomorrow, ring, save, train_on

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.tabular.reading.files import read_files, read_graph

MAY_31_2024 = 19874


def assert_values(dataset, expected):
    np.testing.assert_array_equal(dataset.x.flatten(), cycled(expected))


def test_a_numeric_columns_cells_without_a_digit_are_missing_today_and_tomorrow():
    dataset = read_tables(node_table(spend=["1.5", ".", "ask"]), numeric=["Spend"])
    assert_values(dataset, [1.5, np.nan, np.nan])
    assert "8 cells count as missing, because they have no digit: '.', 'ask'" in notes_of(dataset)
    assert_values(read_tomorrow(dataset, node_table(spend=["-", "2"])), [np.nan, 2])


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [("31may2024", "%d%b%Y"), ("20240531", "%Y%m%d"), ("2024-05-31", None), ("May 31, 2024", "%d%b%Y")],
)
def test_declared_dates_are_days_today_and_tomorrow(cell, date_format):
    nodes = node_table(joined=[cell, "NA"])
    dataset = read_tables(nodes, dates=["joined"], date_format=date_format)
    assert_values(dataset, [MAY_31_2024, np.nan])
    assert_values(read_tomorrow(dataset, nodes), [MAY_31_2024, np.nan])
    assert_values(read_tomorrow(dataset, node_table(joined=[""])), [np.nan])


@pytest.mark.parametrize(("cell", "date_format"), [(20240531, "%Y%m%d"), (pd.Timestamp("2024-05-31"), "%Y-%d-%m")])
def test_declared_dates_may_be_stored_as_numbers_or_as_dates(cell, date_format):
    dataset = read_files(node_table(joined=[cell]), ring(range(12)), dates=["joined"], date_format=date_format)
    assert_values(dataset, [MAY_31_2024])


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1"], {"numeric": ["w"]}, r"no column 'w'.*dataset.numeric"),
        (["1"], {"dates": ["w"]}, r"no column 'w'.*dataset.dates"),
        (["1"], {"numeric": ["v"], "categorical": ["V"]}, r"'v' is in both dataset.categorical and dataset.numeric"),
        (["1"], {"numeric": ["label"]}, r"'label' holds the ids, the labels or the split"),
        (["1"], {"date_format": "%Y"}, r"dataset.dates, which is empty"),
        (["1", "2 kg"], {"numeric": ["v"]}, r"row 3, column 'v': '2 kg' is text"),
        (["31may2024"], {"dates": ["v"]}, r"row 2, column 'v'.*dataset.date_format"),
        (["31may2024", "soon"], {"dates": ["v"], "date_format": "%d%b%Y"}, r"row 3.*'soon' does not fit"),
        (["1122024"], {"dates": ["v"], "date_format": "%d%m%Y"}, r"'1122024' does not fit"),
        (["31may2024"], {"dates": ["v"], "date_format": "%Q"}, r"dataset.date_format=%Q is no format"),
        (["31may2024"], {"dates": ["v"], "date_format": "%d%d"}, r"dataset.date_format=%d%d is no format"),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused_by_name(cells, options, message):
    with pytest.raises(PairNormError, match=message):
        read_tables(node_table(v=cells), **options)


def test_a_graph_takes_the_same_keys():
    graph = nx.path_graph(12)
    for node in graph:
        graph.nodes[node].update(label=node % 2, spend="." if node else "2", joined="31may2024")
    dataset = read_graph(graph, numeric=["spend"], dates=["joined"], date_format="%d%b%Y")
    np.testing.assert_array_equal(dataset.x[:2], [[2, MAY_31_2024], [np.nan, MAY_31_2024]])


def test_a_saved_model_keeps_the_declarations_and_the_format_may_change(run):
    nodes = node_table(spend=["1", ".", "3"], joined=["31may2024", "01jan2021", "02jan2021"])
    keys = ["dataset.numeric=[spend]", "dataset.dates=[joined]", "dataset.date_format=%d%b%Y"]
    train_on(run, nodes, ring(range(12)), "model=mlp", "norm=none", "depth=1", *keys)
    trained = pd.read_parquet("run/predictions.parquet")
    later = nodes.assign(joined=cycled(["20240531", "20210101", "20210102"]))
    for table, reading in ((nodes, {}), (later, {"date_format": "%Y%m%d"})):
        scored = load_run("run").predict(table, ring(range(12)), **reading)
        np.testing.assert_allclose(scored.p_a, trained.p_a, atol=1e-5)


def read_twice_over(cells, **options):
    """Returns the dataset in which each of the cells is in two rows of the column `v`."""
    nodes = pd.DataFrame({"id": range(2 * len(cells)), "label": ["a", "b"] * len(cells), "v": cells * 2})
    return read_tables(nodes, **options)


@pytest.mark.parametrize("form", ["{:02}jan2021", "(4,[0,{}],[1.0,0.5])", "12:{:02}"])
def test_categories_that_are_mostly_digits_get_a_warning_unless_they_are_declared(form):
    cells = [form.format(number) for number in range(1, 13)]
    warning = r"Warning: column 'v' is read as categories.*dataset.numeric=\[v\].*dataset.dates=\[v\]"
    assert re.search(warning, notes_of(read_twice_over(cells)))
    assert "Warning" not in notes_of(read_twice_over(cells, categorical=["v"]))
    assert "Warning" not in notes_of(read_twice_over(cells[:4]))
    with pytest.raises(PairNormError, match=r"dataset.dates=\[v\]"):
        read_twice_over(cells, max_categories=5)


def test_words_with_a_number_are_categories_without_a_warning():
    assert "Warning" not in notes_of(read_twice_over([f"store {number}" for number in range(12)]))


@pytest.mark.parametrize(
    ("labels", "is_amount"),
    [
        ([10 + 2.5 * step for step in range(12)], True),
        ([f"${step}" for step in range(12)], True),
        ([50 * step for step in range(12)], True),
        (list(range(40)), False),
        ([1100 + 300 * step for step in range(12)], False),
        ([0.5, 1.0, 1.5], False),
    ],
)
def test_a_label_that_looks_like_an_amount_gets_a_warning(labels, is_amount):
    nodes = pd.DataFrame({"id": range(4 * len(labels)), "label": labels * 4})
    assert ("looks like an amount" in notes_of(read_tables(nodes))) == is_amount


@pytest.mark.parametrize(
    ("cells", "arrow_type", "name"),
    [
        ([{"size": 4}, {"size": 5}], None, "struct<size: int64>"),
        ([[("k", 1)], []], pa.map_(pa.string(), pa.int8()), "map<string, int8"),
        ([["x", "y"], ["z"]], None, "list<element: string>"),
        ([b"\xff\x01", b"\xfe"], None, "binary"),
    ],
)
def test_a_parquet_type_that_cannot_be_used_is_named(cells, arrow_type, name):
    table = pa.table(node_table(x=range(12))).append_column("v", pa.array(cycled(cells), arrow_type))
    pyarrow.parquet.write_table(table, "nodes.parquet")
    dataset = read_files("nodes.parquet", save("edges.csv", RING_EDGES))
    assert f"column 'v' is left out, because its Parquet type cannot be used: {name}" in notes_of(dataset)
    assert dataset.x.shape == (12, 1)


def test_an_edge_attribute_named_none_is_no_weight():
    graph = nx.path_graph(4)
    nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "label")
    graph.edges[0, 1]["none"] = 5
    assert "no weight" not in notes_of(read_graph(graph, weight_column=None))
