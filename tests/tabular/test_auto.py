"""Checks that the members of `auto` follow from the kind and the size of the tables."""

import re

import pytest
from payments import FILES, KEYS, payments, save

AUTO = [*FILES, KEYS, "dataset.ignore=[note]", "experiment=auto"]


@pytest.mark.parametrize(("largest", "left_out"), [(659, ["label_gnn"]), (660, []), ("null", [])])
def test_a_member_is_left_out_just_above_its_largest_size(run, monkeypatch, largest, left_out):
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    save(payments(classes=True))  # 300 rows, of which 180 train, and 2 classes
    log = run(*AUTO, f"for_relations.largest_size.label_gnn={largest}", "dry_run=true", quiet=True).attrs["log"]
    assert re.findall(r"(\w+) is left out of the ensemble: the tables have the size 660", log) == left_out
