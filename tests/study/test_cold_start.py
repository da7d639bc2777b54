"""Checks experiment=auto, its predictions, and the models that a run saves."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from support import ROOT, SMALL, entries, small_data

import pairnorm_exp
from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli import predict_command

EXAMPLE = ROOT / "examples/cold_start"
FILES = ["dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv", "hydra.run.dir=run"]
FEW_MEMBERS = ["experiment=auto", "method=trees,label_gnn,label_propagation", "depth=2"]


def example_tables():
    """Returns the example's node table and edge table, as text."""
    return pd.read_csv(EXAMPLE / "nodes.csv", dtype=str), pd.read_csv(EXAMPLE / "edges.csv", dtype=str)


def write_tables(nodes, edges):
    nodes.to_csv("nodes.csv", index=False)
    edges.to_csv("edges.csv", index=False)


def read_predictions(folder="run"):
    return pd.read_csv(Path(folder, "predictions.csv"), dtype={"id": str, "predicted": str})


def assert_same_predictions(found, expected):
    found = found.reset_index(drop=True)
    expected = expected.reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=2e-4)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Returns a folder in which the whole portfolio has been trained on two classes."""
    folder = tmp_path_factory.mktemp("auto")
    nodes, edges = example_tables()
    nodes["label"] = nodes.label.replace({"family": "basic"})
    nodes.loc[5, "income"] = "1e30"  # a heavy tail
    nodes.loc[6, "age"] = None  # a single empty cell
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_tables(nodes, edges)
        pairnorm_exp.run([*FILES, "experiment=auto", "predict=true", "train.epochs=40", "threads=1"])
    return folder


@pytest.fixture
def auto(trained):
    """Copies the trained folder here, and returns the overrides that made it."""
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return [*FILES, "experiment=auto", "predict=true", "train.epochs=40", "threads=1"]


def test_auto_ranks_members_and_ensemble_by_roc_auc_and_ends_with_plain_lines(auto):
    board = pd.read_csv("run/leaderboard.csv")
    predicted = read_predictions()
    nodes = pd.read_csv("nodes.csv")
    assert len(board) == 8
    assert "ensemble" in set(board.method)
    assert board.val_roc_auc.is_monotonic_decreasing
    found = json.loads(Path("run/assessment.json").read_text())
    test = predicted.split == "test"
    truth = nodes.label[test] == "premium"
    p_premium = predicted.p_premium[test]
    assert found["score"] == pytest.approx(board.test_roc_auc[0])
    assert board.test_roc_auc[0] == pytest.approx(metrics.roc_auc_score(truth, p_premium), abs=2e-3)
    assert found["interval"][0] < found["score"] < found["interval"][1]
    assert found["score"] > 0.7
    cold = predicted.features_missing[test]
    assert found["by_features"]["without features"] == pytest.approx(
        [cold.sum(), metrics.roc_auc_score(truth[cold], p_premium[cold])]
    )
    by_method = board.set_index("method").test_roc_auc
    assert list(found["beside"].values()) == pytest.approx([0.5, *by_method[["trees_no_graph", "label_propagation"]]])
    correct = sum(count for true, said, count in found["confusion"] if true == said)
    assert correct == (predicted.predicted == nodes.label)[test].sum()
    page = Path("run/report.html").read_text()
    assert "95 % interval" in page
    assert 'alt="chosen-model"' in page
    assert "guessing the largest class" in page
    both = predicted[["p_basic", "p_premium"]]
    assert np.allclose(both.sum(axis=1), 1, atol=1e-5)
    assert predicted.confidence.equals(both.max(axis=1))


@pytest.mark.slow
def test_auto_resumes_and_retrains_only_the_entries_that_lack_their_fit(auto):
    before = read_predictions()
    fits = sorted(Path("outputs").rglob("*.safetensors"))
    ensemble = next(entry for entry in entries() if "ensemble" in entry.read_text())
    members = json.loads(ensemble.read_text())["trial"]["members"]
    lost = [fit for fit in fits if fit.name[:64] in members][:2]
    lost[0].unlink()
    lost[1].write_bytes(lost[1].read_bytes()[:-9] + b"123456789")
    ensemble.unlink()
    log = pairnorm_exp.run([*auto, "report.figures=false"], quiet=True).attrs["log"]
    assert "14 reused from the store, 2 to compute" in log
    assert read_predictions().equals(before)
    assert ensemble.exists()


def test_the_original_tables_give_the_original_predictions_in_any_order_from_a_copy(auto, monkeypatch):
    shutil.move("run", "copied")
    shutil.rmtree("outputs")
    command = "pairnorm-predict copied --nodes nodes.csv --edges edges.csv --out out/predictions.csv"
    monkeypatch.setattr(sys, "argv", command.split())
    assert predict_command._command() == 0
    assert_same_predictions(read_predictions("out"), read_predictions("copied"))
    nodes = pd.read_csv("nodes.csv", dtype=str).sample(frac=1, random_state=0)
    edges = pd.read_csv("edges.csv", dtype=str).sample(frac=1, random_state=0)
    nodes = nodes[nodes.columns[::-1]].rename(columns=str.upper).assign(extra="x")
    assert_same_predictions(
        load_run("copied/model").predict(nodes, edges).sort_values("id"), read_predictions("copied")
    )
    assert_same_predictions(
        load_run("copied").predict(nodes.drop(columns="LABEL"), edges).sort_values("id"), read_predictions("copied")
    )


@pytest.mark.slow
def test_the_models_own_nodes_get_held_out_labels_only_on_request_and_new_ones_always(run):
    nodes, edges = example_tables()
    write_tables(nodes[:380], edges[(edges < "0380").all(axis=1)])
    run(*FILES, "method=label_gnn", "save=true", "train.epochs=40")
    assert not Path("run/predictions.csv").exists()
    model = load_run("run")
    probabilities = ["p_basic", "p_family", "p_premium"]
    nodes.loc[385, "label"] = "family"
    first = model.predict(nodes, edges)
    assert len(first) == 400
    assert set(first.split[380:]) == {"labelled", "unlabelled"}
    held = nodes.assign(label=nodes.label.mask(first.split.isin(["val", "test"]), "premium"))
    is_own = first.split.isin(["train", "val", "test"])
    assert model.predict(held, edges)[probabilities][is_own].equals(first[probabilities][is_own])
    assert not model.predict(nodes, edges, all_labels=True)[probabilities].equals(first[probabilities])
    assert not model.predict(nodes.assign(label=nodes.label[:380]), edges)[probabilities].equals(first[probabilities])


def test_scalers_are_frozen_and_an_unseen_category_is_a_missing_value(run, capsys):
    nodes, edges = example_tables()
    write_tables(nodes, edges)
    run(*FILES, "model=mlp", "norm=none", "predict=true")
    rich = pd.DataFrame({"id": ["a", "b"], "age": "30", "income": "1e9", "channel": ["pigeon", None]})
    scored = load_run("run").predict(pd.concat([nodes, rich]), edges)
    assert_same_predictions(scored[:400], read_predictions())
    assert scored.iloc[400, 1:].equals(scored.iloc[401, 1:])
    assert "pigeon" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        "method=sgc_pairnorm_pcfi", "method=gcn_batchnorm", "method=gat_pairnorm_si", "method=gcn_jk", "method=gcnii",
        "method=sage", "method=appnp", "method=iterative", "method=dgi model.hidden=16", "method=gmnn",
        "norm=layernorm dataset.feature_norm=row_sum", "method=trees",
    ],
)  # fmt: skip
def test_every_kind_of_model_is_saved_as_it_was_at_its_best_epoch(run, overrides):
    data = small_data()
    data.x[200:] = torch.nan
    run(*overrides.split(), "depth=3", "predict=true", "hydra.run.dir=run", data=data)
    assert {path.suffix for path in Path("run/model").iterdir()} <= {".json", ".safetensors", ".txt"}
    assert_same_predictions(load_run("run").predict(data=data).astype({"id": str}), read_predictions())


@pytest.mark.slow
def test_labels_and_categories_match_however_a_program_writes_whole_numbers(run, capsys):
    nodes, edges = example_tables()
    nodes["label"] = nodes.label.map({"basic": "0", "family": "1", "premium": "2"})
    nodes["channel"] = nodes.channel.map(lambda text: str(text == "shop"), na_action="ignore")
    write_tables(nodes, edges)
    run(*FILES, "method=label_gnn", "predict=true")
    nodes.assign(label=nodes.label + ".0", channel=nodes.channel.map({"True": 1.0, "False": 0.0})).to_csv("n.csv")
    assert_same_predictions(load_run("run").predict("n.csv", edges), read_predictions())
    assert "Warning" not in capsys.readouterr().err
    load_run("run").predict(nodes.assign(id="x" + nodes.id, label=None), "x" + edges, alone=True)
    assert capsys.readouterr().err.count("Warning") == 1  # the labels are gone


def test_the_closing_lines_warn_of_what_they_cannot_show(run):
    nodes, edges = example_tables()
    write_tables(nodes.assign(label=nodes.label.where(nodes.age.notna() & (nodes.index < 80))), edges)
    run(*FILES, "method=mlp", "depth=1", "save=true")
    cautions = " ".join(json.loads(Path("run/assessment.json").read_text())["cautions"])
    assert all(text in cautions for text in ("choice of model", "interval", "nothing here measures", "reads no edges"))


@pytest.mark.slow
def test_a_plug_in_is_saved_with_its_source(run):
    Path("kept_norm.py").write_text("import torch\ndef make(width): return torch.nn.LayerNorm(width)\n")
    data = small_data()
    run("model=gcn", "norm._target_=kept_norm.make", "depth=2", "predict=true", "hydra.run.dir=run", data=data)
    Path("kept_norm.py").unlink()
    del sys.modules["kept_norm"]
    assert_same_predictions(load_run("run", trust_code=True).predict(data=data).astype({"id": str}), read_predictions())


def test_a_model_that_cannot_be_saved_still_predicts_with_a_note(run):
    trials = run(*SMALL, "method=deepwalk", "depth=2", "model.walks=2", "predict=true", "hydra.run.dir=run", quiet=True)
    assert "No model is saved: deepwalk" in trials.attrs["log"]
    assert len(read_predictions()) == 250
    with pytest.raises(PairNormError, match="holds no saved model"):
        load_run("run").predict(data=small_data())


def test_a_missing_column_or_a_damaged_file_is_refused_by_name(auto):
    nodes, edges = example_tables()
    with pytest.raises(PairNormError, match="lacks columns that the model reads: age, channel"):
        load_run("run").predict(nodes.drop(columns=["age", "channel"]), edges)
    with pytest.raises(PairNormError, match="column 'age': 'old' is text"):
        load_run("run").predict(nodes.assign(age="old"), edges)
    for path in Path("run/model").iterdir():
        whole = path.read_bytes()
        for damaged in (whole[:-40], whole.replace(b"0", b"1", 1)):
            path.write_bytes(damaged)
            with pytest.raises(PairNormError, match=f"{path.name} is damaged"):
                load_run("run").predict(nodes, edges)
        path.write_bytes(whole)


def test_changing_test_labels_changes_no_prediction(run):
    data = small_data()
    changed = small_data()
    changed.y[changed.test_mask] = (changed.y[changed.test_mask] + 1) % 5
    for name, graph in (("a", data), ("b", changed)):
        trials = run(*FEW_MEMBERS, "predict=true", f"hydra.run.dir={name}", data=graph)
    assert read_predictions("a").equals(read_predictions("b"))
    assert "ensemble" in set(trials.model)


@pytest.mark.slow
def test_on_random_labels_every_score_stays_at_chance(run):
    """A label that reached its own prediction would show in the train score, and a fitted weight in validation."""
    rng = np.random.default_rng(0)
    ends = rng.integers(2000, size=(6000, 2))
    write_tables(
        pd.DataFrame({"id": range(2000), "label": rng.integers(2, size=2000)}),
        pd.DataFrame(ends, columns=["source", "target"]),
    )
    trials = run(*FILES, *FEW_MEMBERS, "train.epochs=60").set_index("method")
    assert (trials[["val_roc_auc", "test_roc_auc"]] - 0.5).abs().max(axis=None) < 0.08
    assert trials.train_acc["label_gnn"] < 0.57


@pytest.mark.slow
@pytest.mark.parametrize("method", ["trees", "label_gnn"])
def test_a_train_nodes_own_label_does_not_reach_its_prediction(run, method):
    data = small_data()
    run(f"method={method}", "save=true", "hydra.run.dir=run", data=data)
    before = load_run("run").predict(data=data)
    data.y[7] = (data.y[7] + 1) % 5
    after = load_run("run").predict(data=data)
    assert before.iloc[7].equals(after.iloc[7])
    assert not before.equals(after)


@pytest.mark.slow
def test_auto_copes_with_a_class_of_one_node_and_no_feature_column(run):
    nodes, edges = example_tables()
    nodes.loc[0, "label"] = "unique"
    write_tables(nodes[["id", "label"]], edges)
    trials = run(*FILES, "experiment=auto", "depth=16", "train.epochs=40", "predict=true")
    assert (trials.status == "ok").all()
    assert set(trials.select_by) == {"val_acc"}
    assert "p_unique" in read_predictions()
    assert trials.set_index("method").test_acc["ensemble"] > 0.6


def test_a_member_that_would_not_fit_in_memory_is_left_out(run):
    members = ["method=label_propagation,sgc,gcn", "depth=10000", "memory_gb=1", "dry_run=true"]
    assert "gcn is left out of the ensemble" in run(*SMALL, "experiment=auto", *members, quiet=True).attrs["log"]


def test_a_model_of_format_1_gives_its_recorded_predictions():
    folder = ROOT / "tests/fixtures/model1"
    data = ROOT / "tests/fixtures/v1"
    found = load_run(folder).predict(data / "nodes.csv", data / "edges.csv")
    assert_same_predictions(found.drop(columns=["evidence", "known_labels"]), read_predictions(folder))
