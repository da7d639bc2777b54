"""Checks how keys, kinds of edge, text, times and amounts are read."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from payments import FILES, KEYS, TIME, payments, planned
from payments import save as save_payments
from small_tables import RING_EDGES, node_table, notes_of, read_new_tables, read_tables, save

from pairnorm_exp import PairNormError
from pairnorm_exp.data.context import Context, Relation
from pairnorm_exp.data.union import SAMPLE, union_edges
from pairnorm_exp.tabular.reading.files import read_files


def read_alone(nodes, **options):
    return read_files(save("nodes.csv", nodes), **options)


def pairs(edge_index):
    return set(map(tuple, edge_index.T.tolist()))


def entries(relation):
    return set(zip(relation.nodes.tolist(), relation.others.tolist(), strict=True))


def test_equal_values_link_only_within_a_column_and_an_empty_cell_links_nothing():
    nodes = pd.DataFrame(
        {"id": range(5), "label": list("ababa"), "card": ["x", "x", "", "", "y"], "shop": ["", "y", "x", "", "y"]}
    )
    dataset = read_alone(nodes, link_by=["card", "shop"])
    assert pairs(dataset.edge_index) == {(0, 1), (1, 0), (1, 4), (4, 1)}
    assert [relation.name for relation in dataset.context.relations] == ["card", "shop"]
    assert not dataset.layout.features


def test_a_key_that_a_float_has_written_is_the_same_key():
    nodes = pd.DataFrame({"id": range(4), "label": list("abab"), "user": ["7", "7.0", "07", "7.05"]})
    assert pairs(read_alone(nodes, link_by=["user"]).edge_index) == {(0, 1), (1, 0)}


def test_edges_that_lead_out_of_the_node_table_get_a_note():
    assert "dataset.bipartite=true" in notes_of(read_tables(node_table(), "source,target\n0,trip\n1,trip\n"))


def test_later_tables_are_checked_for_their_order_words_and_keys():
    nodes = node_table(about=["red wine", "red rose"], shop=["a", "b"])
    tables = [save("calls.csv", RING_EDGES), save("mails.csv", RING_EDGES)]
    trained = read_files(save("nodes.csv", nodes), tables, text=["about"], link_by=["shop"])

    def later(nodes, tables):
        return read_new_tables(
            trained.layout, trained.class_names, save("later.csv", nodes), tables, trained.vocabularies
        )

    assert "Warning" not in notes_of(later(nodes, tables))
    assert "matched by their order" in notes_of(later(nodes, tables[::-1]))
    assert "12 of the 12 texts in column 'about'" in notes_of(later(nodes.assign(about="vin rouge"), tables))
    with pytest.raises(PairNormError, match=r"lacks the column of the model's dataset\.link_by: shop"):
        later(nodes.drop(columns="shop"), tables)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=2, max_size=50), st.integers(0, 9))
def test_a_group_gives_a_bounded_sample_of_its_pairs(rows, seed):
    groups, times = np.array(rows).T
    count = len(rows)
    relation = Relation("key", np.arange(count), groups, np.ones(count, np.float32), through_groups=True)

    drawn = pairs(union_edges(Context((relation,)), count, seed)[0])
    timed = pairs(union_edges(Context((relation,), times=times.astype(float)), count, seed)[0])
    for node in range(count):
        others = {other for other in range(count) if groups[other] == groups[node] and other != node}
        neighbours = {other for other, hearing in drawn if hearing == node}
        assert neighbours <= others and len(neighbours) <= SAMPLE
        assert neighbours == others or len(others) > SAMPLE
        earlier = sorted((other for other in others if times[other] < times[node]), key=lambda other: times[other])
        assert {other for other, hearing in timed if hearing == node} == set(earlier[-SAMPLE:])


def test_the_seed_draws_the_sample():
    save_payments(payments(classes=True))
    first, again, other = (planned(KEYS, f"seed={seed}")[0].graph.edge_index for seed in (1, 1, 2))
    assert pairs(first) == pairs(again) != pairs(other)


@pytest.mark.slow
def test_a_million_rows_may_share_one_value():
    rows = 1_000_000
    pd.DataFrame({"id": range(rows), "label": np.arange(rows) % 2, "shop": "one"}).to_parquet("nodes.parquet")
    dataset = read_files("nodes.parquet", link_by=["shop"])
    assert rows < dataset.edge_index.shape[1] <= SAMPLE * rows
    assert len(dataset.context.relations[0].nodes) == rows


def test_each_direction_of_each_type_is_a_relation():
    edges = "source,target,type\n0,1,cites\n0,2,Cites\n3,0,copies\n"
    dataset = read_tables(node_table(), edges, directed=True, type_column="type")
    assert {relation.name: entries(relation) for relation in dataset.context.relations} == {
        "cites (incoming)": {(1, 0), (2, 0)},
        "cites (outgoing)": {(0, 1), (0, 2)},
        "copies (incoming)": {(0, 3)},
        "copies (outgoing)": {(3, 0)},
    }
    assert "Relation cites (incoming): 2 edges" in notes_of(dataset)


def test_one_way_edges_get_a_note_unless_they_are_read_as_directed():
    both_ways = RING_EDGES + "".join(f"{(node + 1) % 12},{node}\n" for node in range(12))
    assert "dataset.directed=true" in notes_of(read_tables(node_table()))
    assert "one-way" not in notes_of(read_tables(node_table(), both_ways))
    assert "one-way" not in notes_of(read_tables(node_table(), directed=True))


def test_each_edge_table_is_a_relation_and_rare_types_are_pooled():
    many_types = "source,target,type\n" + "".join(f"{n % 12},{(n + 1) % 12},t{n:02}\n" for n in range(30))
    tables = [save("calls.csv", RING_EDGES), save("mails.csv", many_types)]
    names = [one.name for one in read_files(save("n.csv", node_table()), tables, type_column="type").context.relations]
    assert (names[0], names[-1], len(names)) == ("1. calls.csv", "2. mails.csv: rare types", 17)


def test_the_targets_of_bipartite_edges_are_no_nodes():
    dataset = read_tables(node_table(), "source,target\n0,5\n1,5\n2,trip\n3,trip\n", bipartite=True)
    assert len(dataset.ids) == 12
    assert pairs(dataset.edge_index) == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_text_is_scikit_learns_tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = ["red apple pie", "Green apple", "red wine, red rose", ""]
    dataset = read_tables(node_table(about=texts), text=["about"])
    expected = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(texts[:3] * 3)
    assert np.allclose(dataset.context.words.toarray()[:3], expected.toarray()[:3], atol=1e-6)
    assert dataset.x[3].isnan().all() and not dataset.x[:3].isnan().any()


def test_the_note_on_text_that_is_left_out_names_the_key():
    nodes = node_table(about=[f"this is the text number {number}" for number in range(12)])
    assert "dataset.text=[about]" in notes_of(read_tables(nodes))


def test_a_dry_run_shows_the_relations_and_suggests_a_key(run):
    save_payments(payments(classes=True))
    log = run(*FILES, "dataset.link_by=[shop]", "dry_run=true", quiet=True).attrs["log"]
    assert "Relation shop: 300 rows in 6 groups" in log
    assert "dataset.link_by=[shop,card]" in log


@pytest.mark.parametrize("days", [[3, 1, 2], ["2024-03-01", "2024-01-31", "2024-02-01 10:00"]])
def test_times_are_numbers_or_dates_and_no_feature(days):
    dataset = read_alone(node_table(day=days, shop=["a"]), link_by=["shop"], time_column="day")
    assert dataset.context.times[:3].argsort().tolist() == [1, 2, 0]
    assert not dataset.layout.features


def test_the_default_split_with_times_tests_the_latest_rows_and_divides_no_time():
    table = payments(classes=True).sample(frac=1, random_state=0).reset_index(drop=True)
    save_payments(table.assign(day=table.day // 7))
    split = planned(KEYS, TIME)[0].split
    train, val, test = (table.day[nodes.numpy()] // 7 for nodes in split)
    assert train.max() < val.min() and val.max() < test.min()
    assert (len(train), len(val), len(test)) == (189, 42, 69)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"label": [1.5, 2, "lots"]}, {"task": "regression"}, r"row 4.*'lots' is not a number"),
        ({"day": ["2024-01-01", "2024-01-02", "soon"]}, {"time_column": "day"}, r"row 4.*'soon' is not a time"),
        ({"day": [1, 2, ""]}, {"time_column": "day"}, r"row 4.*the time is missing"),
        ({}, {"link_by": ["card"]}, r"dataset\.link_by"),
        ({}, {"text": ["card"]}, r"dataset\.text"),
        ({}, {"time_column": "card"}, r"dataset\.time_column"),
        ({}, {"type_column": "card"}, r"dataset\.type_column"),
    ],
)
def test_a_refusal_names_the_row_or_the_key(columns, options, message):
    with pytest.raises(PairNormError, match=message):
        read_tables(node_table(**columns), **options)


def test_a_table_that_nothing_links_is_refused_with_its_likely_key():
    with pytest.raises(PairNormError, match=r"(?s)Nothing links the rows.*dataset\.link_by=\[card\]"):
        read_alone(payments(classes=True))
