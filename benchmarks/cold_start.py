"""Compares experiment=auto with LightGBM on real tables, and scores a saved model on nodes that it has never seen."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, roc_auc_score

from pairnorm_exp import load_run, run
from pairnorm_exp.tabular.reading.files import read_files

from .isolation import run_isolated
from .peer import lightgbm_peer
from .speed import spread

TASKS = ["twitch_ENGB", "tolokers", "minesweeper", "facebook"]


def _run_auto(nodes: Path, edges: Path, seed: int, threads: int, folder: Path) -> float:
    """Returns the seconds that the whole command takes, from the files to the report and the saved model."""
    began = time.perf_counter()
    options = {
        "experiment": "auto",
        "dataset": "files",
        "dataset.nodes": nodes,
        "dataset.edges": edges,
        "seed": seed,
        "predict": True,
        "store": None,
        "threads": threads,
        "hydra.run.dir": folder,
    }
    run(options, quiet=True)
    return time.perf_counter() - began


def _probabilities(predictions: pd.DataFrame) -> np.ndarray:
    return predictions.filter(regex="^p_").to_numpy()


class _Task:
    """Holds one task's tables, and measures the methods on them."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.threads = threads
        self.nodes_path = folder / "nodes.csv.gz"
        self.edges_path = folder / "edges.csv.gz"
        self.dataset = read_files(str(self.nodes_path), str(self.edges_path))
        self.labels = self.dataset.y.numpy()
        self.train, self.val, self.test = (nodes.numpy() for nodes in self.dataset.splits[0])
        # Yesterday's graph lacks half of the test nodes, and their edges.
        self.new = np.random.default_rng(0).permutation(self.test)[: len(self.test) // 2]
        self.score_name = "ROC-AUC" if self.labels.max() == 1 else "accuracy"

    def measure(self, seed: int, with_saved_model: bool) -> dict[str, float]:
        """Returns one seed's scores, seconds and peak memory."""
        began = time.perf_counter()
        peer = lightgbm_peer(
            x=self.dataset.x.numpy(),
            edge_index=self.dataset.edge_index.numpy(),
            y=self.labels,
            train=self.train,
            val=self.val,
            seed=seed,
            threads=self.threads,
        )
        row = {"peer_seconds": time.perf_counter() - began, "LightGBM": self._score(peer, self.test)}
        with tempfile.TemporaryDirectory() as scratch:
            today = Path(scratch, "today")
            row["seconds"], row["peak"] = run_isolated(
                _run_auto, self.nodes_path, self.edges_path, seed, self.threads, today
            )
            ours = _probabilities(pd.read_csv(today / "predictions.csv"))
            row["auto"] = self._score(ours, self.test)
            row["saved"] = row["retrained"] = np.nan
            if with_saved_model:
                row["saved"] = self._score(self._predict_from_yesterday(seed, Path(scratch)), self.new)
                row["retrained"] = self._score(ours, self.new)
        return row

    def _predict_from_yesterday(self, seed: int, folder: Path) -> np.ndarray:
        """Trains without the new nodes, and returns that saved model's probabilities on the whole graph."""
        nodes = pd.read_csv(self.nodes_path, dtype=str)
        edges = pd.read_csv(self.edges_path, dtype=str)
        new_ids = set(nodes.id[self.new])
        is_new = nodes.id.isin(new_ids)
        touches_new = edges.isin(new_ids).any(axis=1)
        nodes[~is_new].to_csv(folder / "n.csv", index=False)
        edges[~touches_new].to_csv(folder / "e.csv", index=False)
        run_isolated(_run_auto, folder / "n.csv", folder / "e.csv", seed, self.threads, folder / "yesterday")
        unlabelled = nodes.assign(label=nodes.label.mask(is_new))
        return _probabilities(load_run(folder / "yesterday").predict(unlabelled, self.edges_path))

    def _score(self, probabilities: np.ndarray, nodes: np.ndarray) -> float:
        """Returns these nodes' ROC-AUC for two classes, and else their accuracy."""
        if probabilities.shape[1] == 2:
            return roc_auc_score(self.labels[nodes], probabilities[nodes, 1])
        return accuracy_score(self.labels[nodes], probabilities[nodes].argmax(1))


def _table_row(name: str, seeds: pd.DataFrame) -> str:
    row = f"| {name} | {spread(seeds.LightGBM)} | {spread(seeds.auto)} "
    row += f"| {seeds.peer_seconds.max():.0f} / {seeds.seconds.max():.0f} | {seeds.peak.max():.1f} "
    with_saved_model = seeds.dropna()
    if with_saved_model.empty:
        return row + "| | |"
    return row + f"| {spread(with_saved_model.saved)} | {spread(with_saved_model.retrained)} |"


def main(args: Namespace) -> None:
    """Prints a row for each task, and writes each seed's scores to --out."""
    print("| task | LightGBM | auto | seconds, LightGBM / auto | peak GiB | new nodes: saved model | retrained |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    scores = []
    for name in args.datasets or TASKS:
        task = _Task(args.data_root / "tables" / name, args.threads)
        rows = []
        for seed in range(args.seeds):
            measured = task.measure(seed, with_saved_model=seed < args.saved_seeds)
            rows.append({"task": name, "score": task.score_name, "seed": seed, **measured})
        seeds = pd.DataFrame(rows)
        print(_table_row(name, seeds), flush=True)
        scores.append(seeds.drop(columns=["peer_seconds", "seconds", "peak"]))
        if args.out:
            pd.concat(scores).to_csv(args.out, index=False)
