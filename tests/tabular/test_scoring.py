"""Tests what a trained model makes of tables that differ from its own."""

import io
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from small_tables import cycled, node_table, notes_of, read_tables, read_tomorrow, ring, train_on

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.tabular.reading.files import read_graph

YES_AND_NO = [("1", "0"), ("True", "False"), ("YES", "no"), ("y", "n"), ("t", "f"), ("1.0", "0.0")]
NO_EDGES = pd.DataFrame(columns=["source", "target"])


def as_of_format_1(dataset):
    """Returns the dataset with a layout that lacks what the first format did not record."""
    features = [replace(feature, is_flag=None, empty_share=None) for feature in dataset.layout.features]
    return replace(dataset, layout=replace(dataset.layout, features=features))


@pytest.mark.parametrize("trained", YES_AND_NO)
def test_any_spelling_of_yes_and_no_is_the_models_own(trained):
    dataset = read_tables(node_table(label=trained, member=[*trained, ""]))
    for later in YES_AND_NO:
        for model in (dataset, as_of_format_1(dataset)):
            tomorrow = read_tomorrow(model, node_table(label=later, member=[*later, ""]))
            assert tomorrow.fingerprint == dataset.fingerprint


def test_yes_and_no_are_neither_amounts_nor_other_categories():
    with pytest.raises(PairNormError, match="'yes' is text in a numeric column"):
        read_tomorrow(read_tables(node_table(spend=[2.5, 1])), node_table(spend=["yes"]))
    assert read_tomorrow(read_tables(node_table(sex="FM")), node_table(sex=["no"])).x.isnan().all()


@pytest.mark.parametrize(
    ("trained", "later", "warning"),
    [
        ([1, 2], [""], "column 'v' is now empty in all rows, against none in training"),
        (["[1, 2]"], ["[1, 2]", ""], "column 'v' is now empty in 50.0% of the rows"),
        (["x", "y"], ["z"], "column 'v' is now empty or of an unseen category in all rows"),
        ([1, ""], [1, "", ""], None),
        ([1, 2], [*range(11), ""], None),
    ],
)
def test_a_column_that_is_far_emptier_than_in_training_is_named(trained, later, warning):
    dataset = read_tables(node_table(v=trained))
    notes = notes_of(read_tomorrow(dataset, node_table(v=later)))
    assert warning in notes if warning else "Warning" not in notes
    assert "is now empty" not in notes_of(read_tomorrow(as_of_format_1(dataset), node_table(v=later)))


@pytest.mark.slow
def test_every_member_of_auto_trains_and_scores_without_edges(run, capsys):
    nodes = pd.DataFrame({"id": range(40), "label": ["a", "b"] * 20, "x": [1.0, 2.0, 5.0, None, 3.0] * 8})
    log = train_on(run, nodes, NO_EDGES, "experiment=auto")
    assert "Warning: the graph has no edges" in log
    assert set(load_run("run").trials.status) == {"ok"}
    assert np.isfinite(load_run("run").predict(nodes, NO_EDGES).confidence).all()
    assert "Warning: the graph has no edges" in capsys.readouterr().err


def test_a_graph_without_edges_is_read():
    graph = nx.empty_graph(4)
    nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "label")
    assert read_graph(graph).edge_index.shape == (2, 0)


def test_one_node_is_scored_and_needs_no_weights(run, capsys):
    nodes = node_table(x=range(12))
    edges = ring(range(12)).assign(weight=2)
    train_on(run, nodes, edges, "model=gcn", "depth=2")
    load_run("run").predict(nodes, edges)
    assert "Warning" not in capsys.readouterr().err
    scored = load_run("run").predict(pd.DataFrame({"id": [900], "x": [5]}), NO_EDGES)
    assert np.isfinite(scored.confidence).all()
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.slow
def test_what_is_neither_a_table_nor_a_graph_is_refused(run):
    nodes = node_table(x=range(12))
    edges = ring(range(12))
    train_on(run, nodes, edges)
    model = load_run("run")
    for wrong in (
        5,
        {"id": [1]},
        nodes.to_numpy(),
        nodes.id,
        io.StringIO(),
        [],
        [5],
        b"x",
        scipy.sparse.eye(2).tocsr(),
    ):
        for arguments in ({"nodes": wrong, "edges": edges}, {"nodes": nodes, "edges": wrong}, {"data": wrong}):
            with pytest.raises(PairNormError, match="Give a"):
                model.predict(**arguments)


def test_the_labels_of_nodes_in_no_split_are_read(run, capsys):
    nodes = node_table(x=range(12), split=["train"] * 4 + ["val"] * 2 + ["test"] * 2 + [""] * 4)
    train_on(run, nodes, ring(range(12)), "method=label_propagation", "depth=2")
    model = load_run("run")
    scored = model.predict(nodes, ring(range(12)))
    assert "12 labels are known" in capsys.readouterr().err
    assert set(scored.split[8:]) == {"unused"}
    assert model.predict(nodes.drop(columns="label"), ring(range(12))).p_a.equals(scored.p_a)
    swapped = pd.Series(cycled(["b", "a"]))
    for parts, is_read in ((["unused"], True), (["val", "test"], False)):
        relabelled = nodes.assign(label=nodes.label.mask(scored.split.isin(parts), swapped))
        assert model.predict(relabelled, ring(range(12))).p_a[:8].equals(scored.p_a[:8]) != is_read
