"""A run replaces only what an earlier run wrote, never an input, and never beside another run."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, ROOT, SMALL, entries, finish, start, wait_until

from pairnorm_exp import PairNormError
from pairnorm_exp.cli import predict_command, report_command
from pairnorm_exp.study.store import disk
from pairnorm_exp.study.store.locking import InUse, locked
from pairnorm_exp.study.store.outputs import RECORD, Outputs
from pairnorm_exp.study.store.replacing import replace_model
from pairnorm_exp.study.store.trials import FolderStore
from pairnorm_exp.tabular.saved.memory import Memory
from pairnorm_exp.tabular.saved.memory_files import memory_files
from pairnorm_exp.tabular.saved.model_files import model_files, read_model

JOB = [*SMALL, "depth=1", "hydra.run.dir=run"]
SWEEP = [*JOB, "seed=0,1"]
SEARCH = [*JOB, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "train.lr=interval(0.01,0.1)"]
FIXTURES = ROOT / "tests/fixtures"
LEFTOVER = f".{'0' * 32}.tmp"


def put(name, text="mine\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def content_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture
def refused(run):
    """Returns a function that checks that a run is refused, and has neither trained nor changed its folder."""

    def check(name, *overrides):
        before = content_of("run"), entries()
        with pytest.raises(PairNormError, match=name):
            run(*overrides, "train.weight_decay=0.123")
        assert (content_of("run"), entries()) == before

    return check


@pytest.fixture
def command(monkeypatch):
    def call(module, *arguments):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
        return module._command()

    return call


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("results.csv", JOB),
        ("choices.csv", JOB),
        ("run.json", JOB),
        ("pairnorm.log", JOB),
        (".hydra/config.yaml", JOB),
        ("conf/config.yaml", [*JOB, "hydra.output_subdir=conf"]),
        ("trials", JOB),
        ("figures", [*JOB, "report.figures=true"]),
        ("figures/pairnorm-idea.png", [*JOB, "report.figures=true"]),
        ("predictions.parquet", [*JOB, "predict=true"]),
        ("model", [*JOB, "save=true"]),
        ("model/weights.h5", [*JOB, "save=true"]),
        ("rerun/python/plug_ins.py", [*JOB, "model=gcn", "norm=plug_ins.ByDegree"]),
        ("1/.hydra/overrides.yaml", SWEEP),
        ("job_1/pairnorm.log", [*SWEEP, "hydra.sweep.subdir=job_${seed}"]),
        ("1", SWEEP),
        ("multirun.yaml", SWEEP),
        ("optimization_results.yaml", SEARCH),
    ],
)
def test_a_users_file_under_a_name_that_the_run_writes_stops_it(refused, name, overrides):
    put(f"run/{name}")
    refused(f"changed since: {name.split('/')[0]}", *overrides)


def test_files_that_the_run_does_not_write_stay_however_much_they_look_like_ours(run):
    names = ["history.csv", "leaderboard.csv", "predictions.csv", "model/model.json", "figures/pairnorm-a.png"]
    names += ["0/pairnorm.log", "rerun/notes.txt"]
    for name in names:
        put(f"run/{name}", "dataset,split,mine\n")
    for _ in range(2):
        assert "earlier run" not in run(*JOB, quiet=True).attrs["log"]
    assert {Path("run", name).read_text() for name in names} == {"dataset,split,mine\n"}


@pytest.mark.parametrize("has_record", [True, False])
def test_a_file_that_appeared_after_an_earlier_run_is_not_taken_for_its_output(run, refused, has_record):
    run(*JOB)
    if not has_record:
        Path("run", RECORD).unlink()
    put("run/predictions.csv", "id,predicted\n1,a\n")
    refused("predictions.csv", *JOB, "predict=true")
    run(*JOB, "save=true")
    assert Path("run/predictions.csv").read_text() == "id,predicted\n1,a\n"
    put("run/model/1.safetensors")
    refused("model/1.safetensors", *JOB, "save=true")


def test_an_output_that_the_user_has_edited_is_theirs(run, refused):
    run(*JOB)
    put("run/table.tex", Path("run/table.tex").read_text() + "% polished")
    refused("table.tex", *JOB)


@pytest.mark.parametrize(
    ("link", "target"), [("pairnorm.log", "notes"), ("results.csv", "absent"), (".hydra", "elsewhere")]
)
def test_nothing_is_written_through_a_link_or_in_its_place(refused, link, target):
    put("run/notes")
    Path("run/elsewhere").mkdir()
    Path("run", link).symlink_to(target)
    refused(link, *JOB)


def test_a_record_from_someone_else_removes_nothing_outside_the_folder(run):
    put("precious/file")
    put(f"run/{RECORD}", json.dumps({"claims": ["../precious/*", "link/*", str(Path("precious/*").absolute())]}))
    Path("run/link").symlink_to("../precious")
    run(*JOB)
    assert Path("precious/file").exists()


@pytest.mark.slow
def test_an_input_is_never_replaced_even_if_a_run_wrote_it(run, refused):
    tables = ["dataset=files", f"dataset.edges={ROOT}/examples/cold_start/edges.csv", "depth=1", "hydra.run.dir=run"]
    put("run/predictions.csv", (ROOT / "examples/cold_start/nodes.csv").read_text())
    refused("predictions.csv", *tables, "dataset.nodes=run/predictions.csv", "predict=true")
    Path("run/predictions.csv").rename("nodes.csv")
    run(*tables, "dataset.nodes=nodes.csv", "predict=true")
    Path("link.csv").symlink_to("run/predictions.csv")
    again = [*tables, "dataset.nodes=link.csv", "dataset.label_column=predicted", "dataset.split_column=null"]
    for saving in ("predict=true", "save=true"):
        refused("predictions.csv is an input", *again, saving)
    refused("config.yaml is an input", "--config-path", "run/.hydra", "hydra.run.dir=run")
    run(*again)


@pytest.mark.slow
@pytest.mark.parametrize("earlier", ["settled", "killed", "release 0.1"])
def test_all_that_an_earlier_run_wrote_is_replaced_or_removed(run, monkeypatch, earlier):
    everything = ["model=gcn", "norm=plug_ins.ByDegree", "explain=true", "diagnose=true", "report.figures=true"]
    with monkeypatch.context() as patch:
        if earlier == "killed":
            patch.setattr(Outputs, "settle", lambda *_: None)
        run(*SEARCH, *everything, "report.layout=leaderboard")
    if earlier == "release 0.1":
        Path("run", RECORD).unlink()
    run(*JOB, "save=true")
    run(*JOB, "save=true", "hydra.run.dir=fresh")

    def names(folder):
        return {path.relative_to(folder) for path in Path(folder).rglob("*") if path.suffix != ".jsonl"}

    assert names("run") == names("fresh")


@pytest.mark.parametrize("format", ["v1", "v2"])
def test_a_run_folder_of_an_earlier_release_is_reused(run, format):
    shutil.copytree(FIXTURES / format / "run", "run")
    run(*JOB)
    assert pd.read_csv("run/results.csv").dataset.tolist() == ["synthetic"]


def test_saving_a_model_replaces_an_earlier_model_and_nothing_else():
    model = read_model(FIXTURES / "model2/model")
    files = model_files(model, source={}), memory_files(Memory(), model)
    for _ in range(2):
        replace_model(Path("saved"), *files)
    put("saved/model/model.json", '{"format": "of another program"}')
    before = content_of("saved")
    with pytest.raises(PairNormError, match=r"model\.json"):
        replace_model(Path("saved"), *files)
    assert content_of("saved") == before


def test_a_report_replaces_an_earlier_report_and_nothing_else(command):
    arguments = [FIXTURES / "v2/run", "report.figures=false", "-o", "out"]
    assert [command(report_command, *arguments) for _ in range(2)] == [0, 0]
    put("out/summary.csv", "dataset,split,mine\n")
    before = content_of("out")
    with pytest.raises(PairNormError, match=r"summary\.csv"):
        command(report_command, *arguments, "report.title=New")
    assert content_of("out") == before


@pytest.mark.parametrize("out", ["scores.csv", "scores.parquet"])
def test_predictions_replace_earlier_predictions_and_nothing_else(command, out):
    model = FIXTURES / "model2"
    arguments = [model, "--nodes", model / "nodes.csv", "--edges", model / "edges.csv", "--out", out]
    Path(LEFTOVER).touch()
    assert [command(predict_command, *arguments) for _ in range(2)] == [0, 0]
    assert os.listdir() == [out]
    put(out)
    with pytest.raises(PairNormError, match="did not write"):
        command(predict_command, *arguments)
    assert Path(out).read_text() == "mine\n"


@pytest.mark.parametrize("overrides", [JOB, SWEEP, SEARCH], ids=["job", "sweep", "search"])
def test_a_folder_that_is_in_use_is_refused_also_to_another_thread(refused, overrides):
    with locked(Path("run")), ThreadPoolExecutor(1) as threads:
        threads.submit(refused, "Another run is still writing", *overrides).result()
        refused("Another run is still writing", *overrides)


def test_the_report_of_a_live_run_goes_beside_its_files(command):
    shutil.copytree(FIXTURES / "v2/run", "run")
    with locked(Path("run")):
        command(report_command, "run", "report.figures=false")
        with pytest.raises(InUse):
            command(report_command, "run", "-o", "run")
    assert Path("run/partial/table.md").exists() and not Path("run/table.md").exists()


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=joblib"]], ids=["job", "joblib"])
def test_a_second_run_is_refused_until_the_first_is_killed_and_then_tidies_up(run, launcher):
    hanging = [*JOB, *QUICK, "model._target_=troubled.Model", "depth=[1,3]", "+model.trouble=hang", *launcher]
    first = start(*hanging)
    try:
        wait_until(Path("hanging").exists, first)
        with pytest.raises(InUse):
            run(*JOB)
    finally:
        first.kill()
    finish(first)
    for folder in ("run", "run/figures", "run/rerun/python", entries()[0].parent):
        put(f"{folder}/{LEFTOVER}")
    Path("release").touch()
    assert set(run(*hanging).status) == {"ok"}
    assert {path.name for path in Path().rglob(".*")} == {".hydra"}


def test_a_forked_worker_does_not_keep_the_lock_of_its_killed_parent():
    script = """import os, pathlib, sys
from pairnorm_exp.study.store.locking import locked
with locked(pathlib.Path("run")):
    if os.fork():
        os._exit(0)
    print(flush=True)
    sys.stdin.read()
    os._exit(0)"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.wait()
        with locked(Path("run")):
            pass


def test_tidying_the_store_does_not_harm_a_run_that_is_writing_to_it(monkeypatch):
    store = FolderStore(Path("store"))
    interruptions = [store.tidy, store.tidy]
    monkeypatch.setattr(os, "fsync", lambda _: interruptions and interruptions.pop()())
    disk.write_whole(store.path("abc"), "whole")
    assert not interruptions
    assert [path.read_text() for path in store.path("abc").parent.iterdir()] == ["whole"]
