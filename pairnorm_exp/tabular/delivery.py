"""Writes what a user takes away from a run: the saved model, and its predictions for the dataset."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from ..cli.messages import Messages
from ..data.dataset import Dataset, Split
from ..data.prepare import RawGraph
from ..report.spreadsheet import describe_escaping, write_table
from ..study.store.runfolder import PREDICTIONS
from .predictions import parts_of, predictions_table
from .saved.model import SavedModel
from .saved.model_files import write_model
from .saved.saving import source_files
from .trust.evidence import bounds_for, evidence_of, logits_on, situations_of
from .trust.reasons import reasons


@dataclass(frozen=True)
class Delivery:
    """The chosen model as it was validated, or else as it was refitted."""

    model: SavedModel
    dataset: Dataset
    split: Split  # that which the model was trained with
    raw: RawGraph  # all the dataset's nodes, with the labels that the model may read
    evidence: np.ndarray
    situations: np.ndarray
    logits: Tensor  # calibrated, (nodes, classes)

    @classmethod
    def scoring(cls, raw: RawGraph, model: SavedModel, dataset: Dataset, split: Split) -> "Delivery":
        """Returns the delivery whose predictions are the model's for this graph."""
        return cls(
            model,
            dataset,
            split=split,
            raw=raw,
            evidence=evidence_of(raw),
            situations=situations_of(raw, model.reads_labels),
            logits=logits_on(model, raw),
        )

    def write_model(self, folder: Path) -> None:
        write_model(folder, self.model, source_files(self.model))

    def write_predictions(self, folder: Path, explain: bool, messages: Messages) -> None:
        """Writes the predictions and, with `explain`, their reasons."""
        parts = parts_of(self.dataset, self.split)
        bounds = bounds_for(self.model, self.situations, self.logits)
        table = predictions_table(self.dataset, self.logits, self.evidence, parts, bounds)
        if explain:
            table = table.join(reasons(self.model, self.raw, self.logits.argmax(1), messages.say))
        for name in PREDICTIONS:
            write_table(table, folder / name)
        altered = describe_escaping(table)
        if altered:
            messages.warn(f"In predictions.csv, {altered}. predictions.parquet has the exact text, to join on.")
