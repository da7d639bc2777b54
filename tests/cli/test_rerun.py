"""Checks that --rerun repeats a run from its folder."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, SMALL

import pairnorm_exp
from pairnorm_exp import PairNormError

FILES = ["dataset=files", "dataset.nodes=data/nodes.csv", "dataset.edges=data/edges.csv", "depth=[1,2]"]


def forget_imports(package):
    """Makes the next import of this package read its files again."""
    for name in list(sys.modules):
        if name.startswith(package):
            del sys.modules[name]


def rerun_warnings(log):
    """Returns the warnings of a log that are not about the table's results."""
    return re.findall(r"Warning: (?!the chosen depth|no better).*", log)


@pytest.mark.slow
def test_a_sweep_repeats_from_its_folder_alone_from_anywhere(run, monkeypatch, tmp_path):
    files = {
        "lab/__init__.py": "from . import setup",
        "lab/setup.py": "",
        "lab/norms.py": "import torch\nfrom .eps import EPS\ndef make(width): return torch.nn.LayerNorm(width, EPS)",
        "lab/eps.py": "EPS = 0.5",
        "mine/norm/lab.yaml": "_target_: lab.norms.make",
        "mine/norm/unused.yaml": "",
        "mine/experiment/study.yaml": "# @package _global_\ntrain: {lr: '${oc.decode:${oc.env:RATE}}'}\n"
        "hydra: {sweeper: {params: {norm: 'none,lab'}}, run: {dir: run}}",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    shutil.copytree(ROOT / "examples/cold_start", "data")
    monkeypatch.setenv("RATE", "0.02")
    first = run(*FILES, "experiment=study", "--config-dir", "mine")
    assert not Path("run/rerun/conf/norm/unused.yaml").exists()

    for folder in ("lab", "mine", "outputs"):
        shutil.rmtree(folder)
    forget_imports("lab")
    monkeypatch.delenv("RATE")
    shutil.move("run", tmp_path / "elsewhere" / "moved")
    monkeypatch.chdir("elsewhere")
    second = pairnorm_exp.run(["--rerun", "moved", "--trust-code"], quiet=True)
    assert second.equals(first)
    assert "4 to compute" in second.attrs["log"]
    assert rerun_warnings(second.attrs["log"]) == []
    forget_imports("lab")
    assert pairnorm_exp.run(["--rerun", second.attrs["folder"]], trust_code=True).equals(first)
    forget_imports("lab")


@pytest.mark.slow
def test_changed_data_is_refused_and_moved_data_can_be_named(run):
    shutil.copytree(ROOT / "examples/cold_start", "data")
    first = run(*FILES, "hydra.run.dir=run")
    shutil.copy("data/edges.csv", "kept.csv")
    with open("data/edges.csv", "a") as file:
        file.write("0000,0399\n")
    with pytest.raises(PairNormError, match="dataset=files has changed"):
        pairnorm_exp.run(["--rerun", "run"])
    assert pairnorm_exp.run(["--rerun", "run", "dataset.edges=kept.csv"]).equals(first)
    with pytest.raises(PairNormError, match="would overwrite"):
        pairnorm_exp.run(["--rerun", "run", "hydra.run.dir=run"])


@pytest.mark.slow
def test_a_search_repeats(run):
    first = run(*SMALL, "depth=1", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "train.lr=interval(0.01,0.1)")
    assert pairnorm_exp.run(["--rerun", first.attrs["folder"], "store=null"]).equals(first)


def test_a_run_folder_of_format_1_repeats(capsys):
    shutil.copytree(ROOT / "tests/fixtures/v1", ".", dirs_exist_ok=True)
    assert len(pairnorm_exp.run(["--rerun", "run"])) == 8
    assert rerun_warnings(capsys.readouterr().err) == []


@pytest.mark.slow
def test_a_jobs_saved_config_keeps_its_names_or_is_refused(run):
    first = run(*SMALL, "depth=2", "model=sgc,gcn", "hydra.run.dir=run")
    again = run("--config-path", "run/1/.hydra", "hydra/hydra_logging=none", "hydra/job_logging=none")
    assert again.equals(first[1:].reset_index(drop=True))
    with pytest.raises(PairNormError, match="--rerun"):
        run("--config-dir", "run/1/.hydra")
    with pytest.raises(PairNormError, match=r"--rerun \S+/run\."):
        run("--rerun", "run/1/.hydra")
