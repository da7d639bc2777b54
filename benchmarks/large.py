"""Measures reading a large graph from Parquet, and training in batches beside training on the whole graph."""

import tempfile
from argparse import Namespace
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.utils import remove_self_loops, to_undirected

from pairnorm_exp import run

from .isolation import run_isolated, run_quietly
from .speed import spread, timed
from .weak_graph import COLUMNS, EDGES_PER_NODE, WeakGraph

NODES_TO_READ = 2_000_000
NODES_TO_TRAIN = 100_000
BATCH_NODES = 10_000
MODELS = ["model=gcn depth=2", "model=gcn depth=3", "model=sage norm=pairnorm depth=2"]
_SETTINGS = ["train.epochs=60", "train.lr=0.01", "model.dropout=0.2", "dataset.feature_norm=none"]


def _write_tables(folder: Path) -> None:
    nodes, edges = WeakGraph.of_size(NODES_TO_READ).as_tables()
    nodes.to_parquet(folder / "nodes.parquet")
    edges.to_parquet(folder / "edges.parquet")


def _dry_run(folder: Path) -> None:
    tables = {"dataset.nodes": folder / "nodes.parquet", "dataset.edges": folder / "edges.parquet"}
    run({"dataset": "files", **tables, "model": "label_propagation", "dry_run": True, "store": None}, quiet=True)


def _read_plainly(folder: Path) -> None:
    """Reads the tables as a script would, which trusts them and checks nothing."""
    nodes = pd.read_parquet(folder / "nodes.parquet")
    edges = pd.read_parquet(folder / "edges.parquet")
    x = torch.tensor(nodes.filter(like="x").to_numpy())
    ids = pd.Index(nodes.id)
    ends = torch.stack([torch.from_numpy(ids.get_indexer(edges[end])) for end in ("source", "target")])
    to_undirected(remove_self_loops(ends)[0], num_nodes=len(x))


def _train(overrides: list[str]) -> tuple[float, float]:
    """Returns the test accuracy and the seconds of one whole run."""
    data = WeakGraph.of_size(NODES_TO_TRAIN).as_data()
    seconds, trials = timed(run_quietly, overrides, data)
    return trials.test_acc.item(), seconds


def _print_reading() -> None:
    print(f"{NODES_TO_READ:,} nodes with {COLUMNS} columns, and {EDGES_PER_NODE * NODES_TO_READ:,} edges.\n")
    print("| reading | seconds | peak GiB |\n|---|--:|--:|")
    readers = {"`dry_run=true`": _dry_run, "pandas and `to_undirected`": _read_plainly}
    with tempfile.TemporaryDirectory() as folder:
        run_isolated(_write_tables, Path(folder))
        for name, reader in readers.items():
            (seconds, _), peak = run_isolated(timed, reader, Path(folder))
            print(f"| {name} | {seconds:.0f} | {peak:.1f} |", flush=True)


def _print_training(args: Namespace) -> None:
    print(
        f"\n{NODES_TO_TRAIN:,} nodes, {' '.join(_SETTINGS)}. Each pair is whole graph / batches of {BATCH_NODES:,}.\n"
    )
    print("| model | test accuracy | batches minus whole | seconds | peak GiB |\n|---|--:|--:|--:|--:|")
    for model in args.models or MODELS:
        rows = []
        for seed in range(args.seeds):
            for batch_nodes in ("null", BATCH_NODES):
                overrides = [*_SETTINGS, *model.split(), f"seed={seed}", f"train.batch_nodes={batch_nodes}"]
                overrides += [f"threads={args.threads}", f"device={args.device}"]
                (accuracy, seconds), peak = run_isolated(_train, overrides)
                rows.append({"batch_nodes": batch_nodes, "accuracy": accuracy, "seconds": seconds, "peak": peak})
        whole, batches = (runs for _, runs in pd.DataFrame(rows).groupby("batch_nodes", sort=False))
        row = f"| `{model}` | {spread(whole.accuracy)} / {spread(batches.accuracy)} "
        row += f"| {batches.accuracy.mean() - whole.accuracy.mean():+.4f} "
        row += f"| {whole.seconds.median():.0f} / {batches.seconds.median():.0f} "
        print(row + f"| {whole.peak.max():.2f} / {batches.peak.max():.2f} |", flush=True)


def main(args: Namespace) -> None:
    """Prints a table for the reading, and one for the training."""
    _print_reading()
    _print_training(args)
