"""Runs the commands in the docs' walk-throughs, as they are written there."""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, SMALL, finish, start

import pairnorm_exp


def run_page(name, *overrides):
    """Runs each pairnorm command of a page with these further overrides, and returns the page's text."""
    shutil.copytree(ROOT / "examples", "examples")
    text = (ROOT / "docs" / name).read_text().replace("\\\n", "")
    commands = re.findall(r"^(?:cd (\S+) && )?pairnorm (.*)$", text, re.MULTILINE)
    assert commands
    for folder, command in commands:
        with contextlib.chdir(folder or "."):
            trials = pairnorm_exp.run([*shlex.split(command), "report.figures=false", *overrides])
        assert set(trials.status) == {"ok"}
    return text


@pytest.mark.slow
def test_the_cold_start_walk_through():
    text = run_page("cold-start.md", "train.epochs=30")
    [command] = re.findall(r"^pairnorm-predict (.*)$", text, re.MULTILINE)
    subprocess.run([Path(sys.executable).with_name("pairnorm-predict"), *shlex.split(command)], check=True)
    nodes = pd.read_csv("examples/cold_start/nodes.csv", dtype=str)
    predicted = pd.read_csv("outputs/cold_start/predictions.csv", dtype={"id": str})
    assert predicted.id.equals(nodes.id)
    assert set(predicted.predicted) == set(nodes.label.dropna())
    assert predicted.features_missing.equals(nodes.age.isna())
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv", dtype={"id": str}), predicted, atol=1e-4)


@pytest.mark.slow
def test_the_page_on_relations():
    text = run_page("relations.md", "train.epochs=30")
    [command] = re.findall(r"^pairnorm-predict (.*)$", text, re.MULTILINE)
    subprocess.run([Path(sys.executable).with_name("pairnorm-predict"), *shlex.split(command)], check=True)
    predicted = pd.read_csv("outputs/payments/predictions.csv")
    assert predicted.split.eq("unlabelled").sum() == 60
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), predicted, rtol=1e-4)


@pytest.mark.slow
def test_the_page_on_trust():
    run_page("trust.md", "train.epochs=30")
    assert set(pd.read_csv("outputs/explained/importance.csv").source[:2]) == {"edges", "channel"}
    assert pd.read_csv("outputs/explained/predictions.csv").reason_1.notna().all()


@pytest.mark.slow
def test_the_page_on_the_estimator():
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for listing in re.findall(r"```python\n(.*?)```", (ROOT / "docs/estimator.md").read_text(), re.DOTALL):
        exec(listing, names)
    assert names["model"].predictions(names["X_new"], edges=names["new_edges"]).evidence.item() == "both"


@pytest.mark.slow
def test_the_plug_in_page():
    text = run_page("plug-ins.md", "train.epochs=40", "train.lr=0.02")
    first_listing = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
    assert first_listing in (ROOT / "examples/plug_in/mine.py").read_text()
    trials = pd.concat(map(pd.read_csv, Path().rglob("results.csv")))
    assert {"RowRMS", "SmoothedLinear", "GATv2Conv", "GIN"} <= {*trials.norm, *trials.model}
    assert trials.groupby("model").val_acc.max().min() > 0.4
    assert trials.query("norm == 'RowRMS'").val_acc.min() > 0.4


@pytest.mark.slow
@pytest.mark.parametrize(("page", "source"), [("training.md", "my_training.py"), ("experiments.md", "my_task.py")])
def test_the_pages_on_training_and_testing(page, source):
    text = run_page(page, "train.epochs=10", "dataset.num_nodes=400")
    code = (ROOT / "examples/plug_in" / source).read_text()
    for definition in re.findall(r"^(?:def|class) .*?(?=\n\n\n|\n```)", text, re.DOTALL | re.MULTILINE):
        assert definition in code


def test_the_tensorboard_example_writes_the_curves(run, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.syspath_prepend(ROOT / "examples/plug_in")
    run(*SMALL, "depth=1", "diagnose=true", "logger._target_=board.TensorBoard", "hydra.run.dir=run")
    [folder] = Path("run/tensorboard").iterdir()
    written = [event.value for event in EventAccumulator(str(folder)).Reload().Scalars("curves/val_loss")]
    assert written == pytest.approx(list(pd.read_csv("run/history.csv").val_loss))


@pytest.mark.slow
def test_the_study_ends_in_a_latex_table():
    shutil.copytree(ROOT / "examples/study", ".", dirs_exist_ok=True)
    small = ["dataset=synthetic", *SMALL, "train.epochs=5", "seed=[0,1]", "depth=2", "report.figures=false"]
    code, output = finish(start("--config-dir", "conf", "experiment=study", *small, "hydra.run.dir=run"))
    assert code == 0, output
    trials = pd.read_csv("run/results.csv")
    norms = dict(zip(trials.method, trials.norm, strict=True))
    assert norms == {"tuned_gcn": "layernorm", "with_pairnorm": "pairnorm", "ours": "half_pairnorm"}
    assert trials.test_worst_class.between(0, trials.test_acc).all()
    table = Path("run/table.tex").read_text()
    assert all(name in table for name in (r"\begin{tabular}", r"tuned\_gcn", r"with\_pairnorm", "ours"))


@pytest.mark.parametrize("model", ["sgc", "gcn"])
def test_predictions_agree_with_the_chosen_trial_also_from_the_store(run, model):
    nodes = pd.read_csv(ROOT / "examples/cold_start/nodes.csv", dtype=str)
    nodes["label"] = nodes.label.replace({"basic": "=1+1", "family": "-5"})
    nodes.to_csv("nodes.csv", index=False)
    files = ["dataset=files", "dataset.nodes=nodes.csv", f"dataset.edges='{ROOT}/examples/cold_start/edges.csv'"]
    sweep = [*files, f"model={model}", "depth=[1,3]", "seed=[4,2]", "select_by=val_macro_f1", "train.epochs=60"]
    run(*sweep)
    trials = run(*sweep, "predict=true", "hydra.run.dir=run")
    predicted = pd.read_csv("run/predictions.csv", dtype=str)
    assert list(predicted) == [
        "id",
        "predicted",
        "confidence",
        "features_missing",
        "split",
        "p_-5",
        "p_=1+1",
        "p_premium",
        "evidence",
    ]
    assert set(predicted.predicted) - {"premium"} == {"'=1+1", "-5"}
    is_test = predicted.split == "test"
    is_right = predicted.predicted.str.lstrip("'") == nodes.label
    depth = trials.groupby("depth").val_macro_f1.mean().idxmax()
    chosen_trial = trials[(trials.seed == 4) & (trials.depth == depth)]
    assert is_right[is_test].mean() == chosen_trial.test_acc.item()

    distances = pd.read_csv("run/by_distance.csv")
    assert distances.nodes.sum() == is_test.sum()
    assert distances.nodes[distances.distance > 0].sum() == (predicted.features_missing[is_test] == "True").sum()
