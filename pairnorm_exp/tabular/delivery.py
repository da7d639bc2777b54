"""Holds what a user takes away from a run: the model, and its predictions for the dataset."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from ..data.dataset import Split
from ..data.prepare import RawGraph
from .predictions import parts_of, predictions_table
from .reading.dataset import TableDataset
from .saved.model import SavedModel
from .trust.evidence import bounds_for, evidence_of, logits_on, situations_of
from .trust.reasons import reasons


@dataclass(frozen=True)
class Delivery:
    """The chosen model as it was validated, or else as it was refitted."""

    model: SavedModel
    dataset: TableDataset
    split: Split  # that which the model was trained with
    raw: RawGraph  # all the dataset's nodes, with the labels that the model may read
    evidence: np.ndarray
    situations: np.ndarray
    logits: Tensor  # calibrated, (nodes, classes)

    @classmethod
    def scoring(cls, raw: RawGraph, model: SavedModel, dataset: TableDataset, split: Split) -> "Delivery":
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

    def predictions(self, explain: bool, tell: Callable[[str], None]) -> pd.DataFrame:
        """Returns the rows of predictions.csv and, with `explain`, their reasons."""
        parts = parts_of(self.dataset, self.split)
        bounds = bounds_for(self.model, self.situations, self.logits)
        table = predictions_table(self.dataset, self.logits, self.evidence, parts, bounds)
        return table.join(reasons(self.model, self.raw, self.logits.argmax(1), tell)) if explain else table
