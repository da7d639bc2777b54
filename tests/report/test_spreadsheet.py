"""In every CSV file, text stays in its cell and is no formula."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import ROOT

from pairnorm_exp.report.spreadsheet import csv_text


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@given(st.text('a",\r\n=', max_size=6))
@example("\r=1+1")
@example('"\r\n"\r')
def test_line_breaks_and_quotes_stay_in_their_cell_or_heading(rest):
    text = f"a{rest}"
    table = pd.DataFrame({text: [text, "b"], "kind": pd.Categorical(["c", text])})
    assert rows_of(csv_text(table)) == [[text, "kind"], [text, "c"], ["b", text]]


def test_rows_end_in_a_line_feed_and_plain_cells_have_no_quotes():
    assert csv_text(pd.DataFrame({"id": ["a", "b\rc"], "p": [0.5, 1]})) == 'id,p\na,0.5\n"b\rc",1.0\n'


@pytest.mark.parametrize("text", ["=1+1", "\r=1+1", "\n=1+1", "\t1", " @A1", "\xa0-A1", "＝1+1"])
def test_a_formula_gets_an_apostrophe_whatever_white_space_precedes_it(text):
    assert rows_of(csv_text(pd.DataFrame({text: [text]}))) == [[f"'{text}"], [f"'{text}"]]


def test_an_id_with_a_carriage_return_has_one_row_of_predictions(run):
    nodes = pd.read_csv(ROOT / "examples/cold_start/nodes.csv", dtype=str)
    nodes.loc[len(nodes), "id"] = "new\r=1+1"
    nodes.to_parquet("nodes.parquet")
    tables = ["dataset=files", "dataset.nodes=nodes.parquet", f"dataset.edges={ROOT}/examples/cold_start/edges.csv"]
    run(*tables, "depth=1", "predict=true", "hydra.run.dir=run")
    assert pd.read_csv("run/predictions.csv", dtype=str).id.tolist() == nodes.id.tolist()
