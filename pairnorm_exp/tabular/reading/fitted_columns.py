"""Fits the columns of users' tables to the rows that training may see.

Categories, vocabularies, components and kinds of edge are learned while the tables are read, which is before a split is
drawn. If the split hides other rows than the reader has assumed, the tables are read again. That takes less memory
than keeping their cells.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from ...data.component import only_nodes
from ...data.dataset import Split
from ...data.matrix import compact
from .table import is_in, text_array
from .times import is_no_later_than

if TYPE_CHECKING:
    from .dataset import TableDataset


def with_columns_fitted_to_splits(dataset: "TableDataset") -> "TableDataset":
    """Returns the dataset in which each split has the columns that its own training may learn."""
    if not dataset.inductive and dataset.context.times is None:
        return dataset
    by_fold = [with_columns_fitted_to(dataset, split) for split in dataset.splits]
    if all(one is by_fold[0] for one in by_fold):
        return by_fold[0]
    return replace(by_fold[0], by_fold=by_fold)


def with_columns_fitted_to(dataset: "TableDataset", split: Split) -> "TableDataset":
    """Returns the dataset whose columns owe nothing to the rows that are hidden from this split's training."""
    reading = dataset.reading
    is_seen = _rows_that_training_sees(dataset, split)
    if reading is None or np.array_equal(is_seen, reading.is_seen):
        return dataset

    ids = text_array(dataset.ids or ())
    again = reading.read_again(ids.filter(is_seen))
    is_unchanged = again.layout == dataset.layout and not again.vocabularies  # a layout does not show the words
    if is_unchanged:  # then one copy is enough
        return dataset
    notes_since_reading = dataset.notes[len(reading.notes) :]
    notes = [*again.notes, *notes_since_reading]
    if len(again.y) > len(dataset.y):  # dataset.largest_component has dropped the others
        again = only_nodes(again, torch.from_numpy(is_in(text_array(again.ids or ()), ids)))
    return replace(
        again,
        features=compact(again.features),
        notes=notes,
        splits=dataset.splits,
        split_name=dataset.split_name,
        is_shuffled=dataset.is_shuffled,
        inductive=dataset.inductive,
    )


def _rows_that_training_sees(dataset: "TableDataset", split: Split) -> np.ndarray:
    is_seen = np.ones(len(dataset.y), bool)
    if dataset.context.times is not None:
        is_seen = is_no_later_than(split.train.numpy(), dataset.context.times)
    if dataset.inductive:
        is_seen[split.test.numpy()] = False
    return is_seen
