"""Checks that the members of `auto` follow from the kind and the size of the tables."""

import re

import pytest
from payments import FILES, KEYS, TIME, payments, save

AUTO = [*FILES, KEYS, "dataset.ignore=[note]", "experiment=auto"]


@pytest.mark.parametrize(("largest", "left_out"), [(659, ["label_gnn"]), (660, []), ("null", [])])
def test_a_member_is_left_out_just_above_its_largest_size(run, monkeypatch, largest, left_out):
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    save(payments(classes=True))  # 300 rows, of which 180 train, and 2 classes
    log = run(*AUTO, f"for_relations.largest_size.label_gnn={largest}", "dry_run=true", quiet=True).attrs["log"]
    assert re.findall(r"left out of the ensemble: (\w+) \(the tables have the size 660", log) == left_out


@pytest.mark.parametrize(("classes", "left_out"), [(10, "relation_mlp"), (11, "relation_trees")])
def test_large_tables_get_the_quicker_of_the_two_relation_methods(run, monkeypatch, classes, left_out):
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    save(payments(classes=True).assign(label=[f"kind{row % classes}" for row in range(300)]))
    log = run(*AUTO, "for_relations.largest_size_for_both=1000", "dry_run=true", quiet=True).attrs["log"]
    assert re.findall(r"left out of the ensemble: (\w+) \(the tables have the size", log) == [left_out]


def test_members_with_nothing_to_read_are_left_out_in_one_line_with_the_others(run, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    save(payments(classes=True).drop(columns="size"))
    log = run(*AUTO, TIME, "dry_run=true", quiet=True).attrs["log"]
    [line] = [line for line in log.splitlines() if "left out of the ensemble" in line]
    assert "trees_no_graph, sgc_pairnorm, sgc_pairnorm_pcfi (there are no features to read)" in line
    assert "trees, label_gnn, label_gnn_deep, label_propagation (lets a row see later rows" in line
    assert "2 trials" in log


def test_a_member_with_nothing_to_read_is_trained_if_there_is_no_other(run):
    save(payments(classes=True).drop(columns=["size", "day"]))
    trials = run(*AUTO, "method=trees_no_graph,sgc_pairnorm", "depth=1", quiet=True)
    assert "left out" not in trials.attrs["log"]
    assert {"trees_no_graph", "sgc_pairnorm"} <= set(trials.method)
