"""predictions.csv: a class for every node, from the model that validation chose."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import PairNormError
from ..plan.config import Config
from ..plan.trial import Trial
from ..report import Report
from ..report.spreadsheet import write_csv
from ..select.cells import best_trial
from ..store.entries import Record
from ..train.machine import computing
from ..train.scoring import score
from .job import Datasets, fits
from .progress import warn


def write_predictions(
    report: Report,
    jobs: Mapping[str, tuple[Config, Trial]],
    records: Mapping[str, Record],
    datasets: Datasets,
    folder: Path,
) -> None:
    """The store keeps no weights, so the chosen trial is trained again, on as many threads as it first had."""
    key = best_trial(report.cells)
    if key is None:
        warn("No predictions: no candidate finished with every seed.")
        return
    (config, trial), record = jobs[key], records[key]
    print(f"Predicting with {trial}", flush=True)
    with computing(record["environment"]["threads"]) as threads:
        dataset = datasets.get(config)
        [(_, outcome)] = fits(replace(config, measure=False), dataset, [trial], threads)
        if isinstance(outcome, Exception):
            raise PairNormError(f"No predictions: retraining {trial} failed ({outcome}).") from outcome
        fit, problem = outcome
        accuracy = score(fit, problem, False)["test_acc"]
    if accuracy != record["result"]["test_acc"]:
        warn(
            f"Warning: these predictions have test accuracy {accuracy:.4f}, not the stored trial's "
            f"{record['result']['test_acc']:.4f}, which came from {record['environment']}. store=null makes them agree."
        )
    logits = fit.logits.cpu()
    split = np.where(dataset.y.numpy() < 0, "unlabelled", "unused")
    for name, nodes in problem.split._asdict().items():
        split[nodes.numpy()] = name
    table = {
        "id": range(len(logits)) if dataset.ids is None else dataset.ids,
        "predicted": [dataset.class_names[c] for c in logits.argmax(1).tolist()],
        "confidence": logits.double().softmax(1).amax(1).numpy().round(6),
        "features_missing": (problem.hops != 0).numpy(),
        "split": split,
    }
    write_csv(pd.DataFrame(table), folder / "predictions.csv")
