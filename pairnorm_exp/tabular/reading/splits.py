"""Reads a split column, or columns of masks, into splits."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...data.masks import PART_NAMES, SplitNodes, can_make_split, notes_on_lone_mask, splits_from_masks
from ...errors import DataError, DataWarning, Note
from .advice import as_override
from .spelling import NO_VALUE_WORDS, plain_spelling
from .table import Column, canonical_name

MaskColumns = dict[str, list[Column]]  # by part, a column for each split

# A cell is read as one of these codes.
_UNREADABLE = -2
_NO_PART = -1
_PART_CODES = {"train": 0, "val": 1, "test": 2}
_FALSE = 0
_TRUE = 1

_BLANKS = ("", *NO_VALUE_WORDS)
_SPLIT_CELL_CODES = {
    **{name: _PART_CODES[part] for name, part in PART_NAMES.items()},
    **dict.fromkeys(_BLANKS, _NO_PART),
}
_MASK_CELL_CODES = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), _TRUE),
    **dict.fromkeys(("0", "false", "f", "no", "n", *_BLANKS), _FALSE),
}
# This matches train, is train, mask train and train mask 3.
_MASK_NAME = re.compile(
    rf"(?:is ?|in ?|(?P<mask_before>mask) ?)?(?P<part>{'|'.join(PART_NAMES)})(?: ?(?P<mask_after>mask)s?)?(?: ?\d+)?"
)
_MOST_WORDS_IN_A_SPLIT_COLUMN = 8


def find_masks(columns: Sequence[Column]) -> MaskColumns:
    """Returns the columns that are masks of a split.

    train_mask is one by its name alone. train and is_train are masks only if they share out the nodes with another
    such column.
    """
    called_mask: MaskColumns = defaultdict(list)
    called_part: MaskColumns = defaultdict(list)
    for column in columns:
        name = canonical_name(column.name).partition(":")[0]  # Neo4j adds a type, as in train:boolean
        found = _MASK_NAME.fullmatch(re.sub(r"[.-]", " ", name))
        if found is None:
            continue
        part = PART_NAMES[found["part"]]
        if found["mask_before"] or found["mask_after"]:
            called_mask[part].append(column)
        else:
            called_part[part].append(column)

    if called_mask:
        return called_mask
    if "train" in called_part and len(called_part) >= 2 and _share_out_the_nodes(called_part):
        return called_part
    return {}


def columns_of(masks: MaskColumns) -> list[Column]:
    """Returns the mask columns of all parts."""
    return [column for columns in masks.values() for column in columns]


def from_mask_columns(masks: MaskColumns, labels: np.ndarray, notes: list[Note]) -> list[SplitNodes]:
    """Returns the splits that the mask columns give, which may be none. `labels` has each node's class, or -1."""
    if not masks:
        return []
    arrays = {part: _read_masks(columns, node_count=len(labels)) for part, columns in masks.items()}
    file = columns_of(masks)[0].file
    split_counts = {len(columns) for columns in masks.values()} - {1}  # a single mask holds for all splits
    if len(split_counts) > 1:
        raise DataError(f"{file} has more masks of one part than of another. Give each split all its masks.")
    if not can_make_split(masks):
        notes += notes_on_lone_mask(masks)
        return []
    return splits_from_masks(arrays, labels, file)


def from_split_column(column: Column, labels: np.ndarray) -> list[SplitNodes]:
    """Returns the one split that the column gives, or none if it is empty. `labels` has each node's class, or -1."""
    codes = _cell_codes(column, _SPLIT_CELL_CODES)
    column.refuse(codes == _UNREADABLE, "{} is not train, val, test or empty.")
    if (codes == _NO_PART).all():
        return []
    is_labelled = labels[: len(codes)] >= 0
    nodes_by_part = {part: np.flatnonzero((codes == code) & is_labelled) for part, code in _PART_CODES.items()}
    return [SplitNodes(**nodes_by_part)]


def notes_on_unused_splits(feature_columns: Sequence[Column]) -> list[Note]:
    """Returns a warning for each feature that looks like a mask or a split."""
    notes: list[Note] = []
    for column in feature_columns:
        if _looks_like_mask(column):
            fix = "If it is a split, give the masks train_mask and test_mask, or test_mask alone"
        elif _looks_like_split_column(column):
            fix = f"If it is the split, set {as_override('split_column', column.name)}"
        else:
            continue
        notes.append(DataWarning(f"column {column.name!r} is read as a feature. {fix}."))
    return notes


def _cell_codes(column: Column, code_of_word: dict[str, int]) -> np.ndarray:
    words, word_of_row = column.distinct
    word_codes = np.array([code_of_word.get(plain_spelling(word), _UNREADABLE) for word in words], int)
    return word_codes[word_of_row]


def _share_out_the_nodes(masks: MaskColumns) -> bool:
    """Says whether the first columns of all parts hold only true and false, and no node is true in two of them."""
    codes = np.stack([_cell_codes(columns[0], _MASK_CELL_CODES) for columns in masks.values()])
    if (codes == _UNREADABLE).any():
        return False
    parts_per_node = (codes == _TRUE).sum(axis=0)
    return bool((parts_per_node <= 1).all())


def _read_masks(columns: Sequence[Column], node_count: int) -> np.ndarray:
    """Returns a (nodes, columns) bool array, which is False for the nodes past the table's rows."""
    masks = np.zeros((node_count, len(columns)), bool)
    for fold, column in enumerate(columns):
        codes = _cell_codes(column, _MASK_CELL_CODES)
        column.refuse(codes == _UNREADABLE, "{} is not true, false, 1, 0 or empty, as a mask's cells are.")
        masks[: len(codes), fold] = codes == _TRUE
    return masks


def _looks_like_mask(column: Column) -> bool:
    if not _MASK_NAME.fullmatch(canonical_name(column.name)):
        return False
    return _UNREADABLE not in _cell_codes(column, _MASK_CELL_CODES)


def _looks_like_split_column(column: Column) -> bool:
    if not column.is_text or len(column.distinct.words) > _MOST_WORDS_IN_A_SPLIT_COLUMN:
        return False
    codes = _cell_codes(column, _SPLIT_CELL_CODES)
    return _PART_CODES["train"] in codes and _PART_CODES["test"] in codes and _UNREADABLE not in codes
