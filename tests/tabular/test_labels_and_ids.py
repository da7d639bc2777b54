"""Tests how labels become classes, how ids are matched, and which rows are comments."""

import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_tables import RING_EDGES, cycled, linked_ids, node_table, notes_of, read_tables, read_tomorrow, save

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.tabular.reading.files import read_files

NODES = node_table(x=range(12)).to_csv(index=False)


@pytest.mark.parametrize("word", ["NA", "N/A", "n/a", "NULL", "NaN", "nan", "?", "#N/A", "\\N"])
def test_a_word_for_nothing_is_no_label_unless_labels_are_exact(word):
    nodes = node_table(label=["0", "1", word])
    dataset = read_tables(nodes)
    assert dataset.class_names == ["0", "1"]
    assert dataset.y.tolist() == cycled([0, 1, -1])
    assert "dataset.exact_labels=true" in notes_of(dataset)
    assert read_tomorrow(dataset, nodes).y.equal(dataset.y)
    assert not read_tomorrow(dataset, nodes).notes
    exact = read_tables(nodes, exact_labels=True)
    assert word in exact.class_names
    assert (exact.y >= 0).all()
    assert read_tomorrow(exact, nodes).y.equal(exact.y)


@pytest.mark.parametrize("word", ["unknown", "-1", "None"])
def test_a_class_that_may_mean_nothing_stays_one_with_a_warning(word):
    nodes = node_table(label=["a", "b", word])
    assert word in read_tables(nodes).class_names
    assert f"dataset.missing_values=[{word}]" in notes_of(read_tables(nodes))
    assert read_tables(nodes, missing_values=[word.upper()]).y.tolist() == cycled([0, 1, -1])


def test_sodium_is_a_class_unless_it_is_listed_as_missing():
    nodes = node_table(label=["K", "Li", "Na"])
    assert read_tables(nodes).class_names == ["K", "Li", "Na"]
    assert read_tables(nodes, missing_values=["Na"]).class_names == ["K", "Li"]


@pytest.mark.parametrize(("usual", "other"), [("1", "1.0"), ("Fraud", "fraud"), ("A1", "Ａ１"), ("2.0", "2")])
def test_spellings_are_one_class_named_as_most_rows_have_it(usual, other):
    nodes = node_table(label=[other, usual, usual, "z"])
    dataset = read_tables(nodes)
    assert dataset.class_names == [usual, "z"]
    assert dataset.y.tolist() == cycled([0, 0, 0, 1])
    assert f"{usual} = {other}" in notes_of(dataset)
    assert read_tomorrow(dataset, nodes).y.equal(dataset.y)
    exact = read_tables(nodes, exact_labels=True)
    assert len(exact.class_names) == 3
    assert read_tomorrow(exact, nodes).y.equal(exact.y)


def test_labels_that_all_differ_are_refused_with_the_column_that_has_classes():
    with pytest.raises(PairNormError, match=r"(?s)every label differs.*Try: dataset.label_column=group$"):
        read_tables(node_table(label=[f"Item {n}" for n in range(12)], group="ab", x=range(12)))


@pytest.mark.parametrize(
    ("listed", "written", "cause"),
    [("2", "2.0", r"trailing \.0"), ("bob", "Bob", "letter case"), ("x2", "ｘ２", "width"), ("002", "2", "zeros")],
)
def test_an_id_that_the_edges_write_otherwise_is_refused_until_it_is_listed(listed, written, cause):
    nodes = f"id,label\n0,a\n1,b\n{listed},a\n"
    edges = f"source,target\n0,1\n1,{written}\n"
    with pytest.raises(PairNormError, match=f"'{written}' in edges.csv differs from '{listed}' in nodes.csv.*{cause}"):
        read_tables(nodes, edges)
    assert read_tables(nodes + f"{written},\n", edges).ids == ["0", "1", listed, written]


def test_newcomers_are_neither_written_two_ways_nor_a_word_for_nothing_in_silence():
    with pytest.raises(PairNormError, match=r"'77.0' both with and without a trailing \.0"):
        read_tables(NODES, RING_EDGES + "3,77\n77.0,4\n")
    assert "Warning: 'NA' in edges.csv is read as a node" in notes_of(read_tables(NODES, RING_EDGES + "3,NA\n4,NA\n"))


def test_new_nodes_stay_where_case_tells_listed_ids_apart():
    assert read_tables("id,label\naB,x\nAb,y\n", "source,target\naB,Ab\naB,ab\n").ids == ["aB", "Ab", "ab"]


@pytest.mark.parametrize("ids", [range(500, 512), range(1, 13)])
def test_another_column_that_holds_the_edges_ids_is_named(ids):
    nodes = node_table(id=ids, new_id=range(12))
    with pytest.raises(PairNormError, match=r"Try: dataset.id_column=new_id dataset.ignore=\[id\]"):
        read_tables(nodes, RING_EDGES + "# the end\n")
    assert len(read_tables(nodes, id_column="new_id", ignore=["id"]).ids) == 12


def test_newcomers_are_no_mismatch_beside_a_column_of_distinct_numbers():
    assert read_tables(node_table(rank=range(1, 13)), RING_EDGES + "3,12\n4,13\n").ids[12:] == ["12", "13"]


AWKWARD_TEXTS = st.text("aé#@-=\"', \u0301ü", min_size=1).map(lambda text: f"{text.strip()}.")


@given(st.lists(AWKWARD_TEXTS, min_size=2, max_size=3))
def test_ids_and_labels_come_out_as_they_were_written(texts):
    ids = [unicodedata.normalize("NFD", f"{text}{number}") for number, text in enumerate(texts)]
    composed_ids = [unicodedata.normalize("NFC", node_id) for node_id in ids]
    nodes = pd.DataFrame({"id": ids, "label": ids})
    edges = pd.DataFrame({"source": composed_ids, "target": composed_ids[0]})
    dataset = read_tables(nodes, edges)
    assert dataset.ids == ids
    assert [dataset.class_names[number] for number in dataset.y] == ids


@pytest.mark.parametrize(
    "comment",
    ["# FromNodeId,ToNodeId", "#source,target", "% made on Monday, by me, for you, alone", "#3,7", "# 3,7", "#"],
)
def test_comments_are_neither_nodes_nor_edges(comment):
    clean = read_tables(NODES)
    for position in (0, 1, 5, 13):
        lines = RING_EDGES.splitlines()
        lines.insert(position, comment)
        assert read_tables(NODES, "\n".join(lines)).fingerprint == clean.fingerprint
    assert read_tables(NODES + "# exported by me, on Monday\n#end\n% a, b, c, d, e\n").fingerprint == clean.fingerprint


def test_rows_keep_their_numbers_below_a_comment():
    with pytest.raises(PairNormError, match="row 15, column 'target'"):
        read_tables(NODES, RING_EDGES + "# a, b, c, d\n3,\n")


def test_hashtags_are_ids():
    dataset = read_tables(NODES + "#alone,,5\n# 1 fan,a,\n#linked,,\n", RING_EDGES + "#linked,3\n#new,#newer\n")
    assert dataset.ids[12:] == ["#alone", "# 1 fan", "#linked", "#new", "#newer"]
    assert dataset.x[12] == 5
    assert {"#tag", "3"} in linked_ids(read_tables(NODES, RING_EDGES + "#tag,3\n"))


@pytest.mark.parametrize("kind", ["nodes", "edges"])
def test_rows_above_the_header_are_not_taken_for_a_title(kind):
    texts = {"nodes": NODES, "edges": RING_EDGES}
    header, *rows = texts[kind].splitlines(keepends=True)
    texts[kind] = "".join([*rows[:3], header, *rows[3:]])
    with pytest.raises(PairNormError, match="row 1: this is like the data, but stands above the header in row 4"):
        read_tables(**texts)
    texts[kind] = "".join(["Rows,12\nExported,2024-05-01\n", header, *rows])
    assert read_tables(**texts).fingerprint == read_tables(NODES).fingerprint


def test_spaces_belong_to_an_id_unless_they_pad_the_whole_file():
    nodes = node_table(id=[*range(11), " 11 "], label=["a ", "b"]).to_csv(index=False)
    unpadded = read_tables(nodes)
    assert unpadded.ids[-1] == " 11 "
    assert unpadded.class_names == ["a ", "b"]
    padded = read_tables(nodes.replace(",", ", "))
    assert padded.ids[-1] == "11"
    assert padded.class_names == ["a", "b"]


@pytest.mark.slow
def test_whole_numbers_in_parquet_come_back_as_such(run):
    nodes = node_table(label=[3, 7], x=range(12))
    nodes.to_parquet("n.parquet")
    run(
        "dataset=files",
        "dataset.nodes=n.parquet",
        f"dataset.edges={save('e.csv', RING_EDGES)}",
        "depth=1",
        "predict=true",
        "hydra.run.dir=out",
    )
    for table in (pd.read_parquet("out/predictions.parquet"), load_run("out").predict("n.parquet", "e.csv")):
        assert len(nodes.merge(table, on="id")) == 12
        assert set(table.predicted) <= {3, 7}


def test_node_tables_with_unlike_id_columns_are_told_to_rename_one():
    tables = [save("a.csv", node_table()), save("b.csv", node_table(x=range(12)).rename(columns={"id": "txId"}))]
    with pytest.raises(PairNormError, match="Rename 'txId'") as refusal:
        read_files(tables, save("e.csv", RING_EDGES))
    assert "Try:" not in str(refusal.value)
