"""Turns masks of the train, validation and test nodes into splits, whether a table or a graph object gave them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ..errors import DataError

# Each name that users give to a part of a split leads to ours.
PART_NAMES = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
}


class SplitNodes(NamedTuple):
    """Holds the sorted node numbers of each part of a split."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def can_make_split(parts: Collection[str]) -> bool:
    """Says whether masks of these parts are enough for a split. A test mask is enough alone, and so are any two."""
    return "test" in parts or len(parts) >= 2


def notes_on_lone_mask(parts: Collection[str]) -> list[str]:
    """Returns the note for a mask that cannot make a split, or no note if there is no mask."""
    return [f"Its {part} mask alone is no split, and is not used." for part in parts]


def splits_from_masks(masks: Mapping[str, np.ndarray], labels: np.ndarray, source: str) -> list[SplitNodes]:
    """Returns a split for each column of the masks. It has only labelled nodes, and may lack validation nodes.

    Args:
        masks: For each part, a (nodes, splits) bool array, or a (nodes, 1) one that holds for all splits. If the train
            or the test mask is absent, that part gets the nodes that no mask has.
        labels: Each node's class, or -1.
        source: The name that an error gives the dataset.
    """
    split_counts = {mask.shape[1] for mask in masks.values()} - {1}
    if len(split_counts) > 1 or any(len(mask) != len(labels) for mask in masks.values()):
        raise DataError(f"{source}: each mask must be (nodes,) or (nodes, splits), with one number of splits.")

    in_no_mask = ~np.any(np.broadcast_arrays(*masks.values()), axis=0)
    train, val, test = np.broadcast_arrays(
        masks.get("train", in_no_mask),
        masks.get("val", np.zeros_like(in_no_mask)),
        masks.get("test", in_no_mask),
    )
    is_labelled = labels >= 0
    return [
        SplitNodes(
            train=np.flatnonzero(train[:, fold] & is_labelled),
            val=np.flatnonzero(val[:, fold] & is_labelled),
            test=np.flatnonzero(test[:, fold] & is_labelled),
        )
        for fold in range(train.shape[1])
    ]
