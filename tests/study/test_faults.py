"""Checks what kills, signals, full disks and launchers do to a sweep, on real processes."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import QUICK, ROOT, SMALL, entries, finish, start, wait_until

from pairnorm_exp import PairNormError
from pairnorm_exp.study.store.trials import FolderStore

JOBLIB = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
SUBMITIT = ["hydra/launcher=submitit_local"]
TROUBLED = [*SMALL, *QUICK, "model._target_=troubled.Model", "depth=[1,2,3,4]", "seed=0,1", "hydra.run.dir=run"]


def read_results(folder="run"):
    return pd.read_csv(f"{folder}/results.csv")


def started_trials():
    """Returns the depth and the process id of each trial that troubled.Model has started."""
    return [line.split() for line in Path("started.txt").read_text().splitlines()]


def still_running(processes):
    return [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


def test_kill_9_at_random_moments_changes_no_result_and_loses_no_entry(run):
    sweep = [
        *SMALL,
        *QUICK,
        "train.epochs=1000",
        "depth=[1,2,3,5,8,30]",
        "norm.scale=[1,10]",
        "seed=[0,1,2]",
        "model=sgc",
        "missing_rate=0,0.5,1",
    ]
    rng = random.Random(0)
    kept = {}
    for _ in range(2):
        process = start(*sweep)
        enough = len(entries()) + rng.randint(1, 20)
        wait_until(lambda enough=enough: len(entries()) >= enough, process)
        process.kill()
        assert finish(process)[0] == -signal.SIGKILL
        kept = {path: path.stat().st_mtime_ns for path in entries()} | kept
    assert len(kept) < 108
    run(*sweep, "hydra.run.dir=resumed")
    run(*sweep, "store=null", "hydra.run.dir=whole")
    assert Path("resumed/results.csv").read_bytes() == Path("whole/results.csv").read_bytes()
    assert all(path.stat().st_mtime_ns == moment for path, moment in kept.items())


@pytest.mark.slow
def test_workers_end_with_a_killed_parent_and_only_their_current_trial_is_redone(run):
    sweep = [*TROUBLED, "+model.trouble=hang"]
    process = start(*sweep, *JOBLIB, "hydra.launcher.n_jobs=3")  # one never gets a job
    wait_until(lambda: len(entries()) == 4 and len(started_trials()) == 6, process)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_until(lambda: not still_running(workers))
    Path("release").touch()
    assert (run(*sweep).status == "ok").all()
    assert len(started_trials()) == 8 + 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "number", "send"),
    [
        ([], signal.SIGINT, os.killpg),
        (JOBLIB, signal.SIGINT, os.killpg),
        (JOBLIB, signal.SIGTERM, os.kill),
        (SUBMITIT, signal.SIGTERM, os.kill),
    ],
    ids=["serial-ctrl-c", "joblib-ctrl-c", "joblib-term", "submitit-term"],
)
def test_a_signal_leaves_a_partial_table_and_no_worker(launcher, number, send):
    process = start(*TROUBLED, "+model.trouble=hang", *launcher)
    trials_until_hanging = 6 if launcher else 3
    wait_until(lambda: Path("hanging").exists() and len(started_trials()) == trials_until_hanging, process)
    workers = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, number)
    code, output = finish(process)
    assert code == 128 + number, output
    assert "To resume, run the same command" in output, output
    assert read_results().status.tolist()[:4] == ["ok", "ok", "unfinished", "unfinished"]
    wait_until(lambda: not still_running(workers))


@pytest.mark.slow
def test_ctrl_c_stops_a_batch_of_heads_that_would_run_for_hours():
    process = start(*SMALL, *QUICK, "train.epochs=10000000", "hydra.run.dir=run")
    wait_until(Path("run/pairnorm.log").exists, process)
    time.sleep(1.5)
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130
    assert set(read_results().status) == {"unfinished"}


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [JOBLIB, SUBMITIT], ids=["joblib", "submitit"])
def test_a_killed_worker_is_tried_once_more(launcher):
    code, output = finish(start(*TROUBLED, "+model.trouble=die_once", *launcher))
    assert code == 0, output
    assert "once more" in output, output
    assert set(read_results().status) == {"ok"}, output


@pytest.mark.slow
def test_a_worker_killed_twice_leaves_a_partial_table_and_the_likely_cause():
    code, output = finish(start(*TROUBLED, "+model.trouble=die", *JOBLIB))
    assert code == 1
    assert "lack of memory" in output
    assert set(read_results().status) == {"ok", "unfinished"}


@pytest.mark.slow
def test_failing_trials_are_reported_marked_and_never_selected():
    code, output = finish(start(*TROUBLED, "seed=0", "+model.trouble=overflow,raise,allocate"))
    assert code == 1
    assert output.count("Trial failed") == 3
    assert "†" in output
    assert "\r" not in output
    assert read_results().status.tolist() == ["ok", "ok", "failed", "ok"] * 3
    table = pd.read_csv("run/summary.csv")
    assert (table.depth != 3).all()
    assert (table.gaps == 1).all()
    logs = [Path(f"run/{job}/pairnorm.log") for job in range(3)]
    for log, cause in zip(logs, ["not finite", "the user's own bug", "allocate memory"], strict=True):
        assert cause in log.read_text()
        assert cause in output


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_harms_nothing(run):
    sweep = [*SMALL, *QUICK, "model=label_propagation", "hydra.run.dir=run"]
    run(*sweep, "depth=[1,2]")
    before = {path: path.read_bytes() for path in entries()}
    # No file may pass 18 kB, so the journal fills up after a few trials.
    process = start(
        *sweep,
        f"depth={list(range(1, 31))}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (18000, 18000)),
    )
    code, output = finish(process)
    assert code != 0, output
    assert "Cannot write" in output, output
    assert "Nothing stored is harmed" in output, output
    assert len(entries()) > 2
    assert all(FolderStore(Path("outputs/store")).get(path.stem) for path in entries())
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.slow
def test_two_sweeps_at_once_on_one_store_and_two_launchers_equal_a_serial_run(run):
    sweep = [*SMALL, *QUICK, "model=sgc,gcn", "depth=[1,2,3]", "seed=[0,1]"]
    serial = Path(run(*sweep, "store=null").attrs["folder"])
    processes = {
        name: start(*sweep, *launcher, f"hydra.sweep.dir={name}") for name, launcher in (("a", JOBLIB), ("b", SUBMITIT))
    }
    for name, process in processes.items():
        code, output = finish(process)
        assert code == 0, output
        for file in ("results.csv", "summary.csv"):
            pd.testing.assert_frame_equal(pd.read_csv(f"{name}/{file}"), pd.read_csv(serial / file), atol=0.02)
    assert len(entries()) == 12


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_workers_that_are_still_starting_end_quietly_with_their_parent(number):
    process = start(*TROUBLED, *JOBLIB)

    def workers():
        children = psutil.Process(process.pid).children()
        return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]

    wait_until(lambda: len(workers()) == 2, process)
    starting = workers()
    time.sleep(0.1)
    send = os.kill if number == signal.SIGKILL else os.killpg
    send(process.pid, number)
    assert finish(process)[0] in (-signal.SIGKILL, 130)
    assert not still_running(starting)


@pytest.mark.slow
def test_ctrl_c_during_an_import_is_no_traceback():
    Path("slow_import.py").write_text(
        "import os, time\ntry:\n    os.kill(os.getpid(), 2), time.sleep(0.2)\n"
        "except KeyboardInterrupt:\n    os.abort()\nclass Norm: pass"
    )
    code, output = finish(start(*SMALL, "norm._target_=slow_import.Norm"))
    assert code == 130
    assert "Interrupted" in output


@pytest.mark.parametrize("trouble", ["signal_becomes_error", "signal_is_dropped"])
def test_a_signal_that_a_library_swallows_still_interrupts(run, trouble):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    with pytest.raises(KeyboardInterrupt):
        run(*TROUBLED, "seed=0", f"+model.trouble={trouble}")
    assert read_results().status.tolist() == ["ok", "ok", "unfinished", "unfinished"]


def test_a_timeout_leaves_trials_unfinished_and_not_failed(run):
    def time_out(*_):
        raise RuntimeError("Job not requeued because: timed-out too many times.")  # as submitit's handler does

    before = signal.signal(signal.SIGUSR2, time_out)
    with pytest.raises(PairNormError, match="timeout_min"):
        run(*TROUBLED, "seed=0", "+model.trouble=time_out")
    signal.signal(signal.SIGUSR2, before)
    assert read_results().status.tolist() == ["ok", "ok", "unfinished", "unfinished"]


@pytest.mark.slow
def test_workers_train_on_the_very_data_that_was_planned(run):
    noisy = ["dataset._target_=troubled.noisy_graph", "model=label_propagation", "depth=1,2"]
    assert run(*noisy, *JOBLIB).status.tolist() == ["ok", "ok"]


def test_a_random_transform_gives_the_same_data_every_time(run):
    transform = "+dataset.transform={_target_:torch_geometric.transforms.RandomNodeSplit,num_val:4,num_test:4}"
    for _ in range(2):
        run("dataset._target_=torch_geometric.datasets.KarateClub", transform, "depth=1")
    assert len(entries()) == 1


@pytest.mark.slow
def test_the_kernels_run_where_no_cache_can_be_written():
    script = "from pairnorm_exp.kernels import cache, sparse; print(cache._FOLDER, cache.jit()(lambda: True)())"
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": "/dev/null/cache"}
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ | nowhere, text=True) == "None True\n"


def test_compiling_holds_a_lock_against_other_processes():
    import numba

    from pairnorm_exp.kernels import cache

    script = f"import filelock; filelock.FileLock({str(cache._FOLDER / 'compile.lock')!r}).acquire(timeout=0)"
    errors = []

    def probe():
        pass

    @numba.extending.overload(probe)
    def try_the_lock_while_compiling():
        errors.append(subprocess.run([sys.executable, "-c", script], capture_output=True).stderr)
        return lambda: None

    numba.njit(lambda: probe())()
    assert b"Timeout" in errors[0]


def test_setup_replaces_a_venv_of_another_python_and_shows_why_its_trial_run_failed():
    def write_script(path, body):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(f"#!/bin/sh\n{body}\n")
        Path(path).chmod(0o755)

    shutil.copytree(ROOT / "scripts", "scripts")
    Path("pyproject.toml").touch()
    for name in ("pip", "python"):
        write_script(f".venv/bin/{name}", "exit 1")
        write_script(f"fresh/bin/{name}", "exit 0")
    write_script("fresh/bin/pairnorm", "echo the cause; exit 1")
    write_script("good", '[ "$1" = -c ] || { rm -r .venv; cp -r fresh .venv; }')
    for python, message in (("false", "not Python 3.11"), ("./good", "the cause")):
        ended = subprocess.run(["scripts/setup"], env=os.environ | {"PYTHON": python}, capture_output=True, text=True)
        assert ended.returncode != 0
        assert message in ended.stderr


def test_a_forked_process_can_compile():
    script = (
        "import os, numba, pairnorm_exp.kernels.cache; numba.njit(lambda: 1)()\n"
        "if not os.fork(): os._exit(numba.njit(lambda: 7)())\n"
        "print(os.waitstatus_to_exitcode(os.wait()[1]))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "7\n"
