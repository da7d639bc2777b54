"""Reads a column that has a list of numbers in each cell, such as an embedding."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.limits import check_table_size
from .table import Column, any_contains, as_numpy, matches

_ITEM = r"(?i:[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf))"
_ITEM_SEPARATORS = ";|,"  # a comma beside one of the others is a decimal mark, so it comes last
# This matches [1, 2], (1, 2), {1, 2} and array([1, 2], dtype=int8). Its group is what stands within the brackets.
_BRACKETS = r"(?s)^(?:array\(|tensor\()?(?:\[\[|[\[({])\s*(.*?)\s*(?:\]\]|[\])}])(?:,\s*dtype=[\w.]+)?\)?$"
_WRAPPED_ITEM = r"np\.\w+\(([^()]*)\)|[\"']([^\"']*)[\"']"  # NumPy prints a list's items as np.float32(0.5)
_MAY_BE_WRAPPED_OR_NULL = "[nN\"']"
_PHONE_NUMBER = r"\+\d+(?: \d+)+|(?:\d+ )*0\d+(?: \d+)*|(?:\d+ ){0,3}\d{3,}(?: \d+){0,3}"
_TOO_SHORT_FOR_PHONE_NUMBER = r"\d\d? \d\d? \d\d?|\d \d+ \d|(?:\d \d )+\d+"

_USUAL_LENGTH_SHARE = 0.8


def as_lists(column: Column) -> pa.Array:
    """Returns a list of numbers for each cell that holds one, and null for any other cell."""
    if column.is_list:
        return column.values
    if not column.is_text:
        return pa.nulls(len(column.rows), pa.large_list(pa.float64()))

    text, bracketed = _without_brackets(column.cells)
    separator = _find_item_separator(text)
    if separator in (";", "|"):
        text = pc.replace_substring(text, ",", ".")
    has_items = _has_items(text, bracketed, separator)

    separator_count = pc.sum(pc.count_substring(text, separator), min_count=0).as_py()
    check_table_size(column.place, cells=separator_count)
    items = _split_items(pc.if_else(has_items, text, None), separator)
    numbers = pc.ascii_trim_whitespace(items.values).cast(pa.float64())
    is_empty_list = bracketed & matches(text, "")
    return pa.LargeListArray.from_arrays(items.offsets, numbers, mask=pa.array(~has_items & ~is_empty_list))


def usual_length(lists: pa.Array) -> int | None:
    """Returns the length that most of the lists have, or None if they differ too much, as lists of tags do."""
    lengths = _lengths(lists)
    counts = np.bincount(lengths[lengths > 0], minlength=1)
    nonempty_cells = (lengths != 0).sum()
    if counts.max() < max(1, _USUAL_LENGTH_SHARE * nonempty_cells):
        return None
    return int(counts.argmax())


def read_vectors(column: Column, length: int, hint: str) -> np.ndarray:
    """Returns the cells' lists as (cells, length). An empty list is a missing vector, and becomes NaN.

    Args:
        column: The cells that hold a value.
        length: The length that every list must have.
        hint: The end of the sentence that says what to do about any other cell.
    """
    lists = as_lists(column)
    lengths = _lengths(lists)
    column.refuse(
        (lengths != length) & (lengths != 0),
        f"{{}} is not a list of {length:,} numbers, as the others are. Correct it or leave it empty{hint}",
    )
    values = np.full((len(lists), length), np.nan)
    values[lengths > 0] = as_numpy(lists.flatten()).reshape(-1, length)
    return values


def _lengths(lists: pa.Array) -> np.ndarray:
    """Returns each list's length, and -1 for a cell that holds no list."""
    return as_numpy(pc.list_value_length(lists).fill_null(-1))


def _without_brackets(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Returns the bare items of each cell as one text, and whether the cell had brackets around them."""
    text = pc.replace_substring_regex(cells, _BRACKETS, r"\1")
    bracketed = as_numpy(pc.not_equal(text, cells))
    if bracketed.any() and any_contains(text, _MAY_BE_WRAPPED_OR_NULL):
        unwrapped = pc.replace_substring_regex(text, _WRAPPED_ITEM, r"\1\2")
        unwrapped = pc.replace_substring_regex(unwrapped, "null|None", "nan")
        text = pc.if_else(bracketed, unwrapped, text)
    return text, bracketed


def _find_item_separator(text: pa.Array) -> str:
    for separator in _ITEM_SEPARATORS:
        if any_contains(text, f"[{separator}]"):
            return separator
    return " "


def _has_items(text: pa.Array, bracketed: np.ndarray, separator: str) -> np.ndarray:
    """Says for each cell whether it is several numbers that are no phone number, or one number in brackets."""
    gap = r"\s+" if separator == " " else rf"\s*[{separator}]\s*"
    has_several = matches(text, rf"{_ITEM}(?:{gap}{_ITEM})+")
    may_be_phone_numbers = not matches(text, _TOO_SHORT_FOR_PHONE_NUMBER).any()
    if may_be_phone_numbers:
        is_phone_number = matches(text, _PHONE_NUMBER) & ~bracketed
        has_several &= ~is_phone_number
    has_one = bracketed & matches(text, _ITEM)
    return has_several | has_one


def _split_items(text: pa.Array, separator: str) -> pa.Array:
    if separator == " ":
        return pc.ascii_split_whitespace(text)
    return pc.split_pattern(text, separator)
