"""Checks the steps that keep a long edge table cheap against plain references."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.data.undirected import PlainEdges, count_distinct_edges, undirected_edges
from pairnorm_exp.errors import DataError
from pairnorm_exp.tabular.reading import table
from pairnorm_exp.tabular.reading.files import read_files
from pairnorm_exp.tabular.reading.frames import typed_column

NODES = 70_000  # so that the product of two node numbers is beyond 32 bits
some_nodes = st.sampled_from([0, 1, 2, 3, NODES - 2, NODES - 1])


@given(edges=st.lists(st.tuples(some_nodes, some_nodes), max_size=30))
def test_edges_without_weights_are_sorted_and_counted_as_sets_would_do_it(edges):
    source, target = np.array(edges, np.int32).reshape(-1, 2).T
    distinct = {(first, second) for first, second in edges if first != second}
    both_ways = sorted(distinct | {(second, first) for first, second in distinct})
    for weights in (None, np.ones(len(edges))):
        ends, found_weights = undirected_edges(source, target, weights, NODES)
        assert [tuple(edge) for edge in ends.T.tolist()] == both_ways
        assert found_weights.tolist() == [1] * len(both_ways)
    assert count_distinct_edges(source, target, NODES) == len(distinct)
    assert PlainEdges(source, target, None).count_isolated(NODES) == NODES - len({first for first, _ in both_ways})


def test_an_edge_of_no_weight_leaves_its_nodes_isolated():
    assert PlainEdges(np.array([0, 2]), np.array([1, 3]), np.array([0.0, 2.0])).count_isolated(4) == 2


@given(cells=st.lists(st.integers(0, 5) | st.none(), max_size=20) | st.lists(st.sampled_from(["a", " a", "b", ""])))
def test_first_mentions_are_the_rows_that_no_earlier_row_equals(cells):
    column = typed_column("end", cells, file="edges", rows=np.arange(len(cells)))
    short, places = column.first_mentions
    assert short.rows.tolist() == [row for row, cell in enumerate(cells) if cell not in cells[:row]]
    assert short.cells.take(places).equals(column.cells)


def test_only_the_different_ids_of_an_edge_table_become_text(monkeypatch):
    lengths = []
    comparable_texts = table.comparable_texts
    monkeypatch.setattr(table, "comparable_texts", lambda texts: lengths.append(len(texts)) or comparable_texts(texts))
    nodes = pd.DataFrame({"id": range(50), "label": [0, 1] * 25})
    edges = pd.DataFrame(np.random.default_rng(0).integers(60, size=(5000, 2)), columns=["source", "target"])
    assert len(read_files(nodes, edges).ids) == 60
    assert max(lengths) == 60


def test_a_bad_id_among_repeats_is_refused_with_its_own_row():
    nodes = pd.DataFrame({"id": ["a", "b"], "label": [0, 1]})
    edges = pd.DataFrame({"source": ["a", "a", "a", "1.23457E+11"], "target": ["b"] * 4})
    with pytest.raises(DataError, match="row 4, column 'source'"):
        read_files(nodes, edges)
