"""Holds what a user takes away from a run: the model, and its predictions for the dataset."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.dataset import Split
from .predictions import Scored, in_split, parts_of, predictions_table, with_labels
from .reading.dataset import TableDataset
from .saved.model import SavedModel


@dataclass(frozen=True)
class Delivery:
    """The chosen model as it was validated, or else as it was refitted."""

    model: SavedModel
    dataset: TableDataset
    split: Split  # that which the model was trained with
    scored: Scored  # all the dataset's nodes, with the labels that the model was trained with
    scores_other_graphs: bool = True

    def predictions(self, explain: bool, tell: Callable[[str], None]) -> pd.DataFrame:
        """Returns the rows of predictions.csv and, with `explain`, their reasons."""
        parts = parts_of(self.dataset, self.split)
        is_own = in_split(parts)
        raw = self.scored.raw
        graphs = [self.scored]
        if self.scores_other_graphs and not is_own.all():
            of_others = with_labels(raw, self.dataset.y).asking_for(~is_own).hiding_own_labels()
            graphs = [self.scored._replace(raw=raw.asking_for(is_own)), Scored.by(self.model, of_others)]
        return predictions_table(self.model, self.dataset, graphs, np.arange(len(parts)), parts, explain, tell)
