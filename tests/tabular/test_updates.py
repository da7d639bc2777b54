"""Checks that a saved model remembers further rows, edges and labels."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from customers import customers, referrals
from payments import FILES, TIME, save
from sklearn.metrics import roc_auc_score
from support import ROOT

import pairnorm_exp
from pairnorm_exp import NodeClassifier, PairNormError, PairNormWarning, load_run
from pairnorm_exp.cli import predict_command
from pairnorm_exp.study.store.locking import locked

TREES = ["method=relation_trees", "train.epochs=30", "train.lr=0.2", "threads=1", "report.figures=false"]
TRAINING = [*FILES, "dataset.link_by=[card]", TIME, *TREES, "save=true", "hydra.run.dir=run"]


def card_payments():
    """Returns rows whose label is that of their card. The last 200 are of cards that the others do not have."""
    rng = np.random.default_rng(0)
    card = np.concatenate([rng.integers(60, size=800), rng.integers(60, 75, size=200)])
    label = (rng.random(75) < 0.5)[card] ^ (rng.random(1000) < 0.03)
    return pd.DataFrame(
        {"id": range(1000), "label": label.astype(int), "card": card, "day": range(1000), "a": rng.random(1000)}
    )


TABLE = card_payments()
OLD, TODAY, TOMORROW = TABLE[:800], TABLE[800:900], TABLE[900:].drop(columns="label")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        save(OLD)
        pairnorm_exp.run(TRAINING, quiet=True)
    return folder


@pytest.fixture
def model(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return load_run("run")


def command(monkeypatch, line):
    monkeypatch.setattr(sys, "argv", ["pairnorm-predict", *line.split()])
    assert predict_command._command() == 0


def content_of(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_todays_labels_help_tomorrows_rows_and_giving_them_twice_changes_nothing(model, monkeypatch):
    assert roc_auc_score(TABLE.label[900:], model.predict(TOMORROW).p_1) < 0.75
    weights = content_of("run/model")
    TODAY.to_csv("today.csv", index=False)
    command(monkeypatch, "run --nodes today.csv --update")
    found = model.predict(TOMORROW)
    assert roc_auc_score(TABLE.label[900:], found.p_1) > 0.9
    assert np.allclose(found.p_1, model.predict(pd.concat([OLD, TODAY, TOMORROW])).p_1[900:])
    remembered = content_of("run/remembered")
    command(monkeypatch, "run/model --nodes today.csv --update")
    assert (content_of("run/model"), content_of("run/remembered")) == (weights, remembered)


def test_labels_may_follow_their_rows_and_be_corrected(model, monkeypatch):
    expected = model.predict(pd.concat([TODAY, TOMORROW])).p_1[100:]
    TODAY.drop(columns="label").to_csv("today.csv", index=False)
    command(monkeypatch, "run --nodes today.csv --update --out scores.csv")
    assert len(pd.read_csv("scores.csv")) == 100
    for labels in (1 - TODAY.label, TODAY.label, None):
        model.update(TODAY[["id"]].assign(label=labels))
    assert np.allclose(model.predict(TOMORROW).p_1, expected)


def test_a_bad_update_changes_nothing(model, monkeypatch):
    before = content_of("run/remembered")
    for table, message in (
        (TODAY[["id", "label"]], "does not remember 100 of those ids"),
        (TODAY.drop(columns="a"), "lacks columns that the model reads: a"),
        (TODAY.assign(day=None), "the time is missing"),
        (pd.concat([TODAY, TODAY]), "duplicate id"),
        (OLD[:3].assign(label="2"), "would replace 3 remembered labels by ones that the model does not know: 2"),
        (OLD.assign(day=OLD.day + 1000), "would replace most of what it knows"),
    ):
        with pytest.raises(PairNormError, match=message):
            model.update(table)
    with locked(Path("run")), pytest.raises(PairNormError, match="Another run is still writing"):
        model.update(TODAY)
    for flags in ("", "--update --alone"):
        with pytest.raises(SystemExit):
            command(monkeypatch, f"run --nodes payments.csv {flags}")
    assert content_of("run/remembered") == before


def test_a_kill_at_any_step_leaves_the_old_rows_or_the_new(model, monkeypatch):
    """A copy of the folder just before each change is what a kill would leave there."""
    old = model.predict(TOMORROW)
    copies = []

    def copying_first(change):
        def changed(path, *arguments):
            if "run" in Path(path).parts:
                copies.append(shutil.copytree("run", f"killed{len(copies)}"))
            return change(path, *arguments)

        return changed

    with monkeypatch.context() as patch:
        for owner, name in ((Path, "replace"), (Path, "rename"), (shutil, "rmtree")):
            patch.setattr(owner, name, copying_first(getattr(owner, name)))
        model.update(TODAY)
    new = model.predict(TOMORROW)
    found = [load_run(copy).predict(TOMORROW) for copy in copies]
    assert found[0].equals(old) and found[-1].equals(new) and not old.equals(new)
    assert all(table.equals(old) or table.equals(new) for table in found)
    for copy in copies:
        load_run(copy).update(TODAY)
        assert load_run(copy).predict(TOMORROW).equals(new)
        assert not list(Path(copy).glob(".remembered*"))


def test_retraining_keeps_the_updated_rows_in_a_copy_that_can_be_trained_on(model):
    model.update(TODAY)
    assert "run/remembered-1" in pairnorm_exp.run(TRAINING, quiet=True).attrs["log"]
    assert "remembered-" not in pairnorm_exp.run(TRAINING, quiet=True).attrs["log"]
    assert len(pd.read_parquet("run/remembered/rows.parquet")) == 800
    pairnorm_exp.run([*TRAINING, "dataset.nodes=run/remembered-1/rows.parquet"], quiet=True)
    assert len(pd.read_parquet("run/remembered/rows.parquet")) == 900


def test_an_update_that_reuses_ids_keeps_the_earlier_updates_in_a_copy(model, capsys):
    model.update(TODAY)
    model.update(TODAY.assign(label=1 - TODAY.label))
    assert not Path("run/remembered-1").exists()
    before = content_of("run/remembered")
    model.update(TOMORROW.assign(id=TODAY.id.to_numpy()))
    assert content_of("run/remembered-1") == before
    said = capsys.readouterr().err
    assert "kept in" in said and "There is no column 'label', so no labels were read." in said


def test_an_older_model_gets_its_rows_from_its_whole_table():
    shutil.copytree(ROOT / "tests/fixtures/model3", "old")
    table = pd.read_csv("old/payments.csv")
    model = load_run("old")
    expected = model.predict(table).predicted[-5:]
    with pytest.raises(PairNormError, match="Give the whole graph"):
        model.update(table[-5:])
    model.update(table)
    assert np.allclose(model.predict(table[-5:]).predicted, expected)


def test_an_older_model_keeps_the_labels_that_its_first_update_leaves_empty():
    shutil.copytree(ROOT / "tests/fixtures/model3", "old")
    table = pd.read_csv("old/payments.csv")
    load_run("old").update(table.assign(label=table.label.mask(table.index < 5)))
    assert np.allclose(pd.read_parquet("old/remembered/rows.parquet").label[:5], table.label[:5])


def test_remembered_rows_of_format_1_give_their_recorded_predictions():
    """The fixture has had an update. Never regenerate it."""
    folder = ROOT / "tests/fixtures/model5_remembered"
    found = load_run(folder).predict(folder / "nodes.csv", folder / "edges.csv")
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / "predictions.csv"), check_dtype=False, atol=1e-3)


def test_an_estimator_remembers_rows_edges_and_labels_and_saves_them():
    rows, labels = customers(300)
    new_rows, new_labels = customers(60, seed=1, first_id=1000)
    later_rows, later_labels = customers(30, seed=2, first_id=2000)
    new_edges, later_edges = referrals(new_labels, labels), referrals(later_labels, new_labels, homophily=1)
    model = NodeClassifier(edges=referrals(labels), overrides=["method=label_propagation", "depth=1"]).fit(rows, labels)
    for _ in range(2):
        assert model.update(new_rows, new_labels, edges=new_edges) is model
        model.save("saved")
    assert len(pd.read_parquet("saved/remembered/edges1.parquet")) == 900 + len(new_edges)
    assert NodeClassifier.load("saved").score(later_rows, later_labels, edges=later_edges) == 1
    assert model.update(new_rows[[]], ["basic"] * 60).score(later_rows, later_labels, edges=later_edges) < 0.8

    load_run("saved").update(later_rows, later_edges)
    with pytest.warns(PairNormWarning, match="kept in saved/remembered-1"):
        model.save("saved")


def test_rows_without_ids_are_added_and_replace_none():
    def frame(table):
        return table[["card", "day", "a"]].reset_index(drop=True)

    model = NodeClassifier(link_by=["card"], time_column="day", overrides=TREES).fit(frame(OLD), OLD.label)
    for batch in (TODAY[:50], TODAY[50:], TODAY[50:]):
        model.update(frame(batch), batch.label)
    model.save("saved")
    assert sorted(pd.read_parquet("saved/remembered/rows.parquet").day) == list(range(900))
    assert model.score(frame(TOMORROW), TABLE.label[900:]) > 0.85


def test_a_frame_without_ids_that_grows_is_remembered_once():
    frame = TABLE[["card", "day", "a"]]
    model = NodeClassifier(link_by=["card"], time_column="day", overrides=TREES).fit(frame[:800], OLD.label)
    for rows in (850, 900):
        model.update(frame[:rows], TABLE.label[:rows])
    model.update(frame[850:900], TABLE.label[850:900])
    model.save("saved")
    assert sorted(pd.read_parquet("saved/remembered/rows.parquet").day) == list(range(900))


def test_edges_do_not_turn_a_row_counter_into_ids():
    model = NodeClassifier(overrides=TREES).fit(OLD[["a"]], OLD.label)
    edges = pd.DataFrame({"source": [0], "target": [1]})
    with pytest.raises(PairNormError, match="unclear which rows the edges name"):
        model.update(TODAY[["a"]].reset_index(drop=True), TODAY.label.to_numpy(), edges=edges)
    model.update(TODAY[["a"]], None, edges=edges + 800).update(TODAY[["a"]], TODAY.label).save("saved")
    assert pd.read_parquet("saved/remembered/rows.parquet").label.notna().tolist() == [True] * 900


def test_labels_alone_need_real_ids():
    model = NodeClassifier(link_by=["card"], overrides=TREES).fit(OLD.set_index("id")[["card"]], OLD.label)
    with pytest.raises(PairNormError, match="only counts its rows"):
        model.update(pd.DataFrame(index=pd.RangeIndex(5)), [1] * 5)


def test_a_small_change_to_a_value_is_remembered(model):
    row = OLD[:1].assign(a=OLD.a[0] * (1 + 1e-7))
    model.update(row)
    assert pd.read_parquet("run/remembered/rows.parquet").a[0] == row.a[0]


@pytest.mark.parametrize("ends", [["source", "target"], ["target", "source"]], ids=["as before", "reversed"])
def test_an_edge_that_is_given_again_gets_its_new_weight(ends):
    rows, labels = customers(300)
    edges = referrals(labels).assign(weight=5.0)
    edges = pd.concat([edges, edges[:1].assign(weight=1.0)])  # the larger weight of the two counts
    model = NodeClassifier(edges=edges, overrides=["method=label_propagation", "depth=1"]).fit(rows, labels)
    corrected = edges[:1].assign(weight=1.0).set_axis([*ends, "weight"], axis=1)
    model.update(rows[:1], None, edges=corrected).save("saved")
    remembered = pd.read_parquet("saved/remembered/edges1.parquet")
    pair = edges.iloc[0, :2].astype(str)
    between_them = remembered.source.astype(str).isin(pair) & remembered.target.astype(str).isin(pair)
    assert remembered.weight[between_them].tolist() == [1.0]
    assert len(remembered) > len(edges) - 4
