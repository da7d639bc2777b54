"""Checks that a DataFrame is read by its dtypes, and not as a text file is."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from payments import payments
from small_tables import linked_ids, node_table, ring

from pairnorm_exp import NodeClassifier
from pairnorm_exp.tabular.reading.files import read_files

EDGES = ring(range(12))
QUICK = ["method=relation_trees", "train.epochs=10"]


def as_arrow(table):
    return pa.table(table)


def as_polars(table):
    return pytest.importorskip("polars").from_pandas(table)


@pytest.mark.parametrize(
    ("cells", "categories"),
    [([30, 1, 2], ["1", "2", "30"]), (["2024-05-31", "2024-06-01"], ["2024-05-31", "2024-06-01"])],
)
def test_a_column_of_the_dtype_category_is_one_hot_encoded(cells, categories):
    [feature] = read_files(node_table(v=cells).astype({"v": "category"}), EDGES).layout.features
    assert feature.categories == categories


def test_a_key_overrules_the_dtype_category():
    nodes = node_table(v=[30, 1, 2], user=[1, 2]).astype({"v": "category", "user": "category"})
    dataset = read_files(nodes, numeric=["v"], link_by=["user"])
    assert dataset.x[:3].tolist() == [[30], [1], [2]]


def test_names_are_left_out_even_with_the_dtype_category():
    nodes = node_table(name=[f"name {number}" for number in range(12)]).astype({"name": "category"})
    assert not read_files(nodes, EDGES, max_categories=5).layout.features


@pytest.mark.parametrize("frequency", ["Q", "Q-MAR", "M", "W", "D", "h"])
def test_a_period_is_the_moment_at_which_it_starts(frequency):
    periods = pd.period_range("2023-02-01", periods=12, freq=frequency)
    found, expected = (
        read_files(node_table(at=cells, seen=[None, *cells[1:]]), EDGES, time_column="at")
        for cells in (list(periods), list(periods.start_time))
    )
    assert np.array_equal(found.context.times, expected.context.times)
    assert found.fingerprint == expected.fingerprint


def test_no_row_of_a_dataframe_is_a_total_or_a_comment():
    ids = ["mean", "Total", "# one", "%", *"abcdefgh"]
    edges = pd.DataFrame({"source": ["# two", "a"], "target": ["new", "b"]})
    dataset = read_files(node_table(id=ids, label=[None] * 4 + ["a", "b"] * 4), edges)
    assert dataset.ids == [*ids, "# two", "new"]
    assert linked_ids(dataset) == {frozenset(["# two", "new"]), frozenset("ab")}


@pytest.mark.parametrize("convert", [as_arrow, as_polars])
def test_polars_and_arrow_tables_are_read_as_pandas_ones(convert):
    nodes = node_table(
        size=[1.5, None],
        count=[1, None, 3],
        branch=["7", "8"],
        word=["x", None, "y"],
        flag=[True, False],
        at=list(pd.date_range("2024-01-01", periods=12, tz="Europe/Berlin")),
        vector=[[1.0, 2.0], [3.0, 4.0]],
    ).astype({"count": "Int64", "branch": "category"})
    nodes["card"] = pd.array([2**60, 2**60 + 1, None] * 4, "Int64")
    found, expected = (
        read_files(*tables, link_by=["card"]) for tables in (map(convert, (nodes, EDGES)), (nodes, EDGES))
    )
    assert found.layout.features == expected.layout.features
    assert found.fingerprint == expected.fingerprint


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.parametrize("convert", [as_arrow, as_polars])
def test_an_estimator_takes_polars_and_arrow_tables(convert):
    table = payments(classes=True)
    rows, edges = table[["id", "size"]], ring(table.id[:250])
    expected = NodeClassifier(edges, overrides=QUICK).fit(rows[:250].set_index("id"), table.label[:250].to_numpy())
    model = NodeClassifier(convert(edges), overrides=QUICK).fit(convert(rows[:250]), convert(table[:250])["label"])
    new_rows, new_edges = rows[250:].reset_index(drop=True), ring(table.id[240:])
    assert np.array_equal(
        model.predict_proba(convert(new_rows), convert(new_edges)), expected.predict_proba(new_rows, new_edges)
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Only")
def test_a_saved_estimator_reads_categories_periods_and_the_id_mean_as_it_did():
    table = payments(classes=True).set_index("id").rename(index={"p0299": "mean"})
    rows = pd.DataFrame(
        {
            "card": table.card.astype("category"),
            "branch": (table.day % 3).astype("category"),
            "band": pd.cut(table["size"], [-9, 0, 9]),
            "week": pd.PeriodIndex.from_ordinals(table.day + 2000, freq="W"),
        }
    )
    model = NodeClassifier(link_by=["card"], time_column="week", overrides=QUICK).fit(rows[:250], table.label[:250])
    expected = model.predictions(rows[250:])
    assert expected.index[-1] == "mean"
    model.save("saved")
    pd.testing.assert_frame_equal(NodeClassifier.load("saved").predictions(rows[250:]), expected)
