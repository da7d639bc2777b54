"""examples/table1.py computes, without the runner, the cell that the command does."""

import ast
import re
import runpy

import pandas as pd
import pytest
from support import ROOT

EXAMPLE = ROOT / "examples/table1.py"


@pytest.mark.parametrize("dataset", ["synthetic", pytest.param("cora", marks=pytest.mark.slow)])
def test_the_example_gives_the_cell_of_the_command(dataset, run, request, monkeypatch, capsys):
    data_root = request.getfixturevalue("real_data") if dataset == "cora" else "."
    arguments = f"--dataset {dataset} --missing-rate 0.8 --depths 1 4 8 --scales 1 10 --epochs 60 --seed 1".split()
    monkeypatch.setattr("sys.argv", [str(EXAMPLE), *arguments, f"--data-root={data_root}"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    *candidates, cell = [[float(number) for number in re.findall(r"[\d.]+", line)] for line in lines]

    command = f"dataset={dataset} missing_rate=0.8 depth=[1,4,8] norm.scale=[1,10] train.epochs=60 seed=1".split()
    trials = run("experiment=table1", "norm=pairnorm", *command, f"data_root={data_root}", "hydra.run.dir=run")
    expected = trials.sort_values(["depth", "scale"])[["depth", "scale", "val_acc"]].to_numpy(float)
    assert candidates == pytest.approx(expected, abs=1e-4)
    [summary] = pd.read_csv("run/summary.csv").itertuples()
    assert cell == pytest.approx([summary.depth, summary.scale, summary.test_acc], abs=1e-4)


def test_the_example_imports_only_data_and_nn():
    modules = [node.module for node in ast.walk(ast.parse(EXAMPLE.read_text())) if isinstance(node, ast.ImportFrom)]
    assert {module.split(".")[1] for module in modules if module.startswith("pairnorm_exp")} == {"data", "nn"}
