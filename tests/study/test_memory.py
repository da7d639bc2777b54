"""The memory that a job may use when memory_gb does not say."""

import resource
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import SMALL

from pairnorm_exp import PairNormError
from pairnorm_exp.plan.costs import GIB
from pairnorm_exp.study import memory

DEEP = [*SMALL, "model=gcn", "depth=10000", "dry_run=true"]  # it needs between 2 and 3 GiB


@pytest.fixture
def machine(monkeypatch):
    """Simulates a Linux machine with 4 GiB, whose control groups are files in the current folder."""
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(total=4 * GIB))
    monkeypatch.setattr(memory, "_OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(memory, "_CGROUP_ROOT", Path("cgroup"))
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@pytest.mark.parametrize(
    ("own", "limits", "expected"),
    [
        ("0::/jobs/7", {"jobs/7/memory.max": "max"}, 4 * GIB),
        ("0::/jobs/7", {"jobs/7/memory.max": 3 * GIB, "jobs/memory.max": 2 * GIB}, 2 * GIB),
        ("0::/seen/from/the/host", {"memory.max": GIB}, GIB),
        ("5:cpu:/a\n4:memory:/b", {"memory/b/memory.limit_in_bytes": GIB, "memory/a/memory.limit_in_bytes": 1}, GIB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 4 * GIB),
    ],
)
def test_a_process_may_use_the_least_of_the_machine_and_its_control_groups(machine, own, limits, expected):
    Path("own").write_text(f"{own}\n")
    for name, limit in limits.items():
        Path("cgroup", name).parent.mkdir(parents=True, exist_ok=True)
        Path("cgroup", name).write_text(f"{limit}\n")
    assert memory.usable_memory() == expected


def test_ulimit_counts_too_and_an_explicit_memory_gb_overrules_it(machine, run, monkeypatch):
    run(*DEEP)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (2 * GIB, resource.RLIM_INFINITY))
    with pytest.raises(PairNormError, match=r"needs about 2\.\d GiB, and this process may use 2\.0 GiB"):
        run(*DEEP)
    run(*DEEP, "memory_gb=3")


@pytest.mark.slow
def test_local_workers_divide_the_memory_among_those_that_run_at_once(machine, run):
    joblib = [*DEEP, "hydra/launcher=joblib", "hydra.launcher.n_jobs=4"]
    run(*joblib, "seed=0")
    run(*joblib, "seed=0,1", "hydra.sweeper.max_batch_size=1")
    with pytest.raises(PairNormError, match=r"each of 2 workers may use 2\.0 GiB\. Run fewer workers"):
        run(*joblib, "seed=0,1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "key"),
    [
        ("mem_gb=2", "mem_gb"),
        ("mem_per_cpu=512M cpus_per_task=4", "mem_per_cpu"),
        ("mem_per_cpu=2048", "mem_per_cpu"),
        ("mem_per_gpu=1gb gpus_per_node=2", "mem_per_gpu"),
    ],
)
def test_on_a_cluster_a_job_may_use_what_the_launcher_asks_for(machine, run, request_, key):
    overrides = [f"hydra.launcher.{setting}" for setting in request_.split()]
    with pytest.raises(PairNormError, match=rf"a job on the cluster gets 2\.0 GiB\. Raise hydra\.launcher\.{key}"):
        run(*DEEP, "hydra/launcher=submitit_slurm", *overrides)


@pytest.mark.slow
def test_the_submitting_machine_does_not_limit_a_job_on_a_cluster(machine, run, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (GIB, resource.RLIM_INFINITY))
    assert "1 to compute" in run(*DEEP, "hydra/launcher=slurm", quiet=True).attrs["log"]
    assert "1 to compute" in run(*DEEP, "hydra/launcher=submitit_slurm", quiet=True).attrs["log"]
