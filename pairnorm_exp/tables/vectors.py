"""A list in each cell → so many numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .limits import check_table_size
from .table import Column, any_contains, as_numpy, matches

_ITEM = r"(?i:[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf))"
_BRACKETS = r"(?s)^(?:array\(|tensor\()?(?:\[\[|[\[({])\s*(.*?)\s*(?:\]\]|[\])}])(?:,\s*dtype=[\w.]+)?\)?$"
_WRAPPED = r"np\.\w+\(([^()]*)\)|[\"']([^\"']*)[\"']"  # NumPy prints a list's items as np.float32(0.5)
_PHONE_NUMBER = r"\+\d+(?: \d+)+|(?:\d+ )*0\d+(?: \d+)*|(?:\d+ ){0,3}\d{3,}(?: \d+){0,3}"


def as_lists(column: Column) -> pa.Array:
    """A list of numbers for each cell that holds one, and null for any other."""
    if not column.is_text:
        return column.values if column.is_list else pa.nulls(len(column.rows), pa.large_list(pa.float64()))
    text = pc.replace_substring_regex(column.cells, _BRACKETS, r"\1")
    bracketed = as_numpy(pc.not_equal(text, column.cells))
    if bracketed.any() and any_contains(text, "[nN\"']"):
        items = pc.replace_substring_regex(pc.replace_substring_regex(text, _WRAPPED, r"\1\2"), "null|None", "nan")
        text = pc.if_else(bracketed, items, text)
    separator = next((one for one in ";|," if any_contains(text, f"[{one}]")), " ")
    if separator != " ":
        text = pc.replace_substring(text, ",", ".") if separator != "," else text
        gap, split = rf"\s*[{separator}]\s*", lambda one: pc.split_pattern(one, separator)
    else:
        gap, split = r"\s+", pc.ascii_split_whitespace
    valid, phones = matches(text, rf"{_ITEM}(?:{gap}{_ITEM})+"), matches(text, _PHONE_NUMBER) & ~bracketed
    if not matches(text, r"\d\d? \d\d? \d\d?|\d \d+ \d|(?:\d \d )+\d+").any():  # too short for one
        valid &= ~phones
    valid |= bracketed & matches(text, _ITEM)
    check_table_size(column.place, pc.sum(pc.count_substring(text, separator), min_count=0).as_py())
    items = split(pc.if_else(valid, text, None))
    numbers = pc.ascii_trim_whitespace(items.values).cast(pa.float64())
    return pa.LargeListArray.from_arrays(
        items.offsets, numbers, mask=pa.array(~valid & ~(bracketed & matches(text, "")))
    )


def usual_length(lists: pa.Array) -> int | None:
    """The length of the vectors, if that is what they are: lists of tags, say, differ in length."""
    lengths = as_numpy(pc.list_value_length(lists).fill_null(-1))
    counts = np.bincount(lengths[lengths > 0], minlength=1)
    return int(counts.argmax()) if counts.max() >= max(1, 0.8 * (lengths != 0).sum()) else None


def read_vectors(column: Column, lists: pa.Array, length: int, hint: str) -> np.ndarray:
    """(cells, length). An empty list is a missing vector."""
    lengths = as_numpy(pc.list_value_length(lists).fill_null(-1))
    column.refuse(
        (lengths != length) & (lengths != 0),
        f"{{}} is not a list of {length:,} numbers, as the others are. Correct it or leave it empty{hint}",
    )
    values = np.full((len(lists), length), np.nan)
    values[lengths > 0] = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
    return values
