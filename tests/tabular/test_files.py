"""Tests that one pair of tables reads the same however it was saved, and that a fault in it is pointed to."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from small_tables import save
from torch.testing import assert_close

from pairnorm_exp import PairNormError
from pairnorm_exp.tabular.reading.files import read_files

NODES = """id,label,split,age,income,city
007,b,train,31,52000.5,Zürich
7,a,train,45,1200.25,Paris
NA,b,val,,-3.5,Paris
n4,a,val,28,81000,
n5,a,test,,,
n6,,,60,10,Zürich
"""
EDGES = "source,target,weight\n007,7,1.5\n7,007,2\nNA,NA,1\nNA,n4,0.25\nn5,new,1\nn5,new,1\n"


def read(nodes=NODES, edges=EDGES, **options):
    return read_files(save("nodes.csv", nodes), save("edges.csv", edges), **options)


def assert_reads_as_clean(dataset):
    clean = read()
    assert dataset.fingerprint == clean.fingerprint
    assert dataset.ids == clean.ids
    assert dataset.class_names == clean.class_names


def as_frame(text):
    """Returns a CSV text as a DataFrame, with the ids exactly as they are written."""
    id_types = {"id": str, "source": str, "target": str}
    return pd.read_csv(io.StringIO(text), dtype=id_types, keep_default_na=False, na_values=[""])


def with_spaced_capital_header(text):
    header, rows = text.split("\n", 1)
    return header.upper().replace(",", " , ") + "\n" + rows


def with_separator_at_row_ends(text):
    header, rows = text.split("\n", 1)
    return header + "\n" + rows.replace("\n", ",\n")


def test_the_clean_tables_mean_what_the_docs_say():
    dataset = read()
    gap = torch.nan
    assert dataset.ids == ["007", "7", "NA", "n4", "n5", "n6", "new"]
    assert dataset.y.tolist() == [1, 0, 1, 0, 0, -1, -1]
    assert dataset.class_names == ["a", "b"]
    expected = [
        [31, 52000.5, 0, 1],
        [45, 1200.25, 1, 0],
        [gap, -3.5, 1, 0],
        [28, 81000, gap, gap],
        [gap, gap, gap, gap],
        [60, 10, 0, 1],
        [gap, gap, gap, gap],
    ]
    assert_close(dataset.x, torch.tensor(expected), equal_nan=True)
    assert dataset.edge_index.T.tolist() == [[0, 1], [1, 0], [2, 3], [3, 2], [4, 6], [6, 4]]
    assert dataset.edge_weight.tolist() == [2, 2, 0.25, 0.25, 1, 1]
    assert [part.tolist() for part in dataset.splits[0]] == [[0, 1], [2, 3], [4]]


FORMS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "header case and spaces": with_spaced_capital_header,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: 'Export of "May", by id\n\n' + text,
    "index column": lambda text: as_frame(text).to_csv(),
    "everything quoted": lambda text: as_frame(text).to_csv(index=False, quoting=csv.QUOTE_ALL),
    "separator at row ends": with_separator_at_row_ends,
    "repeated header": lambda text: text + text.splitlines()[0],
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_read_as_the_clean_file(form):
    assert_reads_as_clean(read(FORMS[form](NODES), FORMS[form](EDGES)))


def test_thousands_totals_and_spellings_read_as_the_clean_file():
    with_thousands = NODES.replace("52000.5", '"52,000.5"').replace("81000", '"81,000"')
    assert_reads_as_clean(read(with_thousands + "Total,,,164,1,\n"))
    respelled = NODES.replace("val,,", "Validation,NA,").replace("10,Zürich", "10,ZU\u0308RICH")
    assert_reads_as_clean(read(respelled))
    assert_reads_as_clean(read(NODES.encode("cp1252"), encoding="cp1252"))
    renamed = NODES.replace("id,label", "customer,plan")
    assert_reads_as_clean(read(renamed, id_column="Customer", label_column="plan"))


def test_gzip_and_parquet_read_as_the_clean_file():
    save("n.CSV.GZ", gzip.compress(NODES.encode()))
    save("e.CSV.GZ", gzip.compress(EDGES.encode()))
    as_frame(NODES).set_index("id").to_parquet("n.parquet")
    as_frame(EDGES).to_parquet("e.parquet")
    assert_reads_as_clean(read_files("n.CSV.GZ", "e.CSV.GZ"))
    assert_reads_as_clean(read_files("n.parquet", "e.parquet"))


@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=2, max_size=6),
    st.sampled_from([(",", "."), (".", ","), (" ", ",")]),
)
def test_numbers_survive_any_grouping(cents, marks):
    thousands_mark, decimal_mark = marks
    to_these_marks = str.maketrans({",": thousands_mark, ".": decimal_mark})
    amounts = [f"{value / 100:,.2f}".translate(to_these_marks) for value in cents]
    rows = "".join(f"{node};a;{amount}\n" for node, amount in enumerate(amounts))
    dataset = read("id;label;v\n" + rows, "source;target\n0;1\n")
    assert dataset.x[:, 0].tolist() == (np.array(cents) / 100).astype(np.float32).tolist()


def test_ambiguous_numbers_need_the_decimal_key():
    nodes = "id;label;v\n0;a;1.234\n1;b;2.500\n"
    edges = "source;target\n0;1\n"
    with pytest.raises(PairNormError, match=r"row 2, column 'v'.*dataset\.decimal"):
        read(nodes, edges)
    assert read(nodes, edges, decimal=",").x.flatten().tolist() == [1234, 2500]


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (
            "Title\n\n" + NODES + "7,a,,1,1,x\n",
            EDGES,
            r"nodes.csv, row 10, column 'id': duplicate id '7', first in row 5",
        ),
        (NODES.replace("45", "old"), EDGES, r"nodes.csv, row 3, column 'age': 'old' is text.*categorical=\[age\]"),
        (NODES.replace("45", "-inf"), EDGES, r"row 3, column 'age': '-inf' is infinite"),
        (NODES.replace("45", "1e39"), EDGES, r"row 3, column 'age'.*infinite"),
        (
            NODES.replace(",31,", ",31%,").replace(",45,", ",45%,").replace(",28,", ",28%,"),
            EDGES,
            r"row 2, column 'age': '31%'",
        ),
        (NODES.replace("-3.5", '"-3,5"'), EDGES, r"row 4, column 'income'.*dataset.decimal"),
        (NODES.replace("52000.5", "52000,5"), EDGES, r"row 2, column 7: this cell has no header"),
        ("Title\n" + NODES.replace("52000.5", "5,2,0,5"), EDGES, r"row 3 has more cells"),
        (NODES.replace("n5,a,test", "n5,a,holdout"), EDGES, r"row 6, column 'split': 'holdout'"),
        (NODES.replace("n4,a", ",a"), EDGES, r"row 5, column 'id': the id is empty"),
        (NODES.replace("label", "plan"), EDGES, r"no column 'label'; it has 'id', 'plan'.*dataset.label_column"),
        (NODES.replace("city", "Age"), EDGES, r"two columns named 'Age'"),
        (NODES.encode("utf-16"), EDGES, r"not utf-8 text.*dataset.encoding"),
        ("", EDGES, r"nodes.csv is empty"),
        (NODES, "", r"edges.csv is empty"),
        (NODES, "007,7\n", r"no column 'source'.*header"),
        (NODES, "source,target\n7.0,8.0\n", r"No id in edges.csv"),
        (NODES, EDGES.replace("0.25", "-1"), r"edges.csv, row 5, column 'weight': '-1' is not a weight"),
        (NODES, EDGES + "n5,,1\n", r"edges.csv, row 8, column 'target'"),
    ],
    ids=range(19),
)
def test_bad_tables_are_refused_with_the_place(run, nodes, edges, message):
    with pytest.raises(PairNormError, match=message):
        read(nodes, edges)
        run("dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv")


def test_limits_are_refused_and_columns_can_be_steered(monkeypatch):
    with pytest.raises(PairNormError, match=r"dataset.ignore=\[city\]"):
        read(max_categories=1)
    assert read(ignore=["City"], categorical=["age"]).x.shape == (7, 5)
    monkeypatch.setattr("pairnorm_exp.data.limits.MAX_CELLS", 500)
    with pytest.raises(PairNormError, match="over the limit of 500 cells"):
        read(NODES * 20)


def test_a_class_that_the_given_split_does_not_train_gets_a_warning_with_the_place(run):
    read(NODES.replace("n5,a,test", "n5,c,test"), EDGES)
    trials = run("dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv", "dry_run=true", quiet=True)
    log = trials.attrs["log"]
    assert "Warning: nodes.csv, column 'label', row 6: class 'c' has no train node" in log
