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
from pairnorm_exp.plan.trial import plan
from pairnorm_exp.runner.datasets import Datasets

ROOT = Path(__file__).parents[1]
SMALL = ["dataset.num_nodes=250", "dataset.num_features=130"]  # synthetic: 100 train nodes, 5 classes
QUICK = ["train.epochs=15", "report.figures=false"]


def planned(*overrides):
    """The problem of the first trial, and all the trials."""
    config = compose_jobs([*SMALL, *overrides])[0].config
    dataset = Datasets().get(config)
    trials = plan(config, dataset.fingerprint, 1)
    return prepare(dataset, trials[0].inputs), trials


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
