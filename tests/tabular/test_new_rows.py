"""Checks that new rows are joined to those that a saved model remembers."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from customers import customers, referrals, write_tables
from payments import FILES, KEYS, TEXT, TIME, payments, save
from support import ROOT

import pairnorm_exp
from pairnorm_exp import NodeClassifier, PairNormError, PairNormWarning, load_run
from pairnorm_exp.cli import predict_command

TREES = ["method=relation_trees", "train.epochs=30", "train.lr=0.2", "threads=1"]
TABLE = payments(700, classes=True)
OLD, NEW = TABLE[:600], TABLE[600:].drop(columns="label").reset_index(drop=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Returns the folder of a model of the first 600 payments, and what its run said."""
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        save(OLD)
        overrides = [*FILES, KEYS, TEXT, TIME, *TREES, "predict=true", "report.figures=false", "hydra.run.dir=run"]
        return folder / "run", pairnorm_exp.run(overrides, quiet=True).attrs["log"]


@pytest.fixture
def model(trained):
    shutil.copytree(trained[0], "run")
    return load_run("run")


def command(monkeypatch, line):
    monkeypatch.setattr(sys, "argv", ["pairnorm-predict", *line.split()])
    assert predict_command._command() == 0


def test_new_rows_alone_get_what_they_get_in_the_whole_table(model, monkeypatch):
    NEW[::-1].to_csv("new.csv", index=False)
    command(monkeypatch, "run --nodes new.csv --out out.parquet")
    whole = model.predict(pd.concat([OLD, NEW]))
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), whole[:599:-1].reset_index(drop=True))

    command(monkeypatch, "run --nodes new.csv --out out.parquet --alone")
    assert not np.allclose(pd.read_parquet("out.parquet").p_high[::-1], whole.p_high[600:], atol=0.05)


def test_new_rows_may_be_written_otherwise_than_the_remembered_ones(model):
    NEW.rename(columns={"id": "key"}).to_csv("new.csv", index=False, sep=";", decimal=",")
    pd.testing.assert_frame_equal(model.predict("new.csv", id_column="key"), model.predict(NEW))


def test_the_model_holds_no_rows_and_the_closing_lines_say_where_they_are(trained):
    folder, log = trained
    for path in folder.glob("model/*.json"):
        assert b"p0123" not in path.read_bytes() and b'"c17"' not in path.read_bytes()
    rows = pd.read_parquet(folder / "remembered/rows.parquet")
    pd.testing.assert_frame_equal(rows[OLD.columns], OLD, check_dtype=False)
    assert "holds no rows, but it does hold category names and vocabulary" in log
    assert "run/remembered" in log


def test_a_model_without_its_rows_refuses_new_rows_alone_and_scores_the_whole_table(model, capsys):
    whole = pd.concat([OLD, NEW])
    shutil.copytree("run/model", "copy")
    copy = load_run("copy")
    for lacking in (NEW, whole[300:], whole.drop(columns="label")):
        with pytest.raises(PairNormError, match=r"Give the whole graph.*--alone"):
            copy.predict(lacking)
    assert len(copy.predict(NEW, alone=True)) == 100
    pd.testing.assert_frame_equal(copy.predict(whole), model.predict(whole))
    assert "no fair score" not in capsys.readouterr().err
    assert set(copy.predict(whole[::-1]).split) == {"labelled", "unlabelled"}
    assert "no fair score" in capsys.readouterr().err


def test_the_rows_of_another_model_are_not_taken(model, run):
    save(OLD[:300])
    run(*FILES, KEYS, TEXT, TIME, *TREES, "save=true", "hydra.run.dir=other")
    shutil.rmtree("run/remembered")
    shutil.copytree("other/remembered", "run/remembered")
    with pytest.raises(PairNormError, match="remembers none"):
        model.predict(NEW)


def test_an_older_model_refuses_new_rows_alone():
    folder = ROOT / "tests/fixtures/model3"
    with pytest.raises(PairNormError, match=r"Give the whole graph.*--alone"):
        load_run(folder).predict(pd.read_csv(folder / "payments.csv")[-20:])


@pytest.mark.parametrize("change", [{"day": 150}, {"shop": "s9"}])
def test_a_known_id_with_another_time_or_key_does_not_inherit_its_label(model, change, capsys):
    known = OLD[:2].drop(columns="label")
    assert set(model.predict(known.assign(size=5.0)).split) == {"train"}
    assert set(model.predict(known.assign(**change)).split) == {"unlabelled"}
    assert "but not their labels" in capsys.readouterr().err
    with pytest.raises(PairNormError, match="would replace most of what it knows"):
        model.predict(OLD.drop(columns="label").assign(**change))


def test_old_ids_in_another_spelling_are_refused(model):
    with pytest.raises(PairNormError, match="only in their case or in zeros"):
        model.predict(OLD.assign(id=OLD.id.str.upper()))


def test_keys_vectors_and_dates_are_the_same_in_a_file_and_in_a_frame(run):
    rng = np.random.default_rng(0)
    table = TABLE.assign(
        card=TABLE.card.str[1:].astype(int),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(TABLE.day, "h"),
        vector=[None if row % 7 == 0 else rng.normal(size=3).round(2).tolist() for row in range(700)],
    ).drop(columns="note")
    table = table.assign(opened=table.day.dt.floor("2D"))
    written = table.assign(card=table.card.map("{:04}".format), opened=table.opened.dt.strftime("%Y-%m-%d %H:%M:%S"))
    save(written[:600])
    run(*FILES, "dataset.link_by=[card,opened]", TIME, *TREES, "save=true", "hydra.run.dir=run")
    save(written.assign(label=table.label[:600]))
    expected = load_run("run").predict("payments.csv")[600:].reset_index(drop=True)
    pd.testing.assert_frame_equal(load_run("run").predict(table[600:].drop(columns="label")), expected)
    assert set(load_run("run").predict(table[:5]).split) == {"train"}


def test_new_edges_are_joined_to_the_remembered_ones(run, capsys):
    rows, labels = customers(300)
    new_rows, new_labels = customers(40, seed=1, first_id=1000)
    edges, new_edges = referrals(labels).assign(weight=2), referrals(new_labels, labels).assign(weight=0.5)
    run(*write_tables(rows, labels, edges), "method=trees", "save=true")
    model = load_run("run")
    whole = model.predict(pd.concat([rows, new_rows]), pd.concat([edges, new_edges]))
    pd.testing.assert_frame_equal(model.predict(new_rows, new_edges), whole[300:].reset_index(drop=True))
    assert "Warning" not in capsys.readouterr().err
    assert set(model.predict(new_rows).evidence) == {"features"}
    assert "no edges were given" in capsys.readouterr().err
    model.predict(pd.concat([rows, new_rows]), new_edges)
    assert "only 120 edges, against 900 remembered" in capsys.readouterr().err


def test_a_table_that_changes_during_training_is_not_remembered(run, monkeypatch):
    from pairnorm_exp.tabular import fitting

    fit_model = fitting.fit_model
    monkeypatch.setattr(fitting, "fit_model", lambda *arguments: (save(TABLE[300:]), fit_model(*arguments))[1])
    save(OLD)
    log = run(*FILES, KEYS, TEXT, *TREES, "save=true", "hydra.run.dir=run", quiet=True).attrs["log"]
    assert "its tables have changed while it was trained" in log
    assert len(load_run("run").predict(OLD)) == 600


def test_a_run_neither_replaces_a_users_folder_of_that_name_nor_trains_on_what_it_would_replace(model, run):
    with pytest.raises(PairNormError, match="is an input of this run"):
        run("dataset=files", "dataset.nodes=run/remembered/rows.parquet", KEYS, TEXT, "save=true", "hydra.run.dir=run")
    Path("mine/remembered").mkdir(parents=True)
    Path("mine/remembered/rows.parquet").write_text("mine")
    save(OLD)
    with pytest.raises(PairNormError, match=r"did not write there.*remembered"):
        run(*FILES, KEYS, TEXT, "save=true", "hydra.run.dir=mine")


@pytest.mark.parametrize("index", [pd.RangeIndex(600), pd.RangeIndex(600)[::-1]], ids=["counter", "shuffled"])
def test_a_row_counter_is_no_id(index):
    X, later = OLD[["card", "size"]].set_axis(index), NEW[["card", "size"]]
    fitted = NodeClassifier(link_by=["card"], overrides=TREES).fit(X, OLD.label.to_numpy())
    found = fitted.predictions(later)
    assert set(found.split) == {"unlabelled"}
    assert np.array_equal(found.p_high, fitted.predictions(later.set_axis(later.index + 1000)).p_high)
    assert "train" in set(fitted.predictions(X).split)
    if index[0] == 0:
        fitted.save("saved")
        assert set(NodeClassifier.load("saved").predictions(X[5:9]).split) == {"unlabelled"}


def test_an_estimator_warns_of_an_id_that_names_another_row():
    X = OLD.set_index("id")[["card", "size"]]
    fitted = NodeClassifier(link_by=["card"], overrides=TREES).fit(X, OLD.label.to_numpy())
    with pytest.warns(PairNormWarning, match="2 rows of X replace rows with the same ids and another time or other"):
        assert set(fitted.predictions(X[:2].assign(card="c999")).split) == {"unlabelled"}


@pytest.mark.parametrize("method", ["trees", "label_propagation"])
def test_unlabelled_rows_get_every_known_label_and_the_models_own_get_no_held_out_one(run, method):
    rows, labels = customers(400)
    edges = referrals(labels)
    rows["split"] = np.resize(["train", "train", "val", "test", ""], 400)
    labels = labels.where(rows.split != "")
    run(*write_tables(rows, labels, edges), f"method={method}", "depth=2", "predict=true")
    written = pd.read_csv("run/predictions.csv").p_premium
    model = load_run("run")
    is_own = (rows.split != "").to_numpy()

    def changes(labels, **options):
        return ~np.isclose(model.predict(rows.assign(label=labels), edges, **options).p_premium, written, atol=1e-5)

    assert not changes(labels).any()
    with_all = changes(labels, all_labels=True)
    assert with_all[is_own].any() and not with_all[~is_own].any()
    for part in ("val", "test"):
        with_others = changes(labels.mask(rows.split == part, "premium"))
        assert with_others[~is_own].any() and not with_others[is_own].any()


@pytest.mark.parametrize("method", ["trees", "label_gnn", "label_propagation", "iterative", "relation_trees"])
def test_no_row_that_was_not_trained_on_is_predicted_from_its_own_label(run, method):
    rows, labels = customers(400)
    edges = referrals(labels)
    rows["split"] = np.resize(["train", "train", "val", "test", ""], 400)
    run(*write_tables(rows, labels, edges), f"method={method}", "depth=3", "train.epochs=20", "predict=true")
    model = load_run("run")
    written = pd.read_csv("run/predictions.csv").p_premium[4::5]  # the unused rows
    assert np.allclose(model.predict(rows.assign(label=labels), edges).p_premium[4::5], written, atol=1e-5)
    test_row, unused_row = 3, 4
    for row, all_labels in ((unused_row, False), (test_row, True)):
        tables = [rows.assign(label=labels.mask(rows.index == rows.index[row], name)) for name in labels.unique()]
        found = [model.predict(table, edges, all_labels=all_labels).p_premium[row] for table in tables]
        assert np.allclose(found, found[0], atol=1e-6)


def test_an_older_model_reads_the_held_out_labels_for_new_rows():
    folder = ROOT / "tests/fixtures/model3"
    table = pd.read_csv(folder / "payments.csv")
    table = pd.concat([table, table[-5:].assign(id=list("abcde"), label=np.nan)], ignore_index=True)
    found = load_run(folder).predict(table)
    without = load_run(folder).predict(table.assign(label=table.label.where(found.split == "train")))
    changes = ~np.isclose(found.predicted, without.predicted)
    assert set(found.split[changes]) == {"unlabelled"}
