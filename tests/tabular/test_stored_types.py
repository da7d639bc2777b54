"""Tests ids that are numbers, and that ids and labels come back in the type that they came in."""

import datetime
from decimal import Decimal

import pandas as pd
import pytest
from small_tables import RING_EDGES, cycled, linked_ids, node_table, read_new_tables, read_tables, ring, save, train_on

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.tabular.reading.files import read_files

LONG_IDS = [1234567890123456789 + 100_000 * step for step in range(12)]


@pytest.mark.parametrize(
    ("listed", "written"), [(["100000"], "1e+05"), (["1.5"], "1.50"), (["7"], "+7"), (["7", "007"], "07")]
)
def test_an_end_that_is_a_listed_number_in_another_spelling_is_refused_with_both(listed, written):
    nodes = node_table(id=[*listed, *range(20, 32)])
    with pytest.raises(PairNormError, match="is the same number as") as refusal:
        read_tables(nodes, f"source,target\n20,21\n21,{written}\n")
    assert all(repr(text) in str(refusal.value) for text in [*listed, written])


def test_listed_ids_that_are_one_number_stay_two_nodes():
    dataset = read_tables("id,label\n100000,a\n1e+05,b\n", "source,target\n100000,1e+05\n")
    assert linked_ids(dataset) == {frozenset(["100000", "1e+05"])}


def test_long_ids_that_share_a_float_are_different_nodes():
    edges = f"source,target\n{LONG_IDS[0]},{LONG_IDS[0] + 1}\n"
    assert len(read_tables(node_table(id=LONG_IDS), edges).ids) == 13


@pytest.mark.parametrize("spelling", ["{}", "{}.000000000", "{}e0"])
@pytest.mark.parametrize("as_id", [int, float, lambda number: Decimal(f"{number}.000000000")])
def test_ids_that_are_stored_as_numbers_match_any_spelling(as_id, spelling):
    nodes = node_table(id=[as_id(number) for number in range(12)])
    dataset = read_files(nodes, save("edges.csv", ring([spelling.format(number) for number in range(12)])))
    assert dataset.fingerprint == read_tables(node_table(), RING_EDGES).fingerprint


@pytest.mark.parametrize("as_float", [float, lambda number: repr(float(number)), lambda number: int(float(number))])
@pytest.mark.parametrize("rounded", ["nodes", "edges"])
def test_ids_that_a_float_has_rounded_are_refused_with_that_cause(as_float, rounded):
    ids = {"nodes": LONG_IDS, "edges": LONG_IDS, rounded: [as_float(number) for number in LONG_IDS]}
    with pytest.raises(PairNormError, match=r"float.* has rounded"):
        read_files(node_table(id=ids["nodes"]), ring(ids["edges"]))


def test_a_float_of_32_bits_rounds_sooner_and_is_not_called_a_duplicate():
    ids = range(2**24, 2**24 + 12)
    with pytest.raises(PairNormError, match="rounded its last digits"):
        read_files(node_table(id=ids).astype({"id": "float32"}), ring(ids))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        (pd.Series(range(12), dtype="int32"), [True, False]),
        (pd.Series(range(12), dtype="float64") / 2, [1.0, 2.0]),
        (pd.Series([Decimal(f"{number}.000") for number in range(12)]), [Decimal("0.50"), Decimal("2.00")]),
        (pd.Series(range(2**63, 2**63 + 12), dtype="uint64"), [datetime.date(2024, 5, 31), datetime.date(2021, 1, 1)]),
        (pd.Series(pd.date_range("2024-03-25", periods=12, tz="Europe/Berlin")), ["1", "2"]),
    ],
)
def test_ids_and_labels_come_back_in_their_type_also_without_a_label_column(run, ids, labels):
    nodes = node_table(label=labels, x=range(12)).assign(id=ids)
    train_on(run, nodes, ring(ids))
    model = load_run("run")
    trained = pd.read_parquet("run/predictions.parquet")
    for table in (trained, model.predict(nodes, ring(ids)), model.predict(nodes.drop(columns="label"), ring(ids))):
        pd.testing.assert_series_equal(table.id, nodes.id)
        assert table.split.equals(trained.split)
        assert set(table.predicted) <= set(labels)
        assert {type(label) for label in table.predicted.tolist()} == {type(labels[0])}


def test_a_text_files_true_and_false_are_booleans_for_a_dataframe_without_labels():
    nodes = node_table(label=["TRUE", "FALSE"])
    unlabelled = nodes.drop(columns="label")
    edges = ring(range(12))
    of_file = read_tables(nodes)
    of_frame = read_files(nodes, edges)
    for dataset, later, label_type in (
        (of_file, unlabelled, "bool"),
        (of_file, save("later.csv", unlabelled), None),
        (of_frame, unlabelled, None),
    ):
        assert read_new_tables(dataset.layout, dataset.class_names, nodes=later, edges=edges).label_type == label_type


def test_booleans_come_back_from_a_model_of_text_and_ids_stay_text_if_one_does_not_fit(run):
    train_on(run, node_table(label=["True", "False"], x=range(12)), ring(range(12)))
    nodes = node_table(x=range(12)).assign(label=pd.array(cycled([True, False, None]), dtype="boolean"))
    scored = load_run("run").predict(nodes, ring([*map(str, range(12)), "new"]))
    assert scored.predicted.dtype == bool
    assert scored.id.tolist()[-2:] == ["11", "new"]
