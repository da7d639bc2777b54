import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_tables import RING, cycled, frame, notes, pairs, read, save, tomorrow

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.data.files import read_files

NODES = frame(x=range(12)).to_csv(index=False)


@pytest.mark.parametrize("word", ["NA", "N/A", "n/a", "NULL", "NaN", "nan", "?", "#N/A", "\\N"])
def test_a_word_for_nothing_is_no_label_unless_labels_are_exact(word):
    nodes = frame(label=["0", "1", word])
    dataset = read(nodes)
    assert dataset.class_names == ["0", "1"] and dataset.y.tolist() == cycled([0, 1, -1])
    assert "dataset.exact_labels=true" in notes(dataset)
    assert tomorrow(dataset, nodes).y.equal(dataset.y) and not tomorrow(dataset, nodes).notes
    exact = read(nodes, exact_labels=True)
    assert word in exact.class_names and (exact.y >= 0).all() and tomorrow(exact, nodes).y.equal(exact.y)


@pytest.mark.parametrize("word", ["unknown", "-1", "None"])
def test_a_class_that_may_mean_nothing_stays_one_with_a_warning(word):
    nodes = frame(label=["a", "b", word])
    assert word in read(nodes).class_names and f"dataset.missing_values=[{word}]" in notes(read(nodes))
    assert read(nodes, missing_values=[word.upper()]).y.tolist() == cycled([0, 1, -1])


def test_sodium_is_a_class():
    assert read(frame(label=["K", "Na"])).class_names == ["K", "Na"]


@pytest.mark.parametrize(("usual", "other"), [("1", "1.0"), ("Fraud", "fraud"), ("A1", "Ａ１"), ("2.0", "2")])
def test_spellings_are_one_class_named_as_most_rows_have_it(usual, other):
    nodes = frame(label=[other, usual, usual, "z"])
    dataset = read(nodes)
    assert dataset.class_names == [usual, "z"] and dataset.y.tolist() == cycled([0, 0, 0, 1])
    assert f"{usual} = {other}" in notes(dataset) and tomorrow(dataset, nodes).y.equal(dataset.y)
    exact = read(nodes, exact_labels=True)
    assert len(exact.class_names) == 3 and tomorrow(exact, nodes).y.equal(exact.y)


def test_labels_that_all_differ_are_refused_with_the_column_that_has_classes():
    with pytest.raises(PairNormError, match=r"(?s)every label differs.*Try: dataset.label_column=group$"):
        read(frame(label=[f"Item {n}" for n in range(12)], group="ab", x=range(12)))


@pytest.mark.parametrize(
    ("listed", "written", "cause"),
    [("2", "2.0", r"trailing \.0"), ("bob", "Bob", "letter case"), ("x2", "ｘ２", "width"), ("002", "2", "zeros")],
)
def test_an_id_that_the_edges_write_otherwise_is_refused_until_it_is_listed(listed, written, cause):
    nodes, edges = f"id,label\n0,a\n1,b\n{listed},a\n", f"source,target\n0,1\n1,{written}\n"
    with pytest.raises(PairNormError, match=f"'{written}' in edges.csv differs from '{listed}' in nodes.csv.*{cause}"):
        read(nodes, edges)
    assert read(nodes + f"{written},\n", edges).ids == ["0", "1", listed, written]


def test_newcomers_are_neither_written_two_ways_nor_a_word_for_nothing_in_silence():
    with pytest.raises(PairNormError, match=r"'77.0' both with and without a trailing \.0"):
        read(NODES, RING + "3,77\n77.0,4\n")
    assert "Warning: 'NA' in edges.csv is read as a node" in notes(read(NODES, RING + "3,NA\n4,NA\n"))


def test_new_nodes_stay_where_case_tells_listed_ids_apart():
    assert read("id,label\naB,x\nAb,y\n", "source,target\naB,Ab\naB,ab\n").ids == ["aB", "Ab", "ab"]


@pytest.mark.parametrize("ids", [range(500, 512), range(1, 13)])
def test_another_column_that_holds_the_edges_ids_is_named(ids):
    nodes = frame(id=ids, new_id=range(12))
    with pytest.raises(PairNormError, match=r"Try: dataset.id_column=new_id dataset.ignore=\[id\]"):
        read(nodes, RING + "# the end\n")
    assert len(read(nodes, id_column="new_id", ignore=["id"]).ids) == 12


def test_newcomers_are_no_mismatch_beside_a_column_of_distinct_numbers():
    assert read(frame(rank=range(1, 13)), RING + "3,12\n4,13\n").ids[12:] == ["12", "13"]


@given(st.lists(st.text("aé#@-=\"', \u0301ü", min_size=1).map(lambda text: f"{text.strip()}."), min_size=2, max_size=3))
def test_ids_and_labels_come_out_as_they_were_written(texts):
    ids = [unicodedata.normalize("NFD", f"{text}{number}") for number, text in enumerate(texts)]
    composed = [unicodedata.normalize("NFC", one) for one in ids]
    dataset = read(pd.DataFrame({"id": ids, "label": ids}), pd.DataFrame({"source": composed, "target": composed[0]}))
    assert dataset.ids == ids and [dataset.class_names[number] for number in dataset.y] == ids


@pytest.mark.parametrize(
    "comment",
    ["# FromNodeId,ToNodeId", "#source,target", "% made on Monday, by me, for you, alone", "#3,7", "# 3,7", "#"],
)
def test_comments_are_neither_nodes_nor_edges(comment):
    clean = read(NODES)
    for at in (0, 1, 5, 13):
        lines = RING.splitlines()
        assert read(NODES, "\n".join([*lines[:at], comment, *lines[at:]])).fingerprint == clean.fingerprint
    assert read(NODES + "# exported by me, on Monday\n#end\n% a, b, c, d, e\n").fingerprint == clean.fingerprint


def test_rows_keep_their_numbers_below_a_comment():
    with pytest.raises(PairNormError, match="row 15, column 'target'"):
        read(NODES, RING + "# a, b, c, d\n3,\n")


def test_hashtags_are_ids():
    dataset = read(NODES + "#alone,,5\n# 1 fan,a,\n#linked,,\n", RING + "#linked,3\n#new,#newer\n")
    assert dataset.ids[12:] == ["#alone", "# 1 fan", "#linked", "#new", "#newer"] and dataset.x[12] == 5
    assert {"#tag", "3"} in pairs(read(NODES, RING + "#tag,3\n"))


@pytest.mark.parametrize("table", [0, 1])
def test_rows_above_the_header_are_not_taken_for_a_title(table):
    texts = [NODES, RING]
    header, *rows = texts[table].splitlines(keepends=True)
    texts[table] = "".join([*rows[:3], header, *rows[3:]])
    with pytest.raises(PairNormError, match="row 1: this is like the data, but stands above the header in row 4"):
        read(*texts)
    texts[table] = "".join(["Rows,12\nExported,2024-05-01\n", header, *rows])
    assert read(*texts).fingerprint == read(NODES).fingerprint


def test_spaces_belong_to_an_id_unless_they_pad_the_whole_file():
    nodes = frame(id=[*range(11), " 11 "], label=["a ", "b"]).to_csv(index=False)
    assert (read(nodes).ids[-1], read(nodes).class_names) == (" 11 ", ["a ", "b"])
    assert (read(nodes.replace(",", ", ")).ids[-1], read(nodes.replace(",", ", ")).class_names) == ("11", ["a", "b"])


def test_whole_numbers_in_parquet_come_back_as_such(run):
    nodes = frame(label=[3, 7], x=range(12))
    nodes.to_parquet("n.parquet")
    run(
        "dataset=files",
        "dataset.nodes=n.parquet",
        f"dataset.edges={save('e.csv', RING)}",
        "depth=1",
        "predict=true",
        "hydra.run.dir=out",
    )
    for table in (pd.read_parquet("out/predictions.parquet"), load_run("out").predict("n.parquet", "e.csv")):
        assert len(nodes.merge(table, on="id")) == 12 and set(table.predicted) <= {3, 7}


def test_node_tables_with_unlike_id_columns_are_told_to_rename_one():
    tables = [save("a.csv", frame()), save("b.csv", frame(x=range(12)).rename(columns={"id": "txId"}))]
    with pytest.raises(PairNormError, match="Rename 'txId'") as refusal:
        read_files(tables, save("e.csv", RING))
    assert "Try:" not in str(refusal.value)
