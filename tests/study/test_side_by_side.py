"""Checks that trials which run side by side in threads keep their numbers, and stay within the cores and memory."""

import random
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, SMALL, planned

from pairnorm_exp.kernels import cores
from pairnorm_exp.kernels.allowance import allowing
from pairnorm_exp.study import training
from pairnorm_exp.study.side_by_side import side_by_side
from pairnorm_exp.tabular.methods.trees import Trees

METHODS = sorted(path.stem for path in (ROOT / "conf" / "method").glob("*.yaml"))
THREADS_THAT_DREW = set()


class RandomNorm(torch.nn.Module):
    """A plug-in that draws from every global generator, and notes the thread that it runs in."""

    def forward(self, x):
        THREADS_THAT_DREW.add(threading.current_thread())
        return x + 0.01 * torch.randn_like(x) * random.random() * np.random.rand()


@dataclass
class Task:
    """What the pool needs to know of a piece of work."""

    run: Callable
    memory: float


def run_side_by_side(tasks, count, room):
    with cores.using(count) as pool:
        yield from side_by_side(tasks, pool, count, room)


def without_timings(table):
    return table.drop(columns=["seconds", "threads"], errors="ignore")


@pytest.fixture
def pooled(monkeypatch):
    """Returns a list that gains the tasks of each call of the pool."""
    calls = []

    def note_and_run(tasks, *rest):
        calls.append(tasks)
        return side_by_side(tasks, *rest)

    monkeypatch.setattr(training, "side_by_side", note_and_run)
    return calls


@pytest.mark.slow
def test_every_method_gives_the_same_numbers_beside_others(run, pooled):
    sweep = [*SMALL, "method=glob(*,exclude=deepwalk)", "depth=2", "missing_rate=0.5", "train.epochs=4"]
    alone = run(*sweep, "store=null", "threads=1")
    assert not pooled
    state = torch.get_rng_state()
    beside = run(*sweep, "store=null", "threads=3")
    assert len(pooled) == 1
    assert len(pooled[0]) == len(beside) - 1  # on this graph, the methods tuned and tuned_gcn are one trial
    assert set(beside.status) == {"ok"}
    assert set(beside.method) == set(METHODS) - {"deepwalk"}
    pd.testing.assert_frame_equal(without_timings(alone), without_timings(beside), check_exact=True)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == 1


@pytest.mark.slow
def test_deepwalk_gives_the_same_numbers_beside_others(run):
    sweep = [*SMALL, "method=deepwalk", "model.walks=1", "depth=2", "seed=[0,1]", "store=null"]
    alone = run(*sweep, "threads=1")
    beside = run(*sweep, "threads=2")
    pd.testing.assert_frame_equal(without_timings(alone), without_timings(beside), check_exact=True)


@pytest.mark.slow
def test_jobs_that_trained_ahead_have_their_own_logs_and_failures(run, pooled):
    table = run(*SMALL, "model=gcn", "depth=2", "train.weight_decay=0.01,1e30,0.02", "threads=2", "hydra.run.dir=out")
    logs = [Path(f"out/{job}/pairnorm.log").read_text() for job in range(3)]
    assert len(pooled) == 1
    assert table.status.tolist() == ["ok", "failed", "ok"]
    assert [(log.count("ok: "), log.count("failed: ")) for log in logs] == [(1, 0), (0, 1), (1, 0)]


@pytest.mark.slow
def test_a_plug_in_stays_in_the_calling_thread(run, pooled):
    sweep = [*SMALL, "model=gcn", "norm=custom", f"norm._target_={__name__}.RandomNorm", "depth=[2,3]", "store=null"]
    first = run(*sweep, "threads=2")
    second = run(*sweep, "threads=2")
    pd.testing.assert_frame_equal(without_timings(first), without_timings(second))
    assert not pooled
    assert {threading.current_thread()} == THREADS_THAT_DREW


@given(st.lists(st.integers(1, 12), max_size=12), st.integers(1, 4))
def test_running_tasks_stay_within_the_cores_and_the_memory(sizes, count):
    running = {}
    lock = threading.Lock()

    def task(number):
        def work(memory):
            with lock:
                running[number] = memory
                seen = list(running.values())
            time.sleep(0.002)
            with lock:
                del running[number]
            yield number, seen

        return Task(work, memory=sizes[number])

    found = dict(run_side_by_side([task(number) for number in range(len(sizes))], count, room=10))
    assert sorted(found) == list(range(len(sizes)))
    for seen in found.values():
        assert len(seen) <= count
        assert sum(seen) <= 10 or len(seen) == 1


def test_tasks_do_run_at_once_and_a_lone_one_gets_every_core():
    meeting = threading.Barrier(3, timeout=60)
    waiting = Task(lambda _: [meeting.wait()], memory=1)
    assert sorted(run_side_by_side([waiting] * 3, count=3, room=10)) == [0, 1, 2]
    asking = Task(lambda _: [cores.available()], memory=6)
    assert list(run_side_by_side([asking], count=4, room=100)) == [4]
    assert list(run_side_by_side([asking] * 9, count=4, room=10)) == [4] * 9  # memory admits one at a time


def test_closing_the_pool_stops_its_tasks():
    def endless(_):
        yield 1
        while True:
            cores.check()
            time.sleep(0.01)

    before = threading.active_count()
    items = run_side_by_side([Task(endless, memory=1)] * 5, count=2, room=10)
    assert next(items) == 1
    items.close()
    assert threading.active_count() == before


@pytest.mark.slow
def test_trees_with_different_shares_of_the_cores_give_lightgbm_one_number_of_threads(monkeypatch):
    """LightGBM crashes if the number changes during a call."""
    problem, [trial] = planned("method=trees", "depth=2", "train.epochs=2")
    both = threading.Barrier(2, timeout=60)
    seen = []
    train = lightgbm.train

    def train_together(options, *rest, **more):
        seen.append(options["num_threads"])
        both.wait()
        return train(options, *rest, **more)

    def fit(share):
        with allowing(cores=share, generator=torch.Generator().manual_seed(0)):
            return Trees(130, 5, 2).fit(problem.graph, trial.method.train, "val_acc").logits

    monkeypatch.setattr(lightgbm, "train", train_together)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(fit, (1, 3))
    assert len(set(seen)) == 1
    assert torch.equal(first, second)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sweep",
    [
        "method=trees,label_gnn,gcnii,dgi,gmnn seed=[0,1,2] depth=2 threads=8",
        "model=gcn,gat,sgc depth=[2,5] seed=[0,1] measure=true threads=3",
    ],
)
def test_threads_together_stay_under_memory_gb(real_data, sweep):
    cora = ["dataset=cora", f"data_root='{real_data}'", "missing_rate=0.5", "train.epochs=8", "memory_gb=1.15"]
    # A child's peak starts from its parent's, so a small process stands between pytest and the command.
    print_the_peak = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-m", "pairnorm_exp", *cora, *sweep.split()]
    output = subprocess.check_output([sys.executable, "-c", print_the_peak, *command], text=True)
    assert int(output.split()[-1]) < 1.15 * 2**20, output
