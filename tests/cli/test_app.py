"""Checks the command as a whole: its files, its presets, and what it refuses."""

import json
import os
import pty
import subprocess
import sys
import termios
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, SMALL, finish, small_data, start

from pairnorm_exp import PairNormError
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.plan import CONF
from pairnorm_exp.report import write_report

SETTING_COLUMNS = "dataset split model norm scale depth missing_rate adjacency select_by"
TASK_KEYS = ["missing_rate", "missing_pattern", "dataset.split_seed", "dataset.fractions", "dataset.seed"]


def summary(trials):
    """Returns the summary.csv of the run that gave these trials."""
    return pd.read_csv(Path(trials.attrs["folder"], "summary.csv"))


def test_the_files_have_the_public_columns_and_the_run_is_recorded(run):
    trials = run(*SMALL, "norm=none,pairnorm", "norm.scale=[1,10]", "depth=[1,4]", "seed=[0,1]")
    folder = Path(trials.attrs["folder"])
    table = summary(trials)
    results = pd.read_csv(folder / "results.csv")
    assert " ".join(results) == f"{SETTING_COLUMNS} seed status best_epoch train_acc val_acc test_acc"
    assert " ".join(table) == f"{SETTING_COLUMNS} seeds trials candidates val_acc test_acc test_std gaps"
    assert table.trials.tolist() == [4, 8]
    assert trials[trials.norm == "none"].scale.isna().all()
    candidates = trials[trials.norm == "pairnorm"].groupby(["depth", "scale"])
    best = candidates.val_acc.mean().idxmax()
    assert (table.depth[1], table.scale[1]) == best
    assert table.test_acc[1] == pytest.approx(candidates.test_acc.mean()[best])
    assert table.test_std[1] == pytest.approx(candidates.test_acc.std()[best])
    record = json.loads((folder / "run.json").read_text())
    assert record["jobs"][1]["config"]["train"]["epochs"] == 15
    assert record["versions"].keys() >= {"pairnorm-exp", "torch", "lightgbm", "scikit-learn"}
    assert len(record["jobs"][0]["data"]["fingerprint"]) == 64


@pytest.mark.slow
def test_a_list_and_a_multirun_give_the_same_table(run):
    listed = run(*SMALL, "depth=[2,4,8]", "seed=[0,1]", "store=null")
    swept = run(*SMALL, "seed=0,1", "-m", "depth=2,4,8", "store=null")
    assert listed.attrs["folder"] != swept.attrs["folder"]
    assert listed.equals(swept)
    assert summary(listed).equals(summary(swept))


@pytest.mark.slow
def test_select_over_chooses_any_key_and_other_keys_make_rows(run):
    sweep = [*SMALL, "depth=2", "train.lr=0.000001,0.05"]
    assert summary(run(*sweep))["train.lr"].tolist() == [0.000001, 0.05]
    assert summary(run(*sweep, "select_over=[depth,train.lr]"))["train.lr"].tolist() == [0.05]


@pytest.mark.slow
def test_a_reused_folder_holds_only_the_new_sweep(run):
    run(*SMALL, "-m", "depth=1,2,3", "hydra.sweep.dir=same")
    assert run(*SMALL, "-m", "depth=7,8", "hydra.sweep.dir=same").depth.tolist() == [7, 8]


@pytest.mark.parametrize(
    "overrides", ["model=sgc", "model=gcn select_by=val_loss", "model=gmnn norm=pairnorm", "model=label_propagation"]
)
def test_test_labels_change_no_choice(run, overrides):
    data = small_data()
    changed = small_data()
    changed.y[changed.test_mask] = (changed.y[changed.test_mask] + 1) % 5
    sweep = [*overrides.split(), "depth=[1,2,4]", "norm.scale=[1,10]", "missing_rate=0.5"]
    before = run(*sweep, data=data)
    after = run(*sweep, data=changed)
    assert before[["best_epoch", "val_acc"]].equals(after[["best_epoch", "val_acc"]])
    assert summary(before)[["depth", "scale"]].equals(summary(after)[["depth", "scale"]])
    assert not before.test_acc.equals(after.test_acc)


def test_the_synthetic_graph_shows_oversmoothing_and_the_effect_of_missing_features(run):
    trials = run("norm=none,pairnorm", "missing_rate=0,1", "depth=[1,2,8,64]", "train.epochs=500")
    accuracy = trials.set_index(["missing_rate", "norm", "depth"]).val_acc
    assert accuracy[0, "none", 64] < accuracy[0, "none", 2] - 0.1
    assert accuracy[1, "pairnorm", 64] > accuracy[1, "none", 64] + 0.1
    assert accuracy[1, "pairnorm", 8] > accuracy[1, "pairnorm", 1] + 0.1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("missing_rate=0,80", "missing_rate=80 .* write missing_rate=0.8"),
        ("missing_rate=nan", "between 0 and 1"),
        ("depth=-1", "depth=-1 is not a whole number"),
        ("depth=[2,2.5]", "depth=2.5"),
        ("depth=true", "whole number"),
        ("depth=[]", r"depth=\[\] is empty"),
        ("depth=[", "Cannot read"),
        ("norm.scale=0", "norm.scale=0 is not a number above 0"),
        (
            "experiment=table1 missing_rate=0,1 dataset=coraa",
            "dataset=coraa is not an option. Did you mean cora",
        ),
        ("adjacency=row,column", "one of row, sym"),
        ("train.rate=1", "train.rate is not a key. Allowed there: batch_nodes, class_weight, clip_norm, epochs"),
        ("+colour=red", "colour is not a key"),
        ("+model.colour=red", "unexpected keyword argument 'colour'"),
        ("model=gat +model.colour=red", "colour"),
        ("model=gat model.heads=3", "model.heads=3 does not divide"),
        ("model=sgc,gcn depth=0", "depth of 1 or more"),
        ("model.dropout=1", "below 1"),
        ("-m experiment=table1,demo", "experiment cannot be swept"),
        ("select_over=[seed]", "select_over has seed"),
        ("select_over=[lr]", "select_over has lr"),
        ("dataset=files", "dataset.nodes has no value"),
        ("predict=true missing_rate=0,1", "predict=true needs one"),
        ("norm._target_=nowhere.Norm", "cannot be imported"),
        ("seed=range(10000000000)", "over 5,000 jobs"),
        ("model=gcn depth=10000 memory_gb=4", r"needs about \d+\.\d GiB, and memory_gb=4"),
        ("device=cpu,cuda", "device=cuda, but torch finds no GPU"),
        ("--nonsense", "unrecognized"),
        ("model.hidden=3", "model.hidden is not a key"),
        ("model=gat model.hidden=0", "model.hidden=0 is not a whole number from 1"),
        ("model=gcn model.jumping_knowledge=sum", "not one of cat, max, lstm"),
        ("impute=pcfi impute.alpha=90", "write impute.alpha=0.9"),
        ("dataset.num_nodes=1.5", "dataset.num_nodes=1.5 is not a whole number"),
        ("dataset.fractions=[0.9,0.2]", "sum to 1 or less"),
        ("~train.lr", "train.lr cannot be removed"),
        ("train.lr=interval(0.1,1)", "hydra/sweeper=optuna"),
        *((f"select_over=[{key}]", f"{key}, which defines the task") for key in TASK_KEYS),
        ("hydra.job.env_copy=[NOPE]", "'NOPE', which is not in the environment"),
        ("report.title=${oops}", "report.title: .*'oops' not found. To keep"),
        ("hydra.sweeper.n_trials=3", "add hydra/sweeper=optuna"),
        ("--experimental-rerun x", "pairnorm --rerun"),
        ("--package model", "--cfg job"),
        ("--run depth=1,2", "--run asks for a single job, and depth=1,2"),
        ("-m hydra.mode=RUN", "hydra.mode=RUN asks for a single job"),
        ("-m hydra.sweeper.max_batch_size=0", "max_batch_size=0"),
        ("hydra/launcher=joblib hydra.launcher.n_jobs=0", "leaves no worker"),
        ("hydra/launcher=slurm", "needs sbatch and srun"),
    ],
)
def test_bad_input_in_any_job_is_refused_before_anything_is_written(run, monkeypatch, overrides, message):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(PairNormError, match=message) as error:
        run(*overrides.split())
    assert len(str(error.value).splitlines()) <= 2
    assert not os.listdir()


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")))
def test_every_preset_runs_when_narrowed(run, name):
    narrow = ["dataset=synthetic", "dataset.num_features=130", "depth=2", "seed=0", "train.epochs=2"]
    if name == "imputation":  # its split draws 1500 nodes, and its rate hides the train nodes' features too
        narrow += ["dataset.num_nodes=1600", "method=sgc_pairnorm,label_propagation"]
    else:
        narrow.append("missing_rate=1")
    if "leaderboard" in name or name in ("auto", "depths"):
        narrow.append("method=sgc,sgc_pairnorm")
    if name == "fair":  # the generated graph has one split
        narrow += ["dataset.folds=0", "tune=2"]
    trials = run(f"experiment={name}", *narrow)
    assert len(trials) > 1
    assert (trials.status == "ok").all()


@pytest.mark.slow
def test_table1_is_the_papers_grid():
    trials = 0
    for job in compose_jobs(["experiment=table1"]):
        scales = 1 if job.names["norm"] == "none" else len(job.config.scale)
        trials += len(job.config.depth) * scales
    assert trials == 4 * 648  # for each dataset, 6 rates times 18 depths times no norm and 5 scales


def test_a_dry_run_counts_and_writes_nothing(run, capsys):
    run(*SMALL, "depth=[1,2]")
    before = set(Path().rglob("*"))
    assert run(*SMALL, "depth=[1,2,3]", "dry_run=true").empty
    assert set(Path().rglob("*")) == before
    assert "3 trials: 2 reused from the store, 1 to compute.\nThey need at most" in capsys.readouterr().out


@pytest.mark.slow
def test_a_large_sweep_says_that_it_is_being_checked(run, capsys, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.cli.invocation.MANY_JOBS", 3)
    run(*SMALL, "missing_rate=0,1", "dry_run=true")
    assert not capsys.readouterr().out.startswith("Checking")
    run(*SMALL, "missing_rate=0,0.5,1", "dry_run=true")
    assert capsys.readouterr().out.startswith("Checking")


@pytest.mark.slow
def test_a_shadowed_config_file_gets_a_warning(run, capsys):
    Path("mine/norm").mkdir(parents=True)
    for name in ("none", "own"):
        Path(f"mine/norm/{name}.yaml").write_text("_target_: torch.nn.LayerNorm\n")
    assert run(*SMALL, "depth=1", "norm=own", "--config-dir", "mine").norm.tolist() == ["own"]
    assert "none.yaml is ignored" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argument", "code", "text"), [("--help", 0, "pairnorm experiment=table1"), ("depth=-1", 2, "Error: depth=-1")]
)
def test_help_and_config_errors_come_without_torch(argument, code, text):
    # With this variable, Python prints a line for each module that it imports.
    returned, output = finish(start(argument, env={"PYTHONPROFILEIMPORTTIME": "1"}))
    assert returned == code
    assert text in output
    assert " hydra\n" in output
    assert " torch\n" not in output


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([sys.executable, "-m", "pairnorm_exp", *SMALL, *QUICK], stderr=theirs, check=True)
    shown = os.read(ours, 100_000).decode()
    assert "100%|" in shown
    assert "6/6 trials" in shown


@pytest.mark.slow
def test_a_norm_that_the_model_ignores_makes_no_second_row(run):
    trials = run(*SMALL, "model=label_propagation", "depth=5", "norm=none,pairnorm,batchnorm")
    assert len(trials) == 1
    assert trials.columns[-1] == "test_acc"
    write_report([Path(trials.attrs["folder"])] * 2, Path("joined"))
    assert len(pd.read_csv("joined/results.csv")) == 1


@pytest.mark.slow
def test_a_split_drawn_per_seed_is_averaged(run):
    trials = run(*SMALL, "depth=2", "seed=0,1", "dataset.split=stratified", "dataset.split_seed=${seed}")
    assert summary(trials).seeds.tolist() == [2]


@pytest.mark.slow
def test_a_plug_in_that_passes_its_arguments_on_gets_the_norm_and_seeded_generators(run):
    Path("own_gat.py").write_text(
        "import numpy, pairnorm_exp.nn\n"
        "class Noisy(pairnorm_exp.nn.GAT):\n"
        "    def forward(self, x, graph): return super().forward(x * numpy.random.rand(), graph)\n"
    )
    overrides = [*SMALL, "depth=2", "model._target_=own_gat.Noisy", "norm=pairnorm", "store=null", "measure=true"]
    first = run(*overrides)
    second = run(*overrides)
    assert first.norm.tolist() == ["pairnorm"]
    assert first.equals(second)
