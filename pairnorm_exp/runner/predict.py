"""predictions.csv: a class for every node, from the model that validation chose."""

from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from ..data.dataset import Dataset
from ..plan.records import Record
from ..plan.trial import Trial
from ..report.spreadsheet import write_csv
from ..train.metrics import accuracy
from .progress import warn


def write_predictions(fit: dict[str, Tensor], dataset: Dataset, trial: Trial, record: Record, folder: Path) -> None:
    logits, nodes = fit["logits"], dataset.splits[trial.inputs.fold]
    now = float(accuracy(logits[nodes.test], dataset.y[nodes.test]))
    if record.result and now != record.result.scores["test_acc"]:
        warn(
            f"Warning: these predictions have test accuracy {now:.4f}, not the stored trial's "
            f"{record.result.scores['test_acc']:.4f}, which came from {record.environment}. store=null makes "
            "them agree."
        )
    split = np.where(dataset.y.numpy() < 0, "unlabelled", "unused")
    for name, part in nodes._asdict().items():
        split[part.numpy()] = name
    table = {
        "id": range(len(logits)) if dataset.ids is None else dataset.ids,
        "predicted": [dataset.class_names[c] for c in logits.argmax(1).tolist()],
        "confidence": logits.double().softmax(1).amax(1).numpy().round(6),
        "features_missing": (fit["hops"] != 0).numpy(),
        "split": split,
    }
    write_csv(pd.DataFrame(table), folder / "predictions.csv")
