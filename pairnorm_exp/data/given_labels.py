"""Reads the `y` of a torch_geometric `Data`. Both functions return the labels, and the names of any classes."""

import torch
from torch import Tensor

from ..errors import DataError
from .offsets import find_offset


def read_classes(y: Tensor, nodes: int, source: str) -> tuple[Tensor, list[str]]:
    """Returns each node's place among the classes that occur, or -1. y has their numbers, or is one-hot."""
    y = y.double()
    if y.dim() == 2 and len(y) == nodes and y.shape[1] > 1:
        has_no_label = (y.isnan() | (y < 0)).all(1, keepdim=True)
        y = _from_one_hot(y.where(~has_no_label, 0), source)
    y = y.nan_to_num(-1).flatten()
    if len(y) != nodes or (y != y.round()).any():
        raise DataError(
            f"{source}: y must hold one whole number per node (negative or NaN for unlabelled). "
            "To predict a number, add dataset.task=regression."
        )
    is_labelled = y >= 0
    classes = y[is_labelled].unique()
    places = torch.searchsorted(classes, y).where(is_labelled, -1)
    return places, [str(int(number)) for number in classes]


def _from_one_hot(y: Tensor, source: str) -> Tensor:
    """Returns the column of each row's 1, or -1 for a row without one."""
    if ((y != 0) & (y != 1)).any():
        raise DataError(
            f"{source}: y has {y.shape[1]} columns, and is not one-hot. Give each node one class, as in "
            "data.y = data.y.argmax(1), or predict one column with dataset.task=regression."
        )
    with_several = int((y.sum(1) > 1).sum())
    if with_several:
        raise DataError(
            f"{source}: y gives {with_several:,} nodes several labels, and multi-label tasks are not supported. "
            "Run once for each label k, with data.y = data.y[:, k]."
        )
    return y.argmax(1).double().where(y.any(1), -1)


def read_numbers(y: Tensor, nodes: int, source: str) -> tuple[Tensor, list[str]]:
    """Returns each node's number, or NaN."""
    if y.numel() != nodes or y.isinf().any():
        raise DataError(
            f"{source}: for a regression, y must hold one finite number per node (NaN for unlabelled). "
            "Of several columns, run once for each column k, with data.y = data.y[:, k]."
        )
    offset = find_offset(y.double().flatten().numpy())
    if offset and (y.float().double() != y.double()).logical_and(~y.isnan()).any():
        raise DataError(f"{source}: y's numbers need more digits than float32 has. Subtract {offset:,.15g} from them.")
    return y.float().flatten(), []
