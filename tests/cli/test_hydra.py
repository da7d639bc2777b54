"""Checks what a user of Hydra expects of a Hydra app."""

import json
import shlex
import sys
from pathlib import Path

import hydra
import pandas as pd
import pytest
import yaml
from hydra.core.hydra_config import HydraConfig
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK, ROOT, SMALL

import pairnorm_exp
from pairnorm_exp import PairNormError
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.cli.isolation import VERSION_BASE
from pairnorm_exp.plan import CONF
from pairnorm_exp.report import write_report


@pytest.fixture
def run_with_events(run, tmp_path):
    """Returns a function that runs some overrides, and returns the trials and the events that a callback saw."""

    def listen(*overrides):
        file = tmp_path / "events"
        file.write_text("")
        trials = run(*SMALL, *overrides, f"+hydra.callbacks.ear={{_target_:listening.Listener,file:'{file}'}}")
        return trials, [json.loads(line) for line in file.read_text().splitlines()]

    return listen


def test_a_single_job_has_run_events_and_returns_its_selected_validation_score(run_with_events):
    trials, events = run_with_events("depth=[1,2,8]", "seed=[0,1]", "select_by=val_loss")
    ended = ["COMPLETED", pytest.approx(trials.groupby("depth").val_loss.mean().min())]
    assert events == [["run_start"], ["job_start"], ["job_end", *ended], ["run_end", *ended]]


@pytest.mark.slow
def test_every_job_of_a_sweep_has_its_events_and_score_also_from_the_store(run_with_events):
    for _ in range(2):
        trials, events = run_with_events("depth=[1,2]", "norm=none,pairnorm")
        scores = trials.groupby("norm").val_acc.max()
        job_events = []
        for score in scores:
            job_events += [["job_start"], ["job_end", "COMPLETED", pytest.approx(score)]]
        assert events == [["multirun_start"], *job_events, ["multirun_end"]]


@pytest.mark.slow
def test_a_job_with_a_failed_trial_has_failed_and_the_last_events_still_come(run_with_events):
    troubled = ["model._target_=troubled.Model", "+model.trouble=raise"]
    _, events = run_with_events(*troubled, "depth=[2,3]")
    assert events[-2:] == [["job_end", "FAILED", None], ["run_end", "FAILED", None]]
    _, events = run_with_events(*troubled, "depth=3,2")
    job_ends = events[2::2]
    assert [status for _, status, _ in job_ends] == ["FAILED", "COMPLETED"]
    assert events[-1] == ["multirun_end"]


def test_cfg_job_shows_a_plug_in_as_it_would_run_and_every_job_of_a_sweep(run, capsys):
    run("model._target_=troubled.Model", "+model.at=4", "--cfg", "job")
    assert yaml.safe_load(capsys.readouterr().out)["model"] == {"_target_": "troubled.Model", "at": 4}
    run("experiment=deep", "model.hidden=8", "--cfg=job", "--package=model")
    shown = capsys.readouterr().out
    assert yaml.safe_load(shown)["hidden"] == 8
    assert "# 2: model._target_=pairnorm_exp.nn.GAT" in shown
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("flag", "text"), [("--info=searchpath", "conf"), ("--cfg=hydra", "launcher"), ("-h", "gat")])
def test_the_flags_that_print_do(run, capsys, flag, text):
    run("model=gcn,gat", "model.hidden=8", flag)
    assert text in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("group", ["norm", "model"])
def test_a_glob_takes_every_option_that_can_run(group):
    options = {path.stem for path in (CONF / group).glob("*.yaml")} - {"custom", "recipe"}
    assert {job.names[group] for job in compose_jobs([f"{group}=glob(*)"])} == options


@pytest.mark.slow
def test_a_glob_runs(run):
    assert run(*SMALL, "depth=1", "norm=glob([*none,custom,*_si])").norm.tolist() == ["none", "pairnorm_si"]


@pytest.mark.slow
@pytest.mark.parametrize("sweep", [[], ["seed=0,1"]])
def test_with_chdir_a_plug_in_writes_in_its_jobs_folder_and_paths_keep_their_meaning(run, sweep):
    Path("data").symlink_to(ROOT / "examples/cold_start")
    files = ["dataset=files", "dataset.nodes=data/nodes.csv", "dataset.edges=data/edges.csv", "predict=true"]
    run(*files, *sweep, "model._target_=troubled.Model", "depth=1", "hydra.job.chdir=true", "hydra.run.dir=run")
    assert Path("run/1/started.txt" if sweep else "run/started.txt").exists()
    assert Path("outputs/store").is_dir()
    assert Path("run/predictions.csv").exists()


@pytest.mark.slow
def test_max_batch_size_limits_what_the_launcher_gets_at_once(run, monkeypatch):
    from pairnorm_exp.cli.launch import HydraLaunch

    batch_sizes = []
    launch = HydraLaunch.__call__

    def recording_launch(self, task, jobs):
        batch_sizes.append(len(jobs))
        return launch(self, task, jobs)

    monkeypatch.setattr(HydraLaunch, "__call__", recording_launch)
    assert len(run(*SMALL, "depth=1,2,3", "hydra.sweeper.max_batch_size=2")) == 3
    assert batch_sizes == [2, 1]


def test_the_sweep_dir_holds_a_single_job_too(run):
    assert run(*SMALL, "depth=1", "hydra.sweep.dir=there").attrs["folder"].endswith("there")


@pytest.mark.slow
def test_a_folder_that_hydra_would_interpolate_is_named_as_the_cause(run, monkeypatch, tmp_path):
    Path("a${x}").mkdir()
    monkeypatch.chdir("a${x}")
    with pytest.raises(PairNormError, match=r"as an interpolation. Set hydra.run.dir"):
        run(*SMALL, "depth=1,2")
    assert len(run(*SMALL, "depth=1,2", f"hydra.run.dir='{tmp_path}/run'")) == 2


@pytest.mark.slow
def test_run_leaves_the_hydra_app_that_calls_it_as_it_was(run):
    argv = list(sys.argv)
    with hydra.initialize_config_dir(str(CONF), "theirs", **VERSION_BASE):
        HydraConfig.instance().set_config(hydra.compose("config", ["hydra.job.name=theirs"], return_hydra_config=True))
        run(*SMALL, "depth=1,2")
        assert HydraConfig.get().job.name == "theirs"
        assert hydra.compose("config").seed == 0
        assert sys.argv == argv
    HydraConfig.instance().cfg = None


@pytest.mark.slow
def test_a_swept_group_of_the_users_gets_a_column(run):
    Path("mine/pace").mkdir(parents=True)
    for name, rate in (("slow", 0.001), ("fast", 0.1)):
        Path(f"mine/pace/{name}.yaml").write_text(f"# @package _global_\ntrain: {{lr: {rate}}}")
    assert run(*SMALL, "depth=1", "+pace=slow,fast", "-cd", "mine").pace.tolist() == ["slow", "fast"]


@pytest.mark.slow
def test_a_key_that_one_swept_model_lacks_names_it_and_the_advice_works(run):
    with pytest.raises(PairNormError, match=r"a key of model=gat, but not of model=gcn") as error:
        run(*SMALL, "depth=2", "model=gcn,gat", "model.heads=2")
    advice = str(error.value).splitlines()[1]
    *run_commands, report_command = [shlex.split(command) for command in advice.split("&&")]
    for command in run_commands:
        pairnorm_exp.run(command[1:])
    folders = [Path(folder) for folder in report_command[1:]]
    assert write_report(folders, Path("out")).trials.model.tolist() == ["gat", "gcn"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["~/n.csv", "nodes (1).csv", "données.csv", "day=3/n.csv", "Sales, 2024.csv", "it's.csv", "a${b}.csv"]
)
def test_paths_and_columns_are_taken_as_typed(run, monkeypatch, tmp_path, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = Path(name).expanduser()
    path.parent.mkdir(exist_ok=True)
    nodes = pd.read_csv(ROOT / "examples/cold_start/nodes.csv", dtype=str)
    nodes.rename(columns={"label": "Größe", "age": "Âge"}).to_csv(path, index=False)
    files = ["dataset=files", f"dataset.nodes={name}", f"dataset.edges={ROOT}/examples/cold_start/edges.csv"]
    trials = run(
        *files, "dataset.label_column=Größe", "dataset.ignore=[Âge,income]", "depth=1", "hydra.run.dir=~/é", "-m"
    )
    assert trials.status.tolist() == ["ok"]
    assert trials.attrs["folder"] == str(tmp_path / "é")


def is_unquoted_title(text):
    return text == text.strip() and "a" in text and not text.startswith(("'", "\\"))


@pytest.mark.slow
@given(st.text(" ,=()[]{}'\\é~#!a1", min_size=1).filter(is_unquoted_title))
def test_any_title_is_one_title(text):
    title = text.replace("\\", "")
    [job] = compose_jobs([f"report.title={title}"])
    assert job.config.report.title == title


def test_words_that_a_shell_cut_apart(run):
    [job] = compose_jobs(["report.title=Cold", "start,", "take", "two"])
    assert job.config.report.title == "Cold start, take two"
    with pytest.raises(PairNormError, match=r"pairnorm dataset=files 'dataset.nodes=my nodes.csv'$"):
        compose_jobs(["dataset=files", "dataset.nodes=my", "nodes.csv"])


@pytest.mark.slow
def test_run_takes_a_dict_and_can_be_quiet(run, capfd):
    options = {
        "norm": ["none", "pairnorm"],
        "missing_rate": "0,1",
        "depth": range(1, 3),
        "store": None,
        "dataset": {"num_nodes": 250, "num_features": 130},
        "train.epochs": 15,
        "report.figures": False,
        "hydra.run.dir": Path("a, b"),
    }
    trials = pairnorm_exp.run(options, quiet=True)
    assert capfd.readouterr() == ("", "")
    assert "8 to compute" in trials.attrs["log"]
    assert Path("a, b").is_dir()
    assert trials.equals(run(*SMALL, *QUICK, "norm=none,pairnorm", "missing_rate=0,1", "depth=[1,2]"))


def test_swept_options_that_bring_sweeps_of_their_own_are_refused(run):
    Path("mine/study").mkdir(parents=True)
    for name, seeds in (("a", "0,97"), ("b", "0,98")):
        config = {"hydra": {"sweeper": {"params": {"seed": seeds}}}}
        Path(f"mine/study/{name}.yaml").write_text("# @package _global_\n" + yaml.safe_dump(config))
    with pytest.raises(PairNormError, match=r"hydra\.sweeper differs"):
        run("+study=a,b", "-cd", "mine")
