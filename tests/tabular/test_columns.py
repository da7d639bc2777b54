"""Tests what each kind of column is read as, and what the user is told about it."""

import datetime
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from small_tables import NODE_COUNT, RING_EDGES, cycled, node_table, notes_of, read_tables, read_tomorrow, save
from torch.testing import assert_close

from pairnorm_exp import PairNormError
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.tabular.reading.advice import as_override
from pairnorm_exp.tabular.reading.files import read_files

GAP = np.nan
FILES = ["dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv"]


def assert_features(dataset, rows):
    """Asserts that the features are these rows, repeated until there is one for each node."""
    expected = torch.tensor(cycled(rows), dtype=torch.float32).reshape(NODE_COUNT, -1)
    assert_close(dataset.x, expected, equal_nan=True)


def options_of(overrides):
    """Returns the arguments that `read_files` gets if these overrides are typed in a shell."""
    [job] = compose_jobs([*FILES, *shlex.split(overrides)])
    return job.config.dataset.loader.options


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "N/A", "NULL", "?", "n/a", "None"], [1.5, GAP, GAP, GAP, GAP, GAP]),
        (["$1,000", "$12,050"], [1000, 12050]),
        (["$1,000.50", "-$3.00", "($20.00)", "$ -", "7", "$(1.00)"], [1000.5, -3, -20, 0, 7, -1]),
        (["1.234,50 €", "-3,00\u00a0€"], [1234.5, -3]),
        (["R$ 5,50", "R$ 7"], [5.5, 7]),
        (["25%", "-1.5 %", ""], [0.25, -0.015, GAP]),
        (["(3.5)", "2.25-", "4"], [-3.5, -2.25, 4]),
        (["1970-01-02", "1970-01-03T12:00:00", "1970-01-04 02:00:00+02:00", "NA"], [1, 2.5, 3, GAP]),
        (["1/31/1970", "2/1/1970 6:00 PM"], [30, 31.75]),
        (["31/01/70", "01/02/70"], [30, 31]),
        (["01.02.1970", "02.01.1970"], [31, 1]),
        (["1970/02/01", "1970/01/02"], [31, 1]),
        (["1 Feb 1970", "02-Jan-70", "May 1, 1970", "June 1, 1970"], [31, 1, 120, 151]),
        (["1970年2月1日", "1970年1月12日"], [31, 11]),
        (["Sept 1, 1970", "Jan 2, 1970"], [243, 1]),
        (["Fri Jan 02 14:00:00 +0200 1970", "Sun Feb  1 00:00:00 1970"], [1.5, 31]),
        (["0.0,1.00,0.5", "1,2,3", ""], [[0, 1, 0.5], [1, 2, 3], [GAP, GAP, GAP]]),
        (["[0.5, -1e-2]", "[nan, 3]", "[]"], [[0.5, -0.01], [GAP, 3], [GAP, GAP]]),
        (["[ 0.5 -1.\n  2. ]", "[1 2 3]"], [[0.5, -1, 2], [1, 2, 3]]),
        (["0,5;1,5", "2;3"], [[0.5, 1.5], [2, 3]]),
        (["(1,2)", "(3,4)"], [[1, 2], [3, 4]]),
        (["{1,2}", "{3,4}"], [[1, 2], [3, 4]]),
        (["0 1 0", "1 1 0"], [[0, 1, 0], [1, 1, 0]]),
        (["255,128,100", "12,5,7"], [[255, 128, 100], [12, 5, 7]]),
    ],
)
def test_cells_that_stand_for_numbers_are_read_so_today_and_tomorrow(cells, values):
    dataset = read_tables(node_table(v=cells))
    assert_features(dataset, values)
    assert_features(read_tomorrow(dataset, node_table(v=cells)), values)


@pytest.mark.parametrize(
    "cells",
    [
        ["EU", "NA"],
        ["1.2.10", "1.3.0"],
        ["3-4-3", "4-4-2"],
        ["June", "May"],
        ["555 123 4567", "555 987 6543"],
        ["1;2", "1;2;3"],
        ["10 EUR", "20 EUR"],
        ["1|2", "3|4"],
        ["(1)", "(2)"],
        ["2010-11", "2019-20"],
    ],
)
def test_text_that_only_resembles_numbers_stays_categories(cells):
    assert_features(read_tables(node_table(v=cells)), [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "€5"], "row 3, column 'v': '€5' is not in \\$"),
        (["1.000 €", "2.500 €"], "may have decimals or thousands"),
        (["01/02/2024", "03/04/2024"], "row 2, column 'v': '01/02/2024' may have the day or the month first"),
        (["13/02/2024", "02/13/2024"], "is not a date like the others"),
        (["2024-02-01", "2024-02-30"], "'2024-02-30' is not a date"),
        (["2024-02-01", "2024-02-02", "soon"], r"'soon' is not a date.*categorical=\[v\]"),
        (["1/31/55"], "two centuries"),
        (["[1, 2]"] * 11 + ["[1]"], "row 13, column 'v': '\\[1\\]' is not a list of 2 numbers"),
        (["[1, 2]", "[1, 1e39]"], "row 3, column 'v'.*infinite"),
    ],
)
def test_cells_with_two_meanings_or_none_are_refused(cells, message):
    with pytest.raises(PairNormError, match=message):
        read_tables(node_table(v=cells))


@given(
    st.lists(st.dates(datetime.date(1800, 1, 1), datetime.date(2200, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%m-%d-%Y %H:%M"]),
)
def test_dates_survive_any_format(dates, form):
    dataset = read_tables(node_table(v=[date.strftime(form) for date in dates]), day_first=form.startswith("%d"))
    assert_features(dataset, [(date - datetime.date(1970, 1, 1)).days for date in dates])


def test_what_tomorrows_cells_leave_open_is_as_it_was_in_training():
    dataset = read_tables(node_table(day=["31/01/1970"], spend=["1.234,5"], share=["5%"], cost=["$1"]))
    later = {"day": ["01/02/1970"], "spend": ["1,234"], "share": ["7%"], "cost": ["$2"]}
    assert_features(read_tomorrow(dataset, node_table(**later)), [[31, 1.234, 0.07, 2]])

    without_percent_sign = read_tomorrow(dataset, node_table(**later | {"share": ["7"]}))
    assert "Warning: later.csv, column 'share'" in notes_of(without_percent_sign)

    unfit = node_table(**later | {"day": ["19000"], "cost": ["€2"]})
    message = r"(?s)2 problems.*'19000' is not a date.*the unit €, and the model's had \$"
    with pytest.raises(PairNormError, match=message):
        read_tomorrow(dataset, unfit)


def test_a_code_for_missing_holds_however_the_number_is_stored():
    node_table(v=[1.0, -999.0]).to_parquet("nodes.parquet")
    assert_features(read_tables(node_table(v=[1.0, -999.0]), missing_values=["-999"]), [1, GAP])
    assert_features(read_files("nodes.parquet", "edges.csv", missing_values=["-999"]), [1, GAP])


def test_text_that_differs_in_nearly_every_row_is_left_out_unless_asked_for():
    nodes = node_table(name=[f"Item {n}" for n in range(11)], price=[f"{n} EUR" for n in range(12)], x=[1, 2])
    assert_features(read_tables(nodes), [1, 2])
    assert re.search(r"nearly every row: name, price\..*dataset.categorical=\[name\]", notes_of(read_tables(nodes)))
    assert read_tables(nodes, categorical=["name"]).x.shape == (12, 12)


@pytest.mark.parametrize("names", ["train_mask val_mask test_mask", "is_train is_valid is_test", "Train Val Test"])
@pytest.mark.parametrize("truths", [("False", "True"), ("0.0", "1.0"), ("", "yes")])
def test_mask_columns_are_the_split(names, truths):
    false, true = truths
    train_name, val_name, test_name = names.split()
    masks = {
        train_name: [true, true, false, false],
        val_name: [false, false, true, false],
        test_name: [false, false, false, true],
    }
    from_masks = read_tables(node_table(**masks, x=[1, 2]))
    from_split_column = read_tables(node_table(split=["train", "train", "val", "test"], x=[1, 2]))
    assert from_masks.fingerprint == from_split_column.fingerprint


def test_numbered_masks_are_several_splits_and_a_lone_word_is_a_feature():
    dataset = read_tables(node_table(train_mask_0=[1, 0], test_mask_0=[0, 1], train_mask_1=[0, 1], test_mask_1=[1, 0]))
    assert [split.train[0] for split in dataset.splits] == [0, 1]
    assert not dataset.layout.features
    assert_features(read_tables(node_table(train=[1, 0], test=[1, 1])), [[1, 1], [0, 1]])
    with pytest.raises(PairNormError, match="row 3, column 'test_mask': 'maybe'"):
        read_tables(node_table(train_mask=[1, 0], test_mask=["0", "maybe"]))


def test_weights_that_are_not_used_get_a_note_with_the_key():
    edges = "source,target,Id,year,weight:float\n0,1,7,2020,0.5\n"
    assert "dataset.weight_column=weight:float" in notes_of(read_tables(node_table(), edges))
    assert read_tables(node_table(), edges, weight_column="weight:float").edge_weight.tolist() == [0.5, 0.5]
    assert "are not used" in notes_of(read_tables(node_table(), "0 1 {'weight': 2}\n1 2 {'weight': 3}\n", header=False))


@pytest.mark.parametrize("form", ["CHF {}", "{} kr"])
def test_amounts_that_become_categories_for_their_unit_get_a_warning(form):
    amounts = [form.format(number) for number in ("5.50", "7", "1'200.00")]
    assert "take the unit out" in notes_of(read_tables(node_table(v=amounts)))


@pytest.mark.parametrize(
    ("node_names", "edge_names"),
    [
        ("personId:ID(Person),:LABEL,x", ":START_ID(Person),:END_ID(Person),:TYPE"),
        ("node,class,x", "from,to,kind"),
        ("customer no.,plan,x", "referrer,referred,kind"),
        ("id,target,x", "id_1,id_2,kind"),
    ],
)
def test_one_refusal_has_every_absent_column_and_overrides_that_work(node_names, edge_names):
    nodes = node_table(x=range(100, 112)).to_csv(index=False, header=node_names.split(","))
    edge_rows = RING_EDGES.splitlines()[1:]
    edges = f"{edge_names}\n" + "".join(f"{row},KNOWS\n" for row in edge_rows)
    with pytest.raises(PairNormError, match=r"(?s)no column 'source'.*no column 'target'.*no column 'label'") as caught:
        read_tables(nodes, edges)

    suggested = str(caught.value).partition("Try: ")[2]
    mended = read_files(**options_of(suggested))
    assert mended.fingerprint == read_tables(node_table(x=range(100, 112))).fingerprint


def test_one_refusal_has_every_bad_column():
    with pytest.raises(PairNormError, match=r"(?s)4 problems.*'weight'.*'holdout'.*'old'.*'inf'"):
        read_tables(node_table(a=[1, 2, "old"], b=[1, "inf"], split=["holdout"]), "source,target,weight\n0,1,-1\n")


@given(st.lists(st.text(" ,=()[]{}'\"\\$é~#;*a1.", min_size=1), min_size=30, max_size=30))
@settings(max_examples=3)
def test_a_printed_override_gives_back_the_names(names):
    names += ["${x}", "\\${x}", "null", "007", "1e3", "a\\", "$(rm x)"]
    options = options_of(f"{as_override('id_column', names[0])} {as_override('ignore', names)}")
    assert str(options["id_column"]) == names[0]
    assert [str(name) for name in options["ignore"]] == names


def test_a_dry_run_shows_every_column(run):
    numbers = {f"n{number}": [number, 1] for number in range(40)}
    save("nodes.csv", node_table(**numbers, day=["2024-05-31"], city="xy", void=[""], skip=[1], emb=["[1, 2]"]))
    save("edges.csv", pd.read_csv(save("edges.csv", RING_EDGES)).assign(kind="knows"))
    log = run(*FILES, "dataset.ignore=skip", "dry_run=true", quiet=True).attrs["log"]
    unwrapped_log = " ".join(log.split())
    for line in (
        f"number: {', '.join(numbers)}",
        "days since 1970: day",
        "2 categories: city",
        "(empty): void",
        "ignore): skip",
        "vector of 2 numbers: emb",
        "unused columns: kind",
    ):
        assert line in unwrapped_log


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ({"rgb": ["120 200 130", "255 140 160"]}, "read as one number"),
        ({"month": ["Jan-24", "Feb-24"]}, "year of four digits"),
        ({"is_test": [0, 1]}, "test_mask alone"),
        ({"set": ["train", "val", "test"]}, "dataset.split_column=set"),
        ({"label": ["a", "b", "#REF!"]}, "#REF! is a class"),
        ({"label": ["a", "b", "--"]}, "-- is a class"),
    ],
)
def test_a_doubtful_reading_gets_a_warning(column, said):
    assert said in notes_of(read_tables(node_table(**column)))


def test_short_whole_vectors_months_and_durations_are_numbers():
    vectors = read_tables(node_table(v=["12 200 130", "255 14 16", "1 2 3"]))
    assert vectors.x[:2].tolist() == [[12, 200, 130], [255, 14, 16]]
    months = read_tables(node_table(month=["01/1970", "02/1970"]))
    assert months.x[:2, 0].tolist() == [0, 31]
    durations = read_files(node_table(stay=[pd.Timedelta(hours=36), pd.NaT]), save("edges.csv", RING_EDGES))
    assert durations.x[:2, 0].nan_to_num(-1).tolist() == [1.5, -1]
