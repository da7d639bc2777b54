"""Tests tables without a header, several node tables, workbooks, Parquet and graph files."""

import gzip
import io
import re
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from small_tables import (
    RING_EDGES,
    cycled,
    linked_ids,
    node_table,
    notes_of,
    read_new_tables,
    read_tables,
    read_tomorrow,
    save,
)

from pairnorm_exp import PairNormError
from pairnorm_exp.tabular.reading.files import read_files, read_graph

NODES = node_table(x=np.arange(12) / 8, city=["Zürich", "Paris", "Paris"])
EDGES = pd.read_csv(io.StringIO(RING_EDGES))


def without_header(table, separator="\t"):
    return table.to_csv(index=False, header=False, sep=separator)


def assert_reads_as_clean(dataset):
    clean = read_tables(NODES)
    assert dataset.fingerprint == clean.fingerprint
    assert dataset.ids == clean.ids
    assert dataset.class_names == clean.class_names


@pytest.mark.parametrize(
    "edges",
    [
        without_header(EDGES, ","),
        '# Undirected graph (each pair of nodes is saved once): "ring\n# Nodes: 12\n# FromNodeId\tToNodeId\n'
        + without_header(EDGES),
        "% sym unweighted\n% 12 12 12\n"
        + without_header(EDGES, " ").replace("\n", " \n")
        + "% the end of it all\n% 3 7\n",
        without_header(EDGES[::-1], " ").replace(" ", "   "),
    ],
)
def test_edges_without_a_header_are_refused_with_the_key_and_read_with_it(edges):
    for keys in ({}, {"source_column": "0", "target_column": "1"}):
        with pytest.raises(PairNormError, match=r"(?s)edges.csv .*seems to have no header.*Try: dataset.header=false"):
            read_tables(NODES, edges, **keys)
        assert_reads_as_clean(read_tables(NODES, edges, header=False, **keys))


def test_nodes_without_a_header_go_by_position_also_without_their_labels():
    nodes = NODES[["id", "x", "city", "label"]]
    assert_reads_as_clean(read_tables(without_header(nodes), RING_EDGES, header=False, label_column="3"))
    dataset = read_tables(without_header(nodes), without_header(EDGES), header=False, label_column="-1")
    assert_reads_as_clean(dataset)

    later = read_tomorrow(dataset, without_header(nodes.drop(columns="label")), without_header(EDGES))
    assert later.x.equal(dataset.x)
    assert later.label_rows is None
    assert read_tables(without_header(NODES[["id", "label"]]), header=False).y.equal(dataset.y)
    with pytest.raises(PairNormError, match=r"no header, and columns 0 to 3\. Set dataset.label_column"):
        read_tables(without_header(nodes), header=False)


def test_a_header_is_never_read_as_a_row():
    with pytest.raises(PairNormError, match=r"Try: dataset.source_column=from dataset.target_column=to"):
        read_tables(NODES, RING_EDGES.replace("source,target", "from,to"), header=False)
    with pytest.raises(PairNormError, match=r"nodes.csv seems to have a header"):
        read_tables(NODES, header=False, id_column="0", label_column="1")
    with pytest.raises(PairNormError, match=r"row 1 \(0, 1, #REF!\) has a word where the others have numbers[^\n]*$"):
        read_tables(NODES, without_header(EDGES.assign(weight=["#REF!", *range(11)])), header=False)
    assert_reads_as_clean(
        read_tables(NODES, "0,1\n" + without_header(EDGES, ","), header=True, source_column="0", target_column="1")
    )
    assert_reads_as_clean(
        read_tables("# " + NODES.to_csv(index=False), "# source target\n" + without_header(EDGES, " "))
    )


def test_node_tables_are_joined_on_the_id():
    save("edges.csv", RING_EDGES)
    labels = NODES[["id", "label"]]
    features = NODES.drop(columns="label")
    reversed_features = features[::-1]

    side_by_side = [save("classes.csv", labels), save("features.csv", reversed_features)]
    assert_reads_as_clean(read_files(side_by_side, "edges.csv"))

    overlapping_rows = [save("a.csv", NODES[:7]), save("b.csv", NODES[5:])]
    assert_reads_as_clean(read_files(overlapping_rows, "edges.csv"))

    without_headers = [save("a.txt", without_header(features)), save("b.txt", without_header(labels[::-1]))]
    assert_reads_as_clean(read_files(without_headers, "edges.csv", header=False, label_column="4"))

    incomplete = read_files([save("a.csv", labels[:10]), save("b.csv", reversed_features[:9])], "edges.csv")
    assert incomplete.ids[10:] == ["11", "10"]
    assert incomplete.y[10:].tolist() == [-1, -1]
    assert incomplete.x.isnan().all(1).tolist() == [True] * 3 + [False] * 9
    assert "b.csv lacks 3" in notes_of(incomplete)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,label\n5,a\n", "b.csv, row 2, column 'label': 'a' is not what a.csv has"),
        ("id,v\n3,1\n2,1\n1,old\n", "b.csv, row 4, column 'v': 'old' is text"),
        ("id,v\n1,1\n2.0,1\n", r"'2.0' in b.csv differs from '2' in a.csv"),
        ("id,v\nu1,1\n", "neither 'u1' nor any other id here is in a.csv"),
        ("id,v\n1,1\n1,2\n", "b.csv, row 3, column 'id': duplicate id"),
        ("node,v\n1,1\n", "b.csv has no column 'id'"),
    ],
)
def test_node_tables_that_do_not_join_are_refused_with_the_place(second, message):
    with pytest.raises(PairNormError, match=message):
        read_files([save("a.csv", NODES), save("b.csv", second)], save("edges.csv", RING_EDGES))


def test_a_workbook_is_read_by_its_stored_values_from_the_sheet_that_fits():
    nodes = NODES.assign(day=pd.Timestamp("1970-01-03"), mixed=cycled([1.234, "N/A"]), comma=cycled(["1,5"]))
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"About": ["Customers of May"]}).to_excel(book, sheet_name="Notes")
        nodes.to_excel(book, sheet_name="Customers", startrow=2, startcol=1, index=False)
        EDGES.to_excel(book, sheet_name="Referrals", index=False)
        EDGES[:3].to_excel(book, sheet_name="Old ones", index=False)
    with pytest.raises(PairNormError, match=r"several sheets that may hold the edges.*dataset.edges_sheet=Referrals"):
        read_files("book.xlsx", "book.xlsx")
    with pytest.raises(PairNormError, match="no sheet 'May'"):
        read_files("book.xlsx", "book.xlsx", nodes_sheet="May")
    dataset = read_files("book.xlsx", "book.xlsx", edges_sheet="referrals")
    clean = read_tables(NODES)
    assert dataset.x[:, :3].equal(clean.x)
    assert dataset.x[0, 3:].tolist() == pytest.approx([2, 1.234, 1.5])
    assert linked_ids(dataset) == linked_ids(clean)
    assert dataset.y.equal(clean.y)


def test_a_formula_gives_its_stored_result_and_is_refused_without_one():
    node_table(v=[1, "=1+1"]).to_excel("script.xlsx", index=False, engine="openpyxl")
    with pytest.raises(PairNormError, match="cell C3: the formula has no stored result"):
        read_files("script.xlsx", save("edges.csv", RING_EDGES))
    with zipfile.ZipFile("script.xlsx") as script, zipfile.ZipFile("saved.xlsx", "w") as saved:
        for name in script.namelist():
            # Every formula gets the result 2, but for that of C5, which gets an empty text.
            xml = re.sub(r"</f><v ?(/|></v)>", "</f><v>2</v>", script.read(name).decode())
            xml = xml.replace('"C5"><f>1+1</f><v>2', '"C5" t="str"><f>""</f><v>')
            saved.writestr(name, xml)
    assert read_files("saved.xlsx", "edges.csv").x[:4, 0].nan_to_num(-1).tolist() == [1, 2, 1, -1]


def test_a_workbook_that_is_larger_than_it_looks_is_refused(monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["id", "label"])
    book.save("small.xlsx")
    book.active["XFD100000"] = 1
    book.save("far.xlsx")
    with zipfile.ZipFile("small.xlsx") as small, zipfile.ZipFile("entities.xlsx", "w") as with_entities:
        for name in small.namelist():
            xml = small.read(name)
            if "sheet1" in name:
                xml = b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml
            with_entities.writestr(name, xml)
    save("edges.csv", RING_EDGES)
    for name, message in (("far", "over the limit"), ("entities", "no readable workbook.*Entities")):
        with pytest.raises(PairNormError, match=message):
            read_files(f"{name}.xlsx", "edges.csv")
    monkeypatch.setattr("pairnorm_exp.data.limits.MAX_CHARACTERS", Path("small.xlsx").stat().st_size)
    with pytest.raises(PairNormError, match="over the limit"):
        read_files("small.xlsx", "edges.csv")


def test_a_parquet_folder_is_one_table_with_the_text_of_its_partitions(monkeypatch):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    with pytest.raises(PairNormError, match="parts is a folder with no Parquet file"):
        read_files("parts", save("edges.csv", RING_EDGES))
    NODES[:5].to_parquet("parts/part-0.parquet", index=False)
    NODES[5:].to_parquet("parts/part-1.parquet", index=False)
    assert_reads_as_clean(read_files("parts", save("edges.csv", RING_EDGES)))
    node_table(label=["01", "02", None]).to_parquet("by_label", partition_cols=["label"], index=False)
    dataset = read_files("by_label", "edges.csv")
    assert dataset.class_names == ["01", "02"]
    assert dataset.y.tolist() == [0] * 4 + [1] * 4 + [-1] * 4
    monkeypatch.setattr("pairnorm_exp.data.limits.MAX_CELLS", 40)
    with pytest.raises(PairNormError, match="parts is over the limit"):
        read_files("parts", "edges.csv")


def test_parquet_lists_and_dates_are_numbers_and_count_toward_the_limit(monkeypatch):
    nodes = node_table(emb=[np.arange(3, dtype=np.float32), None], day=[pd.Timestamp("1970-01-02 01:00+01:00"), None])
    nodes.to_parquet("nodes.parquet")
    dataset = read_files("nodes.parquet", save("edges.csv", RING_EDGES))
    assert dataset.x[0].tolist() == [0, 1, 2, 1]
    assert dataset.x[1].isnan().all()
    for later in (nodes, save("later.csv", nodes)):
        assert read_new_tables(dataset.layout, "ab", nodes=later, edges=EDGES).fingerprint == dataset.fingerprint
    node_table(emb=[[1], [1, 2]]).to_parquet("ragged.parquet")
    with pytest.raises(PairNormError, match=r"(?s)lists differ in length.*Try: dataset.ignore=\[emb\]"):
        read_files("ragged.parquet", "edges.csv")
    node_table(emb=[[0.0] * 100]).to_parquet("long.parquet")
    monkeypatch.setattr("pairnorm_exp.data.limits.MAX_CELLS", 1000)
    with pytest.raises(PairNormError, match="over the limit"):
        read_files("long.parquet", "edges.csv")


def ring_network(label_name="label"):
    """Returns NODES and EDGES as a networkx graph, whose nodes are n0 to n11."""
    graph = nx.Graph()
    for attributes in NODES.rename(columns={"label": label_name}).to_dict("records"):
        number = attributes.pop("id")
        graph.add_node(f"n{number}", **attributes)
    for source, target in EDGES.itertuples(index=False):
        graph.add_edge(f"n{source}", f"n{target}")
    return graph


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("g.graphml", nx.write_graphml),
        ("g.gml", nx.write_gml),
        ("g.gexf", nx.write_gexf),
        ("g.graphml.gz", nx.write_graphml),
    ],
)
def test_a_graph_file_reads_as_its_tables(name, write):
    graph = ring_network("plan")
    graph.add_edge("n0", "new", weight=2.5)
    write(graph, name)
    dataset = read_graph(name, label_column="plan")
    edges = pd.concat([EDGES.assign(weight=1), pd.DataFrame([{"source": 0, "target": 12, "weight": 2.5}])])
    assert dataset.fingerprint == read_tables(NODES, edges).fingerprint
    assert dataset.ids == list(graph)
    assert read_new_tables(dataset.layout, "ab", nodes=name, edges=None).fingerprint == dataset.fingerprint
    with pytest.raises(PairNormError, match=f"Write dataset=graph dataset.path={name}"):
        read_files(name, name)
    with pytest.raises(PairNormError, match=r"Try: dataset.label_column=plan|few values: plan"):
        read_graph(name)


def test_what_graph_files_leave_implicit_is_read_as_they_mean_it():
    graph = ring_network()
    graph.add_node("unlabelled")
    nx.write_gexf(graph, "g.gexf")
    assert read_graph("g.gexf").y.tolist() == [*cycled([0, 1]), -1]

    graph.graph["node_default"] = {"x": 7.0}
    nx.write_graphml(graph, "g.graphml")
    assert read_graph("g.graphml").x[-1, 0] == 7

    nodes = 'node [ id 1 label "é" graphics [ x 1 ] ] node [ id 2 label "z" ]'
    edge = "edge [ source 1 target 2 value 3 ]"
    dataset = read_graph(save("g.gml", f"graph\n[ {nodes} {edge}{edge} ]"))
    assert (dataset.ids, dataset.class_names) == (["1", "2"], ["z", "é"])
    assert dataset.edge_index.shape == (2, 2)
    assert "nested attributes: graphics" in notes_of(dataset)
    assert "dataset.weight_column=value" in notes_of(dataset)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a "aa">]><graphml>&a;</graphml>', "XML entities"),
        ("g.gexf", "<gexf><graph>", "cannot be read as GEXF"),
        ("g.gml", "graph [ ]", "has no node"),
        ("g.gml.gz", gzip.compress(b" " * 2000, mtime=0), "over the limit"),
        ("g.csv", "id", "dataset=files"),
    ],
    ids=range(5),
)
def test_bad_graph_files_are_refused(monkeypatch, name, content, message):
    monkeypatch.setattr("pairnorm_exp.tabular.reading.network.MAX_BYTES", 1000)
    with pytest.raises(PairNormError, match=message):
        read_graph(save(name, content))


def test_a_networkx_graph_may_have_any_keys_and_arrays():
    graph = nx.grid_2d_graph(2, 3, create_using=nx.MultiDiGraph)
    for number, node in enumerate(graph):
        graph.nodes[node].update(label=number % 2, x=torch.tensor([number, 1.0]), name=f"v{number}")
    dataset = read_graph(graph, ignore=["name"])
    assert dataset.ids[1] == "(0, 1)"
    assert dataset.x[5].tolist() == [5, 1]
    assert len(linked_ids(dataset)) == 7
    assert {"v0", "v3"} in linked_ids(read_graph(graph, id_column="name"))
