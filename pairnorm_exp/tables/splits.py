"""A split column, or mask columns → splits."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from ..data.dataset import PART_NAMES, Split
from ..data.splits import from_masks
from ..errors import DataError
from .advice import as_override
from .spelling import NO_VALUE_WORDS, plain_spelling
from .table import Column, canonical_name

_BLANK = ("", *NO_VALUE_WORDS)
_PARTS = {name: Split._fields.index(part) for name, part in PART_NAMES.items()} | dict.fromkeys(_BLANK, -1)
_TRUTHS = dict.fromkeys(("1", "true", "t", "yes", "y"), 1) | dict.fromkeys(("0", "false", "f", "no", "n", *_BLANK), 0)
_MASK = re.compile(rf"(?:is ?|in ?|(mask) ?)?({'|'.join(PART_NAMES)})(?: ?(mask)s?)?(?: ?\d+)?")

MaskColumns = dict[str, list[Column]]  # by part, a column for each split


def find_masks(columns: Sequence[Column]) -> MaskColumns:
    """train_mask is one by its name. train and is_train are if they share out the nodes with another such column."""
    named: MaskColumns = defaultdict(list)
    bare: MaskColumns = defaultdict(list)
    for column in columns:
        if found := _MASK.fullmatch(re.sub(r"[.-]", " ", canonical_name(column.name).partition(":")[0])):
            (named if found[1] or found[3] else bare)[PART_NAMES[found[2]]].append(column)
    if named or "train" not in bare or len(bare) < 2:
        return named
    truths = np.stack([_coded(group[0], _TRUTHS) for group in bare.values()])
    return bare if (truths >= 0).all() and (truths.sum(0) <= 1).all() else {}


def notes_on_unused_splits(columns: Sequence[Column]) -> list[str]:
    """Warnings of features that look like a split."""
    notes = []
    for column in columns:
        if _MASK.fullmatch(canonical_name(column.name)) and (_coded(column, _TRUTHS) >= 0).all():
            fix = "If it is a split, give the masks train_mask and test_mask, or test_mask alone"
        elif (
            column.is_text
            and 1 < len(column.distinct[0]) < 9
            and {0, 2} <= {*_coded(column, _PARTS, -2)} <= {-1, 0, 1, 2}
        ):
            fix = f"If it is the split, set {as_override('split_column', column.name)}"
        else:
            continue
        notes.append(f"Warning: column {column.name!r} is read as a feature. {fix}.")
    return notes


def from_mask_columns(masks: MaskColumns, y: torch.Tensor, notes: list[str]) -> list[Split]:
    tensors = {part: torch.zeros(len(y), len(group), dtype=torch.bool) for part, group in masks.items()}
    for part, group in masks.items():
        for number, column in enumerate(group):
            truths = _coded(column, _TRUTHS)
            column.refuse(truths < 0, "{} is not true, false, 1, 0 or empty, as a mask's cells are.")
            tensors[part][: len(truths), number] = torch.from_numpy(truths > 0)
    if not masks:
        return []
    first = next(iter(masks.values()))[0]
    if len({len(group) for group in masks.values()} - {1}) > 1:
        raise DataError(f"{first.file} has more masks of one part than of another. Give each split all its masks.")
    splits, remarks = from_masks(tensors, y, first.file)
    notes += remarks
    return splits


def from_split_column(column: Column, y: torch.Tensor) -> list[Split]:
    parts = _coded(column, _PARTS, -2)
    column.refuse(parts == -2, "{} is not train, val, test or empty.")
    part = torch.from_numpy(parts).where(y[: len(parts)] >= 0, -1)
    return [Split(*((part == number).nonzero().flatten() for number in range(3)))] if (parts >= 0).any() else []


def _coded(column: Column, codes: dict[str, int], other: int = -1) -> np.ndarray:
    words, which = column.distinct
    return np.array([codes.get(plain_spelling(word), other) for word in words], int)[which]
