"""Runs the programs and tables in examples/."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, SMALL, finish, start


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
    small = ["dataset=synthetic", *SMALL, "train.epochs=5", "seed=[0,1]", "tune=2", "report.figures=false"]
    code, output = finish(start("--config-dir", "conf", "experiment=study", *small, "hydra.run.dir=run"))
    assert code == 0, output
    trials = pd.read_csv("run/results.csv")
    norms = dict(zip(trials.method, trials.norm, strict=True))
    assert norms == {"tuned_gcn": "layernorm", "with_pairnorm": "pairnorm", "ours": "half_pairnorm"}
    assert trials.test_worst_class.between(0, trials.test_acc).all()
    table = Path("run/table.tex").read_text()
    assert all(name in table for name in (r"\begin{tabular}", "Tuned GCN", r"with\_pairnorm", "ours"))
    assert "Each cell had 2 candidates." in table
    assert trials["train.penalty.least"].nunique() == 2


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
        "known_labels",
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
