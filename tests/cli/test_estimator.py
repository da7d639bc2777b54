"""Checks NodeClassifier and NodeRegressor."""

import json
import os
import pickle
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from customers import CLASSES, customers, referrals, write_tables
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ROOT

from pairnorm_exp import NodeClassifier, NodeRegressor, PairNormError, load_run
from pairnorm_exp.cli import predict_command
from pairnorm_exp.cli.estimator_inputs import labels_for

QUICK = ["method=trees", "train.epochs=40", "train.lr=0.2"]
X, Y = customers(400)
EDGES = referrals(Y)
NEW_X, NEW_Y = customers(60, seed=1, first_id=1000)
NEW_EDGES = referrals(NEW_Y, Y, per_row=6)


@pytest.fixture(scope="module")
def model():
    members = ["method=trees,trees_no_graph,label_propagation", "depth=4", "train.epochs=60", "threads=1"]
    return NodeClassifier(edges=EDGES, overrides=members).fit(X, Y)


def test_new_rows_are_scored_in_their_order_with_the_remembered_graph_and_change_nothing(model):
    before = pickle.dumps(model)
    probabilities = model.predict_proba(NEW_X, edges=NEW_EDGES)
    assert model.classes_.tolist() == list(CLASSES)
    assert np.allclose(probabilities.sum(1), 1)
    assert (model.predict(NEW_X, edges=NEW_EDGES) == NEW_Y).mean() > model.score(NEW_X, NEW_Y) + 0.1
    backwards = model.predictions(NEW_X[::-1][NEW_X.columns[::-1]], edges=NEW_EDGES)
    assert backwards.index.equals(NEW_X.index[::-1])
    assert set(backwards.evidence) == {"both"}
    assert np.allclose(backwards.filter(like="p_")[::-1], probabilities, atol=1e-6)
    assert set(model.predictions(NEW_X).evidence) == {"features"}  # the new edges were not kept
    assert np.array_equal(pickle.loads(before).predict_proba(NEW_X, edges=NEW_EDGES), probabilities)


def test_it_validates_on_a_tenth_and_tests_on_another(model):
    parts = model.predictions(X).split.value_counts()
    assert parts.to_dict() == pytest.approx({"train": 320, "val": 40, "test": 40}, abs=2)
    assert set(model.leaderboard_.method) == {"trees", "trees_no_graph", "label_propagation", "ensemble"}
    assert model.leaderboard_.val_acc.is_monotonic_decreasing
    assert model.expected_interval_[0] < model.expected_score_ <= model.expected_interval_[1]
    assert model.expected_scores_["both"] > model.expected_scores_["features"] > model.expected_scores_["none"]


def test_explaining_gives_the_same_predictions_with_their_reasons(model):
    explained = model.explain(NEW_X[:5], edges=NEW_EDGES)
    pd.testing.assert_frame_equal(explained.iloc[:, :-3], model.predictions(NEW_X[:5], edges=NEW_EDGES))
    assert explained.reason_1.str.match(r"(age = |income = |\d+ of \d+ rows linked|neighbours' labels: )").all()
    assert model.explain(NEW_X[4::-1], edges=NEW_EDGES).reason_1.tolist() == explained.reason_1.tolist()[::-1]


def test_a_row_replaces_the_one_with_its_id_and_warns_only_if_its_values_differ(model):
    with warnings.catch_warnings(action="error"):
        unchanged = model.predict_proba(X[:3].astype({"age": "Float64"}))
    with pytest.warns(
        UserWarning, match=r'2 rows of X replace .*: c0, c2\..*set_output\(transform="pandas"\)'
    ) as caught:
        changed = model.predict_proba(X[:3].assign(age=[99, X.age.iloc[1], None]))
    assert caught[0].filename == __file__
    assert changed.shape == (3, 3)
    assert not np.allclose(changed, unchanged)


@pytest.mark.slow
def test_gaps_in_y_and_ids_that_only_edges_name_are_fine_and_no_file_is_left(tmp_path, monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    codes = Y.map({"basic": 2, "family": 10, "premium": -1})
    fitted = NodeClassifier(edges=EDGES, overrides=QUICK).fit(X[:350], codes[300::-1])  # y is matched by id
    assert fitted.classes_.tolist() == [-1, 2, 10]
    assert fitted.score(X[300:], codes[300:].where(np.arange(100) > 10)) > 0.7
    assert set(fitted.predictions(X[301:]).split) == {"unlabelled"}
    assert [path.name for path in tmp_path.rglob("*") if not path.name.startswith("torchinductor")] == ["temporary"]


@pytest.mark.slow
def test_labels_are_matched_by_id_wherever_the_ids_are_and_a_doubt_gets_a_warning():
    rows = pd.DataFrame({"id": ["a", "b", "c"]})
    by_id = pd.Series([3, 1, 2], index=["c", "a", "b"])
    assert labels_for(by_id, rows, pd.Index(rows.id), has_edges=False).tolist() == [1, 2, 3]
    assert labels_for(by_id.set_axis([0, 1, 2]), rows, pd.Index(rows.id), has_edges=False).tolist() == [3, 1, 2]
    for doubtful, index in ((by_id.rename({"c": "z"}), rows.id), (by_id.set_axis([0, 1, 2]), [2, 1, 0])):
        with pytest.warns(UserWarning, match="matched with X by position"):
            assert labels_for(doubtful, rows.set_axis(index), pd.Index(index), has_edges=True).tolist() == [3, 1, 2]
    fitted = NodeClassifier(edges=EDGES, overrides=QUICK).fit(X.reset_index(), Y.sample(frac=1, random_state=0))
    assert fitted.score(X.reset_index(), Y[::-1]) > 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("index", "places", "has_edges", "expected"),
    [
        (pd.RangeIndex(3), [2, 0, 1], False, ["a", "b", "c"]),
        (pd.Index([0, 1, 2]), [2, 7, 1], False, ["a", "b", "c"]),
        (pd.RangeIndex(3), [2, 0, 1], True, ["b", "c", "a"]),
        (pd.RangeIndex(3, name="id"), [2, 0, 1], False, ["b", "c", "a"]),
        (pd.RangeIndex(4), [2, 0, 1], False, ["b", "c", "a", "gap"]),
    ],
)
def test_a_row_counter_matches_labels_by_position_unless_its_numbers_are_ids(index, places, has_edges, expected):
    labels = labels_for(pd.Series(["a", "b", "c"], places), pd.DataFrame(index=index), index, has_edges)
    assert labels.fillna("gap").tolist() == expected


@pytest.mark.slow
def test_shuffled_rows_keep_their_labels_after_the_index_of_x_alone_is_reset():
    shuffled = pd.DataFrame({"a": np.arange(200) % 2, "user": np.arange(200) % 7}).sample(frac=1, random_state=0)
    rows, labels = shuffled.reset_index(drop=True), shuffled.a.rename("label")
    fitted = NodeClassifier(link_by=["user"], overrides=QUICK)
    with pytest.warns(UserWarning, match="gives the label away"):
        assert fitted.fit(rows, labels).score(rows, labels) == 1


@pytest.mark.slow
def test_a_split_column_is_followed_and_ordinary_tables_give_no_warning():
    rows, labels = customers(1000)
    parts = np.resize(["train", "train", "val", "test"], 1000)
    with warnings.catch_warnings(action="error"):
        NodeClassifier(edges=referrals(labels), overrides=QUICK).fit(rows, labels)
        fitted = NodeClassifier(edges=referrals(labels), overrides=QUICK).fit(rows.assign(split=parts), labels)
        assert fitted.predictions(rows).split.tolist() == parts.tolist()


@pytest.mark.slow
def test_a_store_spares_the_second_fit_its_training(capsys):
    estimator = NodeClassifier(edges=EDGES, overrides=QUICK, store="kept", verbose=True)
    first = estimator.fit(X, Y).predict_proba(NEW_X)
    assert np.array_equal(estimator.fit(X, Y).predict_proba(NEW_X), first)
    assert "1 reused from the store, 0 to compute" in capsys.readouterr().out
    assert os.listdir() == ["kept"]


def test_a_saved_estimator_loads_whole_and_is_read_by_the_command(model, monkeypatch):
    expected = model.predict_proba(NEW_X, edges=NEW_EDGES)
    model.save("saved")
    loaded = NodeClassifier.load("saved")
    assert np.array_equal(loaded.predict_proba(NEW_X, edges=NEW_EDGES), expected)
    assert loaded.overrides == model.overrides
    assert loaded.feature_names_in_.tolist() == list(X.columns)
    assert loaded.leaderboard_.method.tolist() == model.leaderboard_.method.tolist()
    pd.concat([X, NEW_X]).to_csv("nodes.csv")
    pd.concat([EDGES, NEW_EDGES]).to_csv("edges.csv", index=False)
    monkeypatch.setattr(sys, "argv", ["pairnorm-predict", "saved", "--nodes=nodes.csv", "--edges=edges.csv", "-oo.csv"])
    assert predict_command._command() == 0
    assert np.allclose(pd.read_csv("o.csv").filter(like="p_")[400:], expected, atol=1e-4)
    with pytest.raises(PairNormError, match=r"Load it with NodeClassifier\.load"):
        NodeRegressor.load("saved")
    Path("saved/remembered/rows.parquet").write_bytes(b"")
    with pytest.raises(PairNormError, match=r"rows\.parquet is damaged"):
        NodeClassifier.load("saved")


@pytest.mark.slow
def test_it_loads_what_the_command_trained(run):
    run(*write_tables(X, Y, EDGES), *QUICK, "predict=true")
    loaded = NodeClassifier.load("run")
    found = loaded.predict_proba(pd.read_csv("nodes.csv"), edges=EDGES)
    assert np.allclose(found, pd.read_csv("run/predictions.csv").filter(like="p_"), atol=1e-4)
    assert len(loaded.leaderboard_) == 1
    assert loaded.score(NEW_X, NEW_Y, edges=NEW_EDGES) > 0.8
    with pytest.raises(PairNormError, match="is a run folder"):
        loaded.save("run")


@pytest.mark.slow
def test_whole_numbers_in_a_text_file_are_loaded_as_classes_that_are_numbers(run):
    codes = Y.map({"basic": 0, "family": 10, "premium": 2})
    run(*write_tables(X, codes, EDGES), *QUICK, "save=true")
    loaded = NodeClassifier.load("run")
    assert loaded.classes_.tolist() == [0, 2, 10]
    assert loaded.score(X, codes, edges=EDGES) > 0.85


def test_an_estimator_of_format_1_gives_its_recorded_predictions():
    folder = ROOT / "tests/fixtures/model4"
    expected = pd.read_csv(folder / "predictions.csv", index_col="id")[-20:]
    rows = pd.read_csv(folder / "nodes.csv", index_col="id")[-20:]
    edges = pd.read_csv(folder / "edges.csv").query("source in @rows.index")
    loaded = NodeClassifier.load(folder)
    assert np.allclose(loaded.predict_proba(rows, edges=edges), expected.filter(like="p_"), atol=2e-4)
    loaded.save("saved")
    assert not Path("saved/model/estimator/rows.parquet").exists()
    for saved in (folder, "saved"):
        found = load_run(saved).predict(rows, edges, quiet=True)
        assert np.allclose(found.filter(like="p_"), expected.filter(like="p_"), atol=2e-4)


@pytest.mark.slow
def test_a_regressor_takes_keys_text_and_times_and_odd_names_stay_text():
    payments = pd.read_csv(ROOT / "examples/payments/payments.csv", index_col="id")
    payments = payments.rename(columns={"card": "${oc.env:HOME}, 'card'"})
    past, future = payments[:480], payments[480:540]
    keys = {"link_by": ["${oc.env:HOME}, 'card'", "shop"], "text": "note", "time_column": "day"}
    fitted = NodeRegressor(**keys, overrides={"method": "relation_trees", "refit": True})
    fitted.fit(past.drop(columns="label"), past.label)
    assert fitted.score(future.drop(columns="label"), future.label) > 0.5
    table = fitted.predictions(future)
    assert future.label.between(table.low, table.high).mean() > 0.75
    assert set(fitted.predictions(past).split) == {"train"}
    fitted.save("saved")
    assert np.array_equal(NodeRegressor.load("saved").predict(future), fitted.predict(future))
    assert np.allclose(load_run("saved").predict(payments[:540].drop(columns="label")).predicted[480:], table.predicted)


@pytest.mark.slow
def test_with_times_an_edge_waits_for_the_rows_of_its_ends():
    timed = X.assign(day=np.arange(400))
    fitted = NodeClassifier(edges=EDGES, time_column="day", overrides=["method=relation_trees", "train.epochs=20"])
    assert "both" in set(fitted.fit(timed[:300], Y[:300]).predictions(timed[300:]).evidence)


@pytest.mark.parametrize(
    ("arguments", "given_x", "given_y", "message"),
    [
        ({}, X.to_numpy(), Y, r'no ids for the edges to name.*set_output\(transform="pandas"\)'),
        ({"edges": None, "link_by": ["age"]}, X.to_numpy(), Y, "no columns for link_by to name"),
        ({"edges": EDGES.to_numpy()}, X, Y, "edges has a ndarray in the place of a table"),
        ({"edges": EDGES.set_axis(["a", "b"], axis=1)}, X, Y, r"no column 'source'.*Set source_column\."),
        ({"link_by": ["card"]}, X, Y, r"no column 'card'.*Set link_by"),
        ({}, X.assign(label=Y), Y, "which is the name of the labels"),
        ({}, X.assign(id=1), Y, "and other ids in its index"),
        ({}, pd.concat([X, X[:1]]), [*Y, "basic"], "several rows with the id c0"),
        ({}, X, Y.to_numpy()[1:], "X has 400 rows and y has 399"),
        ({}, X, X.age.to_numpy(), "Unknown label type"),
        ({"validation_fraction": 20}, X, Y, "validation_fraction=20 is not between"),
        ({"test_fraction": 0.9}, X, Y, "test_fraction=0.9 is not between 0 and 0.9"),
        ({}, X, [None, " "] * 200, "y has no label"),
        ({"edges": EDGES.assign(weight=-1)}, X, Y, "edges, row 1.*weight_column=None"),
        ({"random_state": "1"}, X, Y, "random_state='1' is no seed"),
        ({"overrides": "depth=2"}, X, Y, "overrides takes a list"),
        ({"overrides": ["dataset.text=[a]"]}, X, Y, "Give text as one"),
        ({"overrides": ["dataset=cora"]}, X, Y, "the estimator sets itself"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, given_x, given_y, message):
    estimator = NodeClassifier(**{"edges": EDGES, "overrides": QUICK} | arguments)
    with pytest.raises(ValueError, match=message):
        estimator.fit(given_x, given_y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_bad_input_to_predict_is_refused_with_its_cause(model):
    for rows, edges, message in (
        (NEW_X.to_numpy(), None, "set_output"),
        (NEW_X.drop(columns="age"), None, "X lacks columns that the model reads: age"),
        (NEW_X, NEW_EDGES[["source"]], "edges has no column 'target'"),
        (NEW_X, [NEW_EDGES, NEW_EDGES], "was 1 when the model was trained, and is now 2"),
        (NEW_X.rename(index={"c1003": None}), None, "have no id"),
        (NEW_X[:0], None, "X has no rows"),
    ):
        with pytest.raises(PairNormError, match=message):
            model.predict(rows, edges=edges)


@pytest.mark.slow
def test_it_works_in_a_pipeline_in_cross_validation_and_in_a_grid_search():
    estimator = NodeClassifier(edges=EDGES, overrides=QUICK)
    pipeline = make_pipeline(StandardScaler(), clone(estimator))
    with pytest.raises(ValueError, match="set_output"):
        pipeline.fit(X, Y)
    pipeline.set_output(transform="pandas").fit(X, Y)
    assert (pipeline.predict(NEW_X, edges=NEW_EDGES) == NEW_Y).mean() > 0.8
    assert cross_val_score(estimator, X, Y, cv=2, scoring="roc_auc_ovr").min() > 0.85
    assert cross_val_score(estimator, X, Y.where(np.arange(400) % 4 > 0), cv=KFold(2)).min() > 0.65
    search = GridSearchCV(estimator, {"ignore": [["age", "income"], ["noise"]]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"ignore": ["noise"]}


@pytest.mark.slow
def test_the_notebook_runs_and_ends_with_explained_predictions(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    before = set(os.listdir())
    cells = json.loads(Path("estimator.ipynb").read_text("utf-8"))["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    explained = names["explained"]
    assert explained.reason_1.str.contains(r"\([+-]").any()
    assert {"both", "features", "neighbours", "none"} == set(explained.evidence)
    assert set(os.listdir()) == before


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [kind(overrides=["method=trees_no_graph", "train.lr=0.2"]) for kind in (NodeClassifier, NodeRegressor)]
)
def test_scikit_learns_own_checks(estimator, check):
    """They give arrays, so they run without edges. docs/reference/predictions.md lists the exceptions."""
    check(estimator)


def test_rows_that_are_given_together_can_be_each_others_neighbours(model):
    """That is why scikit-learn's check_methods_subset_invariance cannot apply to a graph."""
    rows = pd.DataFrame({"age": [np.nan, 70], "income": [np.nan, 3000], "noise": [np.nan, 0]}, index=["a", "b"])
    edges = pd.DataFrame({"source": ["a"], "target": ["b"]})
    assert not np.allclose(model.predict_proba(rows, edges)[0], model.predict_proba(rows[:1], edges)[0], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("overrides", [["experiment=null", "model=gcn"], {"experiment": None, "model": "gcn"}])
def test_one_model_can_take_the_place_of_autos(overrides):
    fitted = NodeClassifier(edges=EDGES, overrides=overrides).fit(X, Y)
    assert fitted.leaderboard_.model.tolist() == ["gcn"]
    assert fitted.score(NEW_X, NEW_Y, edges=NEW_EDGES) > 0.7
    fitted.save("saved")
    assert np.array_equal(NodeClassifier.load("saved").predict(NEW_X), fitted.predict(NEW_X))


@pytest.mark.slow
def test_a_member_that_fails_gets_one_warning_or_an_error_if_it_is_the_only_one(monkeypatch):
    def fail(*arguments):
        raise RuntimeError("out of luck")

    monkeypatch.setattr("pairnorm_exp.train.methods.classic.LabelPropagation.fit", fail)
    estimator = NodeClassifier(edges=EDGES, overrides=["method=trees,label_propagation", "depth=[2,4]", *QUICK[1:]])
    with pytest.warns(UserWarning) as caught:
        estimator.fit(X, Y)
    [message] = [str(warning.message) for warning in caught if "out of luck" in str(warning.message)]
    assert message.startswith("label_propagation failed")
    assert estimator.score(X, Y) > 0.8
    with pytest.raises(PairNormError, match=r"label_propagation failed in 1 of 1 trials: .*out of luck"):
        estimator.set_params(overrides=["experiment=null", "model=label_propagation", "depth=2"]).fit(X, Y)
