"""Scores the latest rows of `ratings` as a job would: in batches, with an update after each."""

import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from pairnorm_exp import load_run, run

from .speed import spread

RATINGS: dict[str, Any] = {"link_by": ["rater", "ratee"], "time_column": "time"}
_BATCHES = 10
_BINS = 10


def _calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Returns the mean gap between probability and share, over bins of equally many rows."""
    gaps = (probabilities - labels)[probabilities.argsort()]
    return float(np.mean([abs(inside.mean()) for inside in np.array_split(gaps, _BINS)]))


def _probabilities(table: pd.DataFrame, seed: int, threads: int, folder: Path) -> dict[str, pd.Series]:
    """Trains on the table without its test rows, and returns their probabilities by the labels that were known."""
    past, later = table[table.split != "test"], table[table.split == "test"].sort_values("time")
    past.to_csv(folder / "past.csv", index=False)
    overrides = ["experiment=auto", "dataset=files", f"dataset.nodes='{folder}/past.csv'", "save=true", "store=null"]
    overrides += [f"dataset.{key}={value}" for key, value in RATINGS.items()]
    run([*overrides, f"seed={seed}", f"threads={threads}", f"hydra.run.dir='{folder}/run'"], quiet=True)
    model = load_run(folder / "run")

    def scored(rows: pd.DataFrame) -> pd.Series:
        return model.predict(rows, threads=threads, quiet=True).set_index("id").p_1

    found = {
        "the train labels": scored(table.assign(label=table.label.where(table.split == "train")))[later.id],
        "the validation labels too": scored(later.drop(columns="label")),
        "every earlier label": scored(later),
    }
    batches = []
    for places in np.array_split(np.arange(len(later)), _BATCHES):
        batches.append(scored(later.iloc[places].drop(columns="label")))
        model.update(later.iloc[places], quiet=True)
    return found | {"an update after each of ten batches": pd.concat(batches)}


def main(args: Namespace) -> None:
    """Prints the test rows' score and calibration for each way of scoring them."""
    table = pd.read_csv(args.data_root / "tables/ratings/nodes.csv.gz")
    rows = []
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            for way, probabilities in _probabilities(table, seed, args.threads, Path(scratch)).items():
                labels = table.set_index("id").label[probabilities.index].to_numpy()
                error = _calibration_error(probabilities.to_numpy(), labels)
                rows.append((way, roc_auc_score(labels, probabilities), probabilities.mean(), labels.mean(), error))
    columns = ["with", "ROC-AUC", "mean probability", "share", "calibration error"]
    print(f"| {' | '.join(columns)} |\n|---|--:|--:|--:|--:|")
    for way, seeds in pd.DataFrame(rows, columns=columns).groupby("with", sort=False):
        print(f"| {way} | {' | '.join(spread(seeds[name].astype(float).tolist()) for name in columns[1:])} |")
