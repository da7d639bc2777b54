"""Checks that what users of other Hydra apps type works here, or gets a short refusal."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import SMALL

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli.api import compose_jobs

HEADER = "# @package _global_\n"


def with_presets(**texts):
    Path("conf/experiment").mkdir(parents=True)
    for name, text in texts.items():
        Path(f"conf/experiment/{name}.yaml").write_text(text)
    return ["--config-dir=conf"]


def values(key, *overrides):
    return [job.settings.get(key) for job in compose_jobs(overrides)]


@pytest.mark.parametrize(
    ("key", "items"),
    [
        ("missing_rate", "0,1"),
        ("train.patience", "null,5"),
        ("model", "gcn,gat"),
        ("method", "sgc,gcn"),
        ("dataset.split", "random,stratified"),
        ("model.dropout", "0.5"),
    ],
)
def test_brackets_sweep_as_commas_do(key, items):
    assert values(key, f"{key}=[{items}]") == values(key, f"{key}={items}")


def test_a_key_that_takes_a_list_keeps_it():
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("_target_: mine.Net\nwidths: [8]\nskips: null\nheads: 1")
    mine = ["--config-dir=conf", "model=mine"]
    for line in ("model.widths=[1,2]", "model.skips=[1,2]", "+model.sizes=[1,2]", "depth=[1,2]"):
        assert values(line.lstrip("+").partition("=")[0], *mine, line) == [[1, 2]]
    assert values("model.heads", *mine, "model.heads=[1,2]") == [1, 2]
    assert values("impute.alpha", "impute=pcfi", "impute.alpha=[0.5,0.9]") == [[0.5, 0.9]]


def test_presets_without_a_sweep_can_be_swept(run):
    presets = with_presets(slow=f"{HEADER}train: {{lr: 0.001}}", fast=f"{HEADER}train: {{lr: 0.1}}")
    run(*presets, *SMALL, "-m", "experiment=slow,fast", "depth=2", "hydra.run.dir=run")
    summary = load_run("run").summary.set_index("experiment")
    assert summary.test_acc["fast"] == run(*SMALL, "depth=2", "train.lr=0.1").test_acc[0] != summary.test_acc["slow"]
    with pytest.raises(PairNormError, match="experiment=demo has a sweep of its own"):
        run(*presets, "experiment=slow,demo")


def test_a_plus_a_number_and_null_choose_an_option():
    presets = with_presets(**{"2024": f"{HEADER}missing_rate: 0.5"})
    for line in ("experiment=2024", "+experiment=2024", "++experiment=2024"):
        assert values("missing_rate", *presets, line) == [0.5]
    assert values("missing_rate", *presets, "experiment=null,2024") == [0, 0.5]
    assert values("norm", "norm=null,pairnorm") == ["none", "pairnorm"]
    assert values("model", "method=null", "impute=null", "missing_pattern=null", "hydra/launcher=null") == ["sgc"]


@pytest.mark.parametrize("sweep", ["norm=none", "norm=none,pairnorm", "method=null,gcn"])
def test_the_run_folder_may_use_hydras_resolver(run, sweep):
    run(*SMALL, "depth=1", sweep, "hydra.run.dir=${hydra:runtime.cwd}/${hydra:runtime.choices.dataset}")
    assert Path("synthetic/results.csv").exists()


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("modle=gcn", "Did you mean model?"),
        ("scale=10", "Did you mean norm.scale?"),
        ("epochs=10", "Did you mean train.epochs?"),
        ("train.weight_dekay=0", "Did you mean train.weight_decay?"),
        ("dataset=Coraa", "Did you mean cora?"),
        ("+modle=gcn", "Did you mean model?"),
        ("+train.lrr=1", "Did you mean train.lr?"),
        ("colour=red", "pairnorm --help lists"),
    ],
)
def test_a_misspelt_key_gets_the_nearest_one(line, advice):
    with pytest.raises(PairNormError) as refusal:
        compose_jobs([line])
    assert advice in str(refusal.value)
    assert len(str(refusal.value)) < 120


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("missing_rate: 0.5", "lacks its first line, `# @package _global_`"),
        ("defaults:\n  - override /model: gcn", "lacks its first line"),
        (f"{HEADER}train: {{lr: 0.1", "mine.yaml"),
        (f"{HEADER}depth: 1\ndepth: 2", "duplicate key"),
        (f"{HEADER}defaults: [mine]", "circle"),
        (f"{HEADER}defaults: 3", "defaults"),
        (f"{HEADER}- a list", "."),
        (f"{HEADER}dataset: cora", "."),
        (f"{HEADER}model: gcn", "override /model: gcn"),
        (f"# mine\ndepth: 1\n{HEADER}", "lacks its first line"),
        (f"{HEADER}train: 3", "train"),
        (f"{HEADER}hydra: {{run: {{dir: '${{nothing}}'}}}}", "nothing"),
        (f"{HEADER}hydra: {{sweeper: {{params: [1]}}}}", "."),
        (f"{HEADER}hydra: {{launcher: null}}", "."),
    ],
)
def test_a_preset_that_cannot_be_composed_is_refused_without_a_traceback(run, text, message):
    with pytest.raises(PairNormError, match=message):
        run(*with_presets(mine=text), "experiment=mine")


@pytest.mark.slow
def test_the_shell_completes_a_key():
    script = 'eval "$(pairnorm -sc install=bash)"; COMP_LINE="pairnorm missing_r"; COMP_POINT=18'
    script += '; COMP_WORDS=($COMP_LINE); COMP_CWORD=1; hydra_bash_completion; echo "${COMPREPLY[@]}"'
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert "missing_rate=" in subprocess.check_output(["bash", "-c", script], env=environment, text=True)
