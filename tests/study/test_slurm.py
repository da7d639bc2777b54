"""Checks sweeps on SLURM. scripts/test-slurm runs these tests, on the cluster that it starts."""

import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, SMALL, entries, finish, start, wait_until

pytestmark = pytest.mark.slurm
SLURM = ["hydra/launcher=slurm", "hydra.launcher.cpus_per_task=1", "hydra.run.dir=run"]
HANGING = [*SMALL, *QUICK, "model._target_=troubled.Model", "+model.trouble=hang", "depth=[1,2,3,4]", *SLURM]


def queued_job_ids():
    listing = subprocess.run(["squeue", "--noheader", "--format=%i"], capture_output=True, text=True, check=True)
    return listing.stdout.split()


def test_a_cluster_gives_the_serial_table(run):
    sweep = [*SMALL, *QUICK, "model=sgc,gcn", "depth=[1,2]"]
    code, output = finish(start(*sweep, *SLURM))
    assert code == 0, output
    serial = Path(run(*sweep, "store=null").attrs["folder"])
    assert Path("run/results.csv").read_text() == (serial / "results.csv").read_text()


def test_a_pre_empted_job_resumes():
    process = start(*HANGING)
    wait_until(Path("hanging").exists, process)
    subprocess.run(["scontrol", "requeue", *queued_job_ids()], check=True)  # what PreemptMode=REQUEUE does
    wait_until(lambda: len(Path("started.txt").read_text().splitlines()) == 4, process)
    Path("release").touch()
    code, output = finish(process)
    assert code == 0, output
    assert set(pd.read_csv("run/results.csv").status) == {"ok"}, output
    assert Path("started.txt").read_text().split()[::2] == ["1", "2", "3", "3", "4"]


def test_sigterm_cancels_the_clusters_jobs():
    process = start(*HANGING, "seed=0,1,2", "hydra.launcher.array_parallelism=2")
    wait_until(lambda: len(entries()) == 4, process)
    process.send_signal(signal.SIGTERM)
    code, output = finish(process)
    assert code == 143
    assert "To resume" in output
    wait_until(lambda: not queued_job_ids())
    assert len(entries()) == 4


def test_a_sweep_cancels_only_its_own_jobs_in_a_shared_submitit_folder():
    shared = [*HANGING, "hydra.launcher.submitit_folder=shared/%j"]
    first = start(*shared)
    wait_until(lambda: len(entries()) == 2, first)
    before = set(queued_job_ids())
    second = start(*shared, "seed=1", "hydra.run.dir=other")
    wait_until(lambda: len(entries()) == 4, second)
    theirs = set(queued_job_ids()) - before
    first.send_signal(signal.SIGTERM)
    assert finish(first)[0] == 143
    wait_until(lambda: set(queued_job_ids()) == theirs)
    Path("release").touch()
    code, output = finish(second)
    assert code == 0
    assert "once more" not in output


def test_a_bad_partition_is_named():
    code, output = finish(start(*SMALL, *SLURM, "hydra.launcher.partition=nowhere"))
    _, _, cause = output.lower().partition("could not start")
    assert code == 1
    assert "partition" in cause
    assert "memory" not in cause


def test_a_timeout_of_plain_submitit_fails_no_trial():
    short = ["hydra.launcher.timeout_min=1", "hydra.launcher.signal_delay_s=40", "hydra.launcher.mem_gb=2"]
    code, output = finish(start(*HANGING, "hydra/launcher=submitit_slurm", *short))
    assert code == 1, output
    assert "timeout_min" in output, output
    assert pd.read_csv("run/results.csv").status.tolist() == ["ok", "ok", "unfinished", "unfinished"]


def test_predictions_are_trained_on_the_cluster():
    process = start(*SMALL, *QUICK, "model._target_=troubled.Model", "depth=1", "predict=true", *SLURM)
    assert finish(process)[0] == 0
    assert Path("run/predictions.csv").exists()
    [trainer] = Path("trained.txt").read_text().split()  # the command itself only scores with the model
    assert trainer != str(process.pid)
