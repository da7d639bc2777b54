"""Small graphs and short runs that the tests share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import torch
from torch_geometric.data import Data

from pairnorm_exp.app.api import compose_jobs
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.runner.datasets import Datasets
from pairnorm_exp.train import fast
from pairnorm_exp.train.build import build_model
from pairnorm_exp.train.group import fit_group
from pairnorm_exp.train.interface import Extras

ROOT = Path(__file__).parents[1]
SMALL = ["dataset.num_nodes=250", "dataset.num_features=130"]  # synthetic: 100 train nodes, 5 classes
QUICK = ["train.epochs=15", "report.figures=false"]


def planned(*overrides):
    """Returns the problem of the first job's first trial, and all that job's trials."""
    job = compose_jobs([*SMALL, *overrides])[0]
    dataset = Datasets().get(job.config)
    trials = job.trials(dataset.fingerprint, folds=1)
    return prepare(dataset, trials[0].inputs), trials


def fast_path(graph, trials):
    """Returns the fast path that takes these trials, or None."""
    model = build_model(trials[-1], graph.num_features, graph.num_classes)
    return fast.take(trials, model, graph.device)


def fitted_on(path, graph, trials, memory=2**30, **extras):
    """Returns each trial's fitted model or exception, by trial. With `path=None`, they take the plain path."""
    return dict(fit_group(graph, trials, path, Extras(**extras), memory))


def small_data():
    problem, _ = planned("dataset.feature_norm=none")
    masks = {
        f"{part}_mask": torch.zeros(250, dtype=torch.bool).index_fill(0, nodes, True)
        for part, nodes in problem.split._asdict().items()
    }
    return Data(problem.graph.x, problem.graph.edge_index, y=problem.labels.clone(), **masks)


def start(*arguments, **options):
    """The command in a process group of its own, as a shell starts it."""
    environment = (
        os.environ
        | {"PYTHONPATH": f"{ROOT / 'tests'}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")}
        | options.pop("env", {})
    )
    return subprocess.Popen(
        [str(Path(sys.executable).with_name("pairnorm")), *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment,
        start_new_session=True,
        **options,
    )


def finish(process):
    output, _ = process.communicate(timeout=300)
    assert "Traceback" not in output, output
    return process.returncode, output


def wait_until(condition, process=None):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline and (process is None or process.poll() is None), process and finish(process)
        time.sleep(0.02)


def entries(store="outputs/store"):
    return sorted(Path(store).glob("v1/*/*.json"))
