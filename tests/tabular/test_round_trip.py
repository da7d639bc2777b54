"""Follows a user's files through a run to the predictions, and on to tomorrow's."""

import sys
import unicodedata

import networkx as nx
import pandas as pd
import pytest
from small_tables import node_table, save

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli import predict_command

QUICK_RUN = ["model=mlp", "norm=none", "depth=1", "train.epochs=3", "predict=true", "hydra.run.dir=run"]


def run_predict_command(monkeypatch, arguments):
    monkeypatch.setattr(sys, "argv", ["pairnorm-predict", "run", *arguments.split()])
    assert predict_command._command() == 0


def assert_as_trained(table):
    pd.testing.assert_frame_equal(table, pd.read_parquet("run/predictions.parquet"), atol=1e-5, check_dtype=False)


@pytest.mark.slow
def test_predictions_join_back_exactly_and_new_columns_are_read_again(run, monkeypatch, capsys):
    ids = ["@name", "-a1", unicodedata.normalize("NFD", "Zoé"), *map(str, range(3, 12))]
    labels = ["=yes", unicodedata.normalize("NFD", "né")]
    nodes = node_table(
        id=ids, label=labels, day=["31/01/2024", "01/02/2024"], spend=["$1,000", "$5"], emb=["[1, 2]", "[0, 3]"]
    )
    save("classes.csv", nodes[["id", "label"]])
    nodes.drop(columns="label").to_excel("features.xlsx", index=False)
    save("edges.txt", "@name\t-a1\nZoé\t3\n")
    files = ["dataset=files", "dataset.nodes=[classes.csv,features.xlsx]", "dataset.edges=edges.txt"]
    log = run(*files, "dataset.header=false", *QUICK_RUN, quiet=True).attrs["log"]

    exact = pd.read_parquet("run/predictions.parquet")
    safe_for_spreadsheets = pd.read_csv("run/predictions.csv")
    assert exact.id.tolist() == ids
    assert set(exact.predicted) <= set(labels)
    assert f"p_{labels[1]}" in exact
    assert safe_for_spreadsheets.id[:3].tolist() == ["'@name", "'-a1", ids[2]]
    assert "predictions.parquet has the exact text" in log

    tables = "--nodes classes.csv --nodes features.xlsx --edges edges.txt"
    run_predict_command(monkeypatch, f"{tables} --out out.parquet dataset.day_first=true")
    assert_as_trained(pd.read_parquet("out.parquet"))
    assert "apostrophe" not in capsys.readouterr().err
    run_predict_command(monkeypatch, f"{tables} --out out.csv")
    assert "let --out end in .parquet" in capsys.readouterr().err
    with pytest.raises(PairNormError, match=r"dataset.header=maybe is not true or false"):
        run_predict_command(monkeypatch, f"{tables} --out out.csv dataset.header=maybe")


@pytest.mark.slow
def test_a_networkx_graph_trains_with_the_column_keys_and_is_scored_in_any_form(run, monkeypatch):
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, dict(graph.degree), "friends")
    trials = run(*QUICK_RUN, "dataset.label_column=club", data=graph, quiet=True)
    assert set(trials.dataset) == {"data"}
    assert "apostrophe" not in trials.attrs["log"]
    assert_as_trained(load_run("run").predict(data=graph))

    nodes = pd.DataFrame.from_dict(dict(graph.nodes), orient="index").rename_axis("id")
    assert_as_trained(load_run("run").predict(nodes, nx.to_pandas_edgelist(graph)))

    nx.write_graphml(graph, "g.graphml")
    run_predict_command(monkeypatch, "--graph g.graphml --out out.parquet")
    assert_as_trained(pd.read_parquet("out.parquet").astype({"id": int}))  # in GraphML they are text
    from_file = run(*QUICK_RUN, "dataset=graph", "dataset.path=g.graphml", "dataset.label_column=club", "store=null")
    assert from_file.val_acc.equals(trials.val_acc)
