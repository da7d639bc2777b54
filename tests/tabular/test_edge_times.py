"""Checks that an edge counts only if it was known when its later row was predicted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from payments import payments
from small_tables import linked_ids, node_table, notes_of, read_tables, read_tomorrow

from pairnorm_exp import NodeClassifier, PairNormError
from pairnorm_exp.tabular.reading.files import read_files

NODES = node_table(day=range(12))
EDGES = pd.DataFrame({"source": [0, 5, 2, 3], "target": [4, 1, 6, 7], "day": [4, 2, 7, None]})
KNOWN_IN_TIME = {frozenset(pair) for pair in (("0", "4"), ("1", "5"), ("3", "7"))}


def test_an_edge_that_is_dated_after_its_later_end_is_left_out_and_counted():
    dataset = read_tables(NODES, EDGES, time_column="day")
    assert linked_ids(dataset) == KNOWN_IN_TIME
    assert "column 'day': 1 of 4 edges are dated after both their rows" in notes_of(dataset)
    assert "Warning" not in notes_of(dataset)


@pytest.mark.parametrize("made", [[4, 2, 7, 1], ["2024-05-31"] * 4])
def test_edges_without_a_time_get_a_pointer_to_the_column_that_may_hold_it(made):
    edges = EDGES[["source", "target"]].assign(made=made)
    assert "dataset.edge_time_column=made" in notes_of(read_tables(NODES, edges, time_column="day"))
    assert "edge_time_column" not in notes_of(read_tables(NODES, edges))
    assert "edge_time_column" not in notes_of(read_tables(NODES, EDGES.assign(made=made), time_column="day"))


def test_more_than_half_get_a_warning():
    dataset = read_tables(NODES, EDGES.assign(day=[400, 400, 400, 0]), time_column="day")
    assert "Warning: edges.csv, column 'day': 3 of 4 edges" in notes_of(dataset)


def test_the_edges_time_may_have_another_name_and_another_form_of_date():
    nodes = node_table(day=pd.date_range("2024-01-10", periods=12))
    edges = EDGES.assign(day="x", since=["14/01/2024", "12/01/2024", "17/01/2024", "NA"])
    dataset = read_tables(nodes, edges, time_column="day", edge_time_column="since")
    assert linked_ids(dataset) == KNOWN_IN_TIME
    assert not linked_ids(read_tomorrow(dataset, nodes, edges.assign(since="01/02/2024")))


def test_types_and_weights_stay_with_their_edges():
    edges = EDGES.assign(type=["a", "b", "c", "a"], weight=[1, 2, 3, 4])
    relations = read_tables(NODES, edges, time_column="day", type_column="type").context.relations
    assert {relation.name: relation.weights.tolist() for relation in relations} == {"a": [1, 4], "b": [2]}


def test_in_a_bipartite_graph_the_source_is_the_only_end():
    edges = pd.DataFrame({"source": [1, 2, 3], "target": "shop", "day": [1, 3, 0]})
    [relation] = read_tables(NODES, edges, time_column="day", bipartite=True).context.relations
    assert relation.nodes.tolist() == [1, 3]


@given(st.lists(st.tuples(*[st.integers(0, 11)] * 2, st.none() | st.integers(-1, 13)), min_size=1))
def test_the_graph_is_that_of_the_edges_which_were_known_in_time(rows):
    edges = pd.DataFrame(rows, columns=["source", "target", "day"]).astype({"day": float})
    known = edges[~(edges.day > edges[["source", "target"]].max(axis=1))].drop(columns="day")
    found, expected = (read_files(NODES, table, time_column="day") for table in (edges, known))
    assert found.fingerprint == expected.fingerprint


def test_a_model_leaves_later_edges_out_too_unless_it_was_saved_before_edges_had_times():
    dataset = read_tables(NODES, EDGES.drop(columns="day"), time_column="day")
    assert linked_ids(read_tomorrow(dataset, NODES, EDGES)) == KNOWN_IN_TIME
    options = {key: value for key, value in dataset.layout.options.items() if key != "edge_time_column"}
    older = replace(dataset, layout=replace(dataset.layout, options=options))
    assert len(linked_ids(read_tomorrow(older, NODES, EDGES))) == 4


def test_later_edges_without_the_models_column_of_times_count_with_a_warning():
    later = read_tomorrow(read_tables(NODES, EDGES, time_column="day"), NODES, EDGES.drop(columns="day"))
    assert len(linked_ids(later)) == 4
    assert "Warning: the edges have no column 'day'" in notes_of(later)


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (EDGES, {"edge_time_column": "day"}, "Give dataset.edges and dataset.time_column"),
        (EDGES, {"time_column": "day", "edge_time_column": "since"}, "no column 'since'.*Set dataset.edge_time_column"),
        (EDGES.assign(day="2024-05-31"), {"time_column": "day"}, "has dates, and the rows' times are plain numbers"),
        (EDGES.assign(day=[1, 2, "soon", 3]), {"time_column": "day"}, "row 4, column 'day': 'soon' is not a number"),
    ],
)
def test_edge_times_that_cannot_be_used_are_refused(edges, options, message):
    with pytest.raises(PairNormError, match=message):
        read_tables(NODES, edges, **options)


@pytest.mark.slow
@pytest.mark.parametrize("old_edges_have_times", [True, False])
def test_an_estimator_leaves_out_new_edges_that_came_too_late(old_edges_have_times):
    table = payments(classes=True).set_index("id")
    rows = table[["day", "size"]].fillna(0)
    edges = pd.DataFrame({"source": rows.index[:190], "target": rows.index[10:200]})
    edges = edges.assign(day=0) if old_edges_have_times else edges
    model = NodeClassifier(edges, time_column="day", overrides=["method=relation_trees", "train.epochs=5"])
    model.fit(rows[:200], table.label[:200])
    new_edges = pd.DataFrame({"source": rows.index[:3], "target": rows.index[297:], "day": [99, 100, np.nan]})
    assert model.predictions(rows[297:], new_edges).evidence.tolist() == ["both", "features", "both"]
    assert set(model.predictions(rows[297:], new_edges.drop(columns="day")).evidence) == {"both"}
