"""Checks the importance of each source, and each node's reasons, on generated data whose cause is known."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from customers import customers, referrals, write_tables
from payments import FILES, KEYS, TEXT, TIME, payments, planned, save, transfers
from support import ROOT, SMALL

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli import predict_command
from pairnorm_exp.tabular.trust.linked_labels import known_labels

REASON = r"(?P<source>.*) \((?P<move>[+-][\d.]+)\)"
REASONS = ["reason_1", "reason_2", "reason_3"]


def planted(cause, count=1200):
    """Returns rows, labels and edges in which only this one source tells the label."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "amount": rng.normal(size=count),
            "noise": rng.normal(size=count),
            "channel": rng.choice(["shop", "web"], count),
            "note": [" ".join(words) for words in rng.choice(["late", "early", "gift", "red", "box"], (count, 2))],
            "card": rng.integers(100, size=count),
            "shop": rng.integers(100, size=count),
        }
    ).rename_axis("id")
    is_fraud = {
        "amount": rows.amount > 0,
        "channel": rows.channel == "web",
        "note": rows.note.str.contains("late"),
        "relation card": rows.card % 2 == 0,
    }[cause] ^ (rng.random(count) < 0.03)
    edges = pd.DataFrame(rng.integers(count, size=(2 * count, 2)), columns=["source", "target"])
    return rows, np.where(is_fraud, "fraud", "fine"), edges


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "method"),
    [
        ("amount", "method=trees"),
        ("channel", "method=label_gnn"),
        ("note", "method=relation_trees"),
        pytest.param("relation card", "method=relation_trees", marks=pytest.mark.slow),
        pytest.param("amount", "experiment=auto", marks=pytest.mark.slow),
    ],
)
def test_the_planted_cause_comes_first_and_noise_is_near_zero(run, cause, method):
    rows, labels, edges = planted(cause)
    rows.iloc[::10, :4] = None  # so that a model may learn something from an empty cell
    keys = ["dataset.text=[note]", "dataset.link_by=[card,shop]"]
    run(*write_tables(rows, labels, edges), *keys, method, "train.epochs=80", "explain=true")
    importance = pd.read_csv("run/importance.csv", index_col="source").importance
    relations = ["relation edges", "relation card", "relation shop"]
    assert set(importance.index) == {"amount", "noise", "channel", "note", *relations, "neighbours' labels"}
    assert importance[cause] > 0.2
    assert abs(importance["noise"]) < 0.02
    table = pd.read_csv("run/predictions.csv").query("not features_missing")
    first = table.reason_1.str.extract(REASON).astype({"move": float})
    if cause == "relation card":  # it tells through the labels that it leads to
        assert set(importance.index[:2]) == {cause, "neighbours' labels"}
    else:
        assert importance.index[0] == cause
        names = first.source.str.split().str[0]
        assert names.value_counts().index[0] == cause
        assert (first.move[names == cause] > 0).mean() > 0.9


@pytest.mark.slow
def test_a_reason_is_the_change_in_the_prediction_when_all_rows_get_the_median(run):
    rows, labels = customers(301)
    edges = referrals(labels)
    amounts = 2 * rows.age + np.random.default_rng(0).normal(size=301)
    run(*write_tables(rows, amounts, edges), "dataset.task=regression", "method=trees", "train.epochs=80", "save=true")
    model = load_run("run")
    table = model.predict(rows, edges, explain=True)
    move = table.predicted - model.predict(rows.assign(age=rows.age.median()), edges).predicted
    first = table.reason_1.str.extract(REASON).astype({"move": float})
    by_age = first.source.str.startswith("age = ")
    assert np.allclose(first.source[by_age].str[6:].astype(float), rows.age.to_numpy()[by_age])
    assert by_age.mean() > 0.7
    assert np.allclose(first.move[by_age], move[by_age], rtol=0.051)  # two digits are shown
    sizes = pd.concat([table[name].str.extract(REASON).move.astype(float).abs() for name in REASONS], axis=1).fillna(0)
    assert (np.diff(sizes, axis=1) <= 0).all()


@pytest.mark.slow
def test_the_columns_of_a_wide_table_are_grouped_into_fifty_sources_and_drawn(run):
    run(*SMALL, "depth=2", "explain=true", "report.figures=true", "hydra.run.dir=run")
    sources = pd.read_csv("run/importance.csv").source
    assert len(sources) == 50
    assert {"feature 0 to feature 2", "feature 128 to feature 129", "edges"} < set(sources)
    assert Path("run/figures/pairnorm-importance.png").exists()
    assert 'alt="importance"' in Path("run/report.html").read_text()
    run(*SMALL, "depth=2", "hydra.run.dir=run")
    assert not Path("run/importance.csv").exists()


@pytest.mark.slow
def test_the_command_explains_as_training_did_and_can_be_quiet(run, monkeypatch, capsys):
    rows, labels = customers(200)
    rows = rows.rename(columns={"age": "=age"})
    run(*write_tables(rows, labels, referrals(labels)), "method=label_gnn", "explain=true")
    capsys.readouterr()
    command = "pairnorm-predict run --nodes nodes.csv --edges edges.csv --out out.csv --explain --quiet --threads 1"
    monkeypatch.setattr(sys, "argv", command.split())
    assert predict_command._command() == 0
    assert capsys.readouterr() == ("", "")
    found, trained = pd.read_csv("out.csv"), pd.read_csv("run/predictions.csv")
    assert (found.reason_1 == trained.reason_1).mean() > 0.95
    assert not found.reason_1.str.startswith("=").any()
    assert found.reason_1.str.startswith("'=age").any()
    with pytest.raises(PairNormError, match="threads=0"):
        load_run("run").predict("nodes.csv", "edges.csv", threads=0)


def test_a_model_of_an_earlier_format_is_explained_too():
    folder = ROOT / "tests/fixtures/model2"
    table = load_run(folder).predict(folder / "nodes.csv", folder / "edges.csv", explain=True)
    assert table.reason_1.str.fullmatch(REASON).mean() > 0.9


@pytest.mark.slow
def test_a_model_that_cannot_score_another_graph_says_why_it_has_no_reasons(run):
    overrides = ["method=deepwalk", "depth=2", "model.walks=2", "explain=true", "refit=true", "hydra.run.dir=run"]
    assert "explain=true gives no reasons: deepwalk" in run(*SMALL, *overrides, quiet=True).attrs["log"]
    assert "reason_1" not in pd.read_csv("run/predictions.csv")
    assert "refit" not in Path("run/table.md").read_text()


def test_a_reason_shows_the_rows_value_or_what_was_found_in_a_relation(run):
    table = payments(classes=True)
    table["label"] = table.label.where(table.index < 280)
    table["colour"] = np.where((table.label == "high") ^ (table.index % 4 == 0), "red", "blue")
    save(table)
    run(*FILES, KEYS, TEXT, TIME, "method=relation_mlp", "explain=true", "hydra.run.dir=run")
    found = pd.read_csv("run/predictions.csv").fillna("")
    seen = set()
    for place, row in table.iterrows():
        readable = table.label.notna() if place >= 280 else found.split == "train"
        earlier = table[readable & (table.day < row.day)]
        assert found.known_labels[place] == ((earlier.card == row.card) | (earlier.shop == row.shop)).sum()
        predicted = found.predicted[place]
        labels = earlier.label[earlier.card == row.card]
        count = (labels == predicted).sum()
        right = {
            "size =": f"size = {row['size']:g} (",
            "colour =": f"colour = {row.colour} (",
            "rows with this card": f"{count} of {len(labels)} earlier rows with this card are {predicted} (",
        }
        for reason in found.loc[place, REASONS]:
            for kind in [kind for kind in right if kind in reason]:
                assert reason.startswith(right[kind])
                seen.add(kind)
            if reason.startswith("note has"):
                assert all(words in row.note for words in reason.split("'")[1::2])
                seen.add("note")
    assert seen == {*right, "note"}


@pytest.mark.parametrize("has_times", [False, True])
def test_linked_labels_are_counted_once_each_and_a_large_group_without_listing_its_pairs(has_times, monkeypatch):
    table = save(payments(classes=True))
    edges = transfers(table)
    edges.to_csv("edges.csv", index=False)
    graph = planned(KEYS, TEXT, "dataset.edges=edges.csv", "method=relation_trees", *[TIME] * has_times)[0].graph
    may_count = table.index.isin(graph.train.tolist()) & ~np.eye(300, dtype=bool)
    if has_times:
        may_count &= np.greater.outer(*[table.day.to_numpy()] * 2)
    card, shop = (np.equal.outer(*[table[key].factorize()[0]] * 2) for key in ("card", "shop"))
    is_edge = np.zeros((300, 300), bool)
    is_edge[tuple(edges[end].str[1:].astype(int) for end in ("source", "target"))] = True
    small = card | is_edge | is_edge.T
    assert known_labels(graph).tolist() == ((small | shop) & may_count).sum(1).tolist()
    monkeypatch.setattr("pairnorm_exp.tabular.trust.linked_labels._MOST_LABELS_TO_PAIR", 18)  # only shops have more
    assert known_labels(graph).tolist() == ((small & may_count).sum(1) + (shop & may_count).sum(1)).tolist()
