"""Makes the small graphs and short runs that the tests share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data import Graph
from pairnorm_exp.data.dataset import undirected
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.train import fast
from pairnorm_exp.train.build import build_model
from pairnorm_exp.train.group import fit_group
from pairnorm_exp.train.interface import Extras

ROOT = Path(__file__).parents[1]
SMALL = ["dataset.num_nodes=250", "dataset.num_features=130"]  # synthetic: 100 train nodes, 5 classes
QUICK = ["train.epochs=15", "report.figures=false"]


def planned(*overrides, graph=SMALL):
    """Returns the problem of the first job's first trial, and all that job's trials."""
    job = compose_jobs([*graph, *overrides])[0]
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
    """Returns the small synthetic graph as a torch_geometric `Data`, with its split as masks."""
    problem, _ = planned("dataset.feature_norm=none")
    masks = {
        f"{part}_mask": torch.zeros(250, dtype=torch.bool).index_fill(0, nodes, True)
        for part, nodes in problem.split._asdict().items()
    }
    return Data(problem.graph.x, problem.graph.edge_index, y=problem.labels.clone(), **masks)


def numbered_graph(nodes, edges, seed=0, normalization="row"):
    """Returns a random weighted graph, in which each node's one feature is its number."""
    rng = np.random.default_rng(seed)
    edge_index, weight = undirected(*rng.integers(nodes, size=(2, edges)), rng.uniform(0.5, 2, edges), nodes)
    numbers = torch.arange(nodes)
    return Graph(
        features=numbers[:, None].float(),
        edge_index=edge_index,
        edge_weight=weight,
        y=numbers % 2,
        train=numbers[::3],
        val=numbers[1::3],
        num_classes=2,
        normalization=normalization,
    )


def calibrated_logits_and_labels():
    """Returns random logits of 4000 nodes and 3 classes, and labels that are drawn with just those probabilities."""
    logits = 2 * torch.randn(4000, 3)
    return logits, torch.multinomial(logits.softmax(1), 1).flatten()


def start(*arguments, **options):
    """Starts `pairnorm` in a process group of its own, as a shell does, and returns the process."""
    python_path = f"{ROOT / 'tests'}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")
    environment = os.environ | {"PYTHONPATH": python_path} | options.pop("env", {})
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
    """Waits for a started command, and returns its exit code and its output, which must have no traceback."""
    output, _ = process.communicate(timeout=300)
    assert "Traceback" not in output, output
    return process.returncode, output


def wait_until(condition, process=None):
    """Waits for the condition to hold. It fails after four minutes, or as soon as the process has ended."""
    deadline = time.monotonic() + 240
    while not condition():
        if process is None:
            assert time.monotonic() < deadline
        else:
            assert time.monotonic() < deadline, finish(process)
            assert process.poll() is None, finish(process)
        time.sleep(0.02)


def entries(store="outputs/store"):
    """Returns the paths of the trials in a store."""
    return sorted(Path(store).glob("v1/*/*.json"))
