"""experiment=auto beside LightGBM on real tables, and a saved model on nodes that it has never seen."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, roc_auc_score

from pairnorm_exp import load_run, run
from pairnorm_exp.data.files import read_files

from .isolation import isolated
from .peer import lightgbm_peer
from .speed import spread

TASKS = ["twitch_ENGB", "tolokers", "minesweeper", "facebook"]


def _score(labels: np.ndarray, p: np.ndarray) -> float:
    return roc_auc_score(labels, p[:, 1]) if p.shape[1] == 2 else accuracy_score(labels, p.argmax(1))


def _auto(nodes: Path, edges: Path, seed: int, threads: int, folder: Path) -> float:
    """Seconds for the whole command, from the files to the report and the saved model."""
    began = time.perf_counter()
    options = {"experiment": "auto", "dataset": "files", "dataset.nodes": nodes, "dataset.edges": edges, "seed": seed}
    run(options | {"predict": True, "store": None, "threads": threads, "hydra.run.dir": folder}, quiet=True)
    return time.perf_counter() - began


def _probabilities(table: pd.DataFrame) -> np.ndarray:
    return table.filter(regex="^p_").to_numpy()


def main(args: Namespace) -> None:
    print("| task | LightGBM | auto | seconds, LightGBM / auto | peak GiB | new nodes: saved model | retrained |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    scores = []
    for task in args.datasets or TASKS:
        nodes, edges = (args.data_root / "tables" / task / f"{name}.csv.gz" for name in ("nodes", "edges"))
        dataset = read_files(str(nodes), str(edges))
        x, links, y, (train, val, test) = dataset.x, dataset.edge_index, dataset.y.numpy(), dataset.splits[0]
        # Yesterday's graph lacks half of the test nodes, and their edges.
        new = np.random.default_rng(0).permutation(test.numpy())[: len(test) // 2]
        tables = pd.read_csv(nodes, dtype=str), pd.read_csv(edges, dtype=str)
        absent, rows = set(tables[0].id[new]), []
        for seed in range(args.seeds):
            began = time.perf_counter()
            peer = lightgbm_peer(x.numpy(), links.numpy(), y, train.numpy(), val.numpy(), seed, args.threads)
            row = {"peer_seconds": time.perf_counter() - began, "LightGBM": _score(y[test], peer[test])}
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                row["seconds"], row["peak"] = isolated(_auto, nodes, edges, seed, args.threads, folder / "today")
                ours = _probabilities(pd.read_csv(folder / "today" / "predictions.csv"))
                row |= {"auto": _score(y[test], ours[test]), "saved": np.nan, "retrained": np.nan}
                if seed < args.saved_seeds:
                    tables[0][~tables[0].id.isin(absent)].to_csv(folder / "n.csv", index=False)
                    tables[1][~tables[1].isin(absent).any(axis=1)].to_csv(folder / "e.csv", index=False)
                    isolated(_auto, folder / "n.csv", folder / "e.csv", seed, args.threads, folder / "yesterday")
                    unlabelled = tables[0].assign(label=tables[0].label.mask(tables[0].id.isin(absent)))
                    saved = _probabilities(load_run(folder / "yesterday").predict(unlabelled, edges))
                    row |= {"saved": _score(y[new], saved[new]), "retrained": _score(y[new], ours[new])}
            rows.append({"task": task, "score": "ROC-AUC" if y.max() == 1 else "accuracy", "seed": seed} | row)
        found = pd.DataFrame(rows)
        both = found.dropna()
        print(
            f"| {task} | {spread(found.LightGBM)} | {spread(found.auto)} "
            f"| {found.peer_seconds.max():.0f} / {found.seconds.max():.0f} | {found.peak.max():.1f} "
            + (f"| {spread(both.saved)} | {spread(both.retrained)} |" if len(both) else "| | |"),
            flush=True,
        )
        scores.append(found.drop(columns=["peer_seconds", "seconds", "peak"]))
        if args.out:
            pd.concat(scores).to_csv(args.out, index=False)
