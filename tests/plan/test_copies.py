"""Each saved model and run folder runs its own copy of a plug-in, whatever else has that module's name."""

import importlib
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import small_data

import pairnorm_exp
from pairnorm_exp import load_run

NORM = """import torch
from same_name_factor import FACTOR

class Norm(torch.nn.Module):
    def forward(self, x):
        return FACTOR * x
"""
MODULES = ("same_name", "same_name_factor")


@pytest.fixture
def two_runs(run, monkeypatch):
    """Trains with two plug-ins of one name. The second stays imported, and in the current folder."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("same_name.py").write_text(NORM)
    for folder, factor in (("first", 3), ("second", -0.5)):
        for name in MODULES:
            sys.modules.pop(name, None)
        Path("same_name_factor.py").write_text(f"FACTOR = {factor}\n")
        importlib.invalidate_caches()
        overrides = ["model=gcn", "norm=same_name.Norm", "depth=2", "predict=true", "select_by=val_loss"]
        run(*overrides, f"hydra.run.dir={folder}", data=small_data())
    yield
    for name in MODULES:
        del sys.modules[name]


def test_two_saved_models_each_run_their_own_code_and_leave_the_programs_module_alone(two_runs):
    data = small_data()
    imported = sys.modules["same_name"]
    modules = {folder: load_run(folder, trust_code=True).model for folder in ("first", "second")}
    for folder in ("first", "second", "first"):
        written = pd.read_csv(f"{folder}/predictions.csv")
        assert load_run(folder, trust_code=True).predict(data=data).p_0.to_numpy() == pytest.approx(
            written.p_0.to_numpy(), abs=1e-5
        )
        assert modules[folder](data.x, data.edge_index).argmax(1).tolist() == written.predicted.tolist()
    assert sys.modules["same_name"] is imported and not list(Path("first").rglob("__pycache__"))


def test_a_rerun_runs_its_own_copy_too(two_runs):
    again = pairnorm_exp.run(["--rerun", "first", "store=null"], data=small_data(), trust_code=True)
    assert again.val_loss[0] == load_run("first").trials.val_loss[0] != load_run("second").trials.val_loss[0]
