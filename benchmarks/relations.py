"""Compares experiment=auto with LightGBM on real tables that have keys, kinds of edge, text, times or amounts."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from pairnorm_exp import run

from .isolation import run_isolated
from .relations_peer import relations_peer
from .speed import spread

TASKS: dict[str, dict[str, Any]] = {
    "reviews": {"link_by": ["user", "business"]},
    "counties": {"task": "regression"},
    "abstracts": {"text": ["abstract"]},
    "wordnet": {"text": ["gloss"], "directed": True, "type_column": "type"},
    "flights": {"task": "regression", "link_by": ["aircraft", "airport_day"], "time_column": "scheduled"},
    "baskets": {"bipartite": True},
}


def _run_auto(folder: Path, keys: dict[str, Any], seed: int, threads: int) -> tuple[pd.DataFrame, float]:
    """Returns the predictions, and the seconds from the files to the report and the saved model."""
    began = time.perf_counter()
    overrides = ["experiment=auto", "dataset=files", f"seed={seed}", "predict=true", "store=null", f"threads={threads}"]
    overrides += [f"dataset.{path.name.partition('.')[0]}='{path}'" for path in folder.glob("*.csv.gz")]
    overrides += [f"dataset.{key}={value}" for key, value in keys.items()]
    with tempfile.TemporaryDirectory() as scratch:
        run([*overrides, f"hydra.run.dir='{scratch}'"], quiet=True)
        return pd.read_parquet(Path(scratch, "predictions.parquet")), time.perf_counter() - began


def _run_peer(folder: Path, keys: dict[str, Any], seed: int, threads: int) -> tuple[np.ndarray, float]:
    began = time.perf_counter()
    edges = pd.read_csv(folder / "edges.csv.gz") if (folder / "edges.csv.gz").exists() else None
    predicted = relations_peer(pd.read_csv(folder / "nodes.csv.gz"), edges, keys, seed, threads)
    return predicted, time.perf_counter() - began


def _score(labels: pd.Series, predicted: np.ndarray, rows: np.ndarray) -> tuple[str, float]:
    """Returns the name and the value of these rows' score. The probabilities' classes are in sorted order."""
    if predicted.ndim == 1:
        return "R²", r2_score(labels[rows], predicted[rows])
    classes = pd.factorize(labels, sort=True)[0][rows]
    if predicted.shape[1] == 2:
        return "ROC-AUC", roc_auc_score(classes, predicted[rows, 1])
    return "accuracy", accuracy_score(classes, predicted[rows].argmax(1))


def _measure(folder: Path, seed: int, threads: int) -> dict[str, Any]:
    """Returns one seed's scores, seconds and peak memory."""
    keys = TASKS[folder.name]
    nodes = pd.read_csv(folder / "nodes.csv.gz")
    test = ((nodes.split == "test") & nodes.label.notna()).to_numpy()
    (peer, peer_seconds), _ = run_isolated(_run_peer, folder, keys, seed, threads)
    (table, seconds), peak = run_isolated(_run_auto, folder, keys, seed, threads)
    table = table[: len(nodes)]  # nodes that only the edges name come last
    coverage = np.nan
    if "low" in table:
        ours = table.predicted.to_numpy()
        coverage = nodes.label.between(table.low, table.high)[test].mean()
    else:
        classes = sorted(nodes.label.dropna().convert_dtypes().unique())
        ours = table[[f"p_{name}" for name in classes]].to_numpy()
    score_name, score = _score(nodes.label, ours, test)
    return {
        "task": folder.name,
        "score": score_name,
        "seed": seed,
        "LightGBM": _score(nodes.label, peer, test)[1],
        "auto": score,
        "coverage": coverage,
        "peer_seconds": peer_seconds,
        "seconds": seconds,
        "peak": peak,
    }


def main(args: Namespace) -> None:
    """Prints a row for each task, and writes each seed's scores to --out."""
    print("| task | LightGBM | auto | seconds, LightGBM / auto | peak GiB | the interval covers |")
    print("|---|--:|--:|--:|--:|--:|")
    scores = []
    for name in args.datasets or TASKS:
        folder = args.data_root / "tables" / name
        seeds = pd.DataFrame([_measure(folder, seed, args.threads) for seed in range(args.seeds)])
        coverage = spread(seeds.coverage) if seeds.coverage.notna().all() else ""
        print(
            f"| {name} | {spread(seeds.LightGBM)} | {spread(seeds.auto)} "
            f"| {seeds.peer_seconds.max():.0f} / {seeds.seconds.max():.0f} | {seeds.peak.max():.1f} | {coverage} |",
            flush=True,
        )
        scores.append(seeds.drop(columns=["peer_seconds", "seconds", "peak"]))
        if args.out:
            pd.concat(scores).to_csv(args.out, index=False)
