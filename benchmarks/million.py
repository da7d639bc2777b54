"""Runs experiment=auto on a million nodes, beside a graph of a tenth of that size and beside the LightGBM peer."""

import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from pairnorm_exp import load_run, run
from pairnorm_exp.data.undirected import undirected_edges

from .isolation import run_isolated
from .peer import lightgbm_peer
from .speed import timed
from .weak_graph import COLUMNS, EDGES_PER_NODE, WeakGraph

NODES = 1_000_000
MEMORY_GB = 6


def _write_tables(folder: Path, nodes: int) -> None:
    node_table, edge_table = WeakGraph.of_size(nodes).as_tables()
    node_table.to_parquet(folder / "nodes.parquet")
    edge_table.to_parquet(folder / "edges.parquet")


def _auto(folder: Path, seed: int, threads: int) -> float:
    """Trains and predicts, prints every member's scores, and returns the test accuracy of what validation chose."""
    settings = {
        "experiment": "auto",
        "dataset": "files",
        "dataset.nodes": folder / "nodes.parquet",
        "dataset.edges": folder / "edges.parquet",
        "for_large_graphs.from_nodes": 1,  # the smaller graph gets the same settings
        "predict": True,
        "memory_gb": MEMORY_GB,
        "seed": seed,
        "threads": threads,
        "device": "cpu",
        "store": None,
        "hydra.run.dir": folder / "run",
    }
    trials = run(settings, quiet=True)
    assert (trials.status == "ok").all()
    best = trials.sort_values("val_acc", ascending=False, kind="stable").drop_duplicates("method")
    members = [f"{row.method} {row.val_acc:.3f} / {row.test_acc:.3f}" for row in best.itertuples()]
    print(f"| validation / test: {', '.join(members)} | | | |", flush=True)
    return float(best.test_acc.iloc[0])


def _predict(folder: Path) -> None:
    """Does the work of `pairnorm-predict`."""
    table = load_run(folder / "run").predict(nodes=folder / "nodes.parquet", edges=folder / "edges.parquet")
    table.to_parquet(folder / "scores.parquet")


def _peer(seed: int, threads: int) -> float:
    graph = WeakGraph.of_size(NODES)
    edge_index, _ = undirected_edges(graph.ends[0], graph.ends[1], weight=None, nodes=NODES)
    train, val, test = (np.flatnonzero(graph.split == part) for part in ("train", "val", "test"))
    probabilities = lightgbm_peer(graph.x, edge_index, y=graph.y, train=train, val=val, seed=seed, threads=threads)
    return float((probabilities[test].argmax(1) == graph.y[test]).mean())


def _print_row(work: str, measured: tuple[tuple[float, float | None], float]) -> None:
    (seconds, accuracy), peak = measured
    print(f"| {work} | {'' if accuracy is None else f'{accuracy:.4f}'} | {seconds:.0f} | {peak:.1f} |", flush=True)


def main(args: Namespace) -> None:
    """Prints a row for each run. One seed takes most of an hour."""
    print(f"{COLUMNS} columns and {EDGES_PER_NODE} edges for each node, with memory_gb={MEMORY_GB}.\n")
    print("| work | test accuracy | seconds | peak GiB |\n|---|--:|--:|--:|", flush=True)
    for seed in range(args.seeds):
        for nodes in (NODES // 10, NODES):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                run_isolated(_write_tables, folder, nodes)
                _print_row(
                    f"auto, {nodes:,} nodes, seed {seed}", run_isolated(timed, _auto, folder, seed, args.threads)
                )
                _print_row(f"its saved model, {nodes:,} nodes", run_isolated(timed, _predict, folder))
        _print_row(f"the LightGBM peer, {NODES:,} nodes, seed {seed}", run_isolated(timed, _peer, seed, args.threads))
