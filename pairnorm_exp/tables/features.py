"""The columns of a node table → a matrix of features."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from ..data.dataset import check_size
from ..errors import DataError
from ..plan.records import Feature
from .account import Account
from .advice import Problems, Refusal, override, some
from .dates import UNCLEAR_DATE, are_dates, read_dates
from .numbers import Marks, Numerals, decimal_marks, spread
from .options import Options
from .spelling import folded, own_words, positions
from .table import Column, any_has, matches
from .vectors import as_lists, read_vectors, usual_length


class Block(NamedTuple):
    feature: Feature
    values: np.ndarray  # (rows,) or (rows, length); for categories, each row's place among them or -1


def find_features(
    columns: Sequence[Column], categorical: Collection[str], options: Options, account: Account, problems: Problems
) -> list[Block]:
    """Decides what each column is, and reads it."""
    numerals = {one: Numerals.of(one, options.missing_values) for one in columns if one.name not in categorical}
    marks, blocks, names, empty = decimal_marks(numerals.values()), [], [], []
    for column in columns:
        with problems.noting():
            feature = _of_numbers(numerals[column], options) if column in numerals else None
            if feature is None and column in numerals and column.nearly_unique:
                names.append(column)
                continue
            if feature is None and column in numerals:
                _doubt_text(numerals[column], options, account.notes)
            feature = feature or _of_text(column, options)
            if feature.categories is None and not feature.length:
                _doubt_number(numerals[column], account.notes)
            hint = f", add it to dataset.missing_values, or set {override('categorical', [*categorical, column.name])}."
            block = _read(column, numerals.get(column), feature, options, marks, account, hint)
            if feature.categories == [] or np.isnan(block.values).all():
                empty.append(column)
            else:
                blocks.append(block)
                account.feature(block.feature)
    account.left_out("empty", empty, "")
    if names:
        keys = [override("categorical", [*categorical, names[0].name])]
        if (needed := len(names[0].distinct[0])) > options.max_categories:
            keys.append(f"dataset.max_categories={needed}")
        advice = f"For numbers, remove any unit and give lists one length; for categories, write {' '.join(keys)}."
        account.left_out("text that differs in nearly every row", names, advice)
    return blocks


def read_features(
    columns: Sequence[Column], features: Sequence[Feature], options: Options, account: Account, problems: Problems
) -> list[Block]:
    """Reads each column as a model's own was read."""
    pairs = list(zip(columns, features, strict=True))
    numerals = {one: Numerals.of(one, options.missing_values) for one, feature in pairs if feature.categories is None}
    marks, blocks = decimal_marks(numerals.values()), []
    for column, feature in pairs:
        with problems.noting():
            blocks.append(_read(column, numerals.get(column), feature, options, marks, account, "."))
            units = [feature.unit, blocks[-1].feature.unit]
            if units[0] != units[1] and not np.isnan(blocks[-1].values).all():
                change = f"{column.place} has the unit {units[1] or 'none'}, and the model's had {units[0] or 'none'}"
                if all(units):
                    raise DataError(f"{change}. Convert it.")
                account.notes += [f"Warning: {change}. 25% is read as 0.25."] * ("%" in units)
    return blocks


def encode(blocks: Sequence[Block], nodes: int, file: str) -> torch.Tensor:
    """(nodes, features), NaN where a value is missing, as it is for all nodes past the table's rows."""
    widths = [block.feature.width for block in blocks]
    check_size(nodes, sum(widths), file)
    x = np.full((nodes, max(1, sum(widths))), np.nan, np.float32)
    for (feature, values), width, end in zip(blocks, widths, np.cumsum(widths), strict=True):
        if feature.categories is None:
            x[: len(values), end - width : end] = values.reshape(-1, width)
        else:
            x[np.flatnonzero(values >= 0), end - width : end] = values[values >= 0, None] == np.arange(width)
    return torch.from_numpy(x)


def _of_numbers(numerals: Numerals, options: Options) -> Feature | None:
    """None for text."""
    column = numerals.column
    if not column.is_list:
        if numerals.valid.all():
            return Feature(column.name)
        if not any_has(column.cells, r"\d"):
            return None
        if are_dates(column):
            return Feature(column.name, date=True)
    if length := usual_length(as_lists(column)):
        # 1|2 and (1) are more often codes, and 1,5 and 2,25 are no pairs for having a word among them.
        plainly = r"^\[" if length == 1 else r"^[\[({]|\d[.,]\d"
        if column.is_list or length > 2 or (any_has(column.cells, plainly) and not numerals.mostly):
            return Feature(column.name, length=length)
    elif column.is_list and len(column.rows):
        raise Refusal(
            f"{column.place}: its lists differ in length, so they are no vectors. Give them one length, or add it "
            "to dataset.ignore.",
            ignore=[*options.ignore, column.name],
        )
    return Feature(column.name) if numerals.mostly else None


def _doubt_number(numerals: Numerals, notes: list[str]) -> None:
    column = numerals.column
    if column.is_text and numerals.grouped and matches(column.cells, r"\d{1,3}([ ,]\d{3}){2}").all():
        notes.append(
            f"Warning: column {column.name!r} is read as one number, as in {column.cells[0].as_py()!r}. "
            "If each cell holds three, put it in brackets."
        )


def _doubt_text(numerals: Numerals, options: Options, notes: list[str]) -> None:
    """Numbers and one word, which is in most cells; or amounts with a unit in letters."""
    words = numerals.column.where(~numerals.valid).distinct[0]
    if len(words) > 2 and any_has(numerals.column.cells, r"\d[.,]\d") and _share_a_unit(words):
        notes.append(
            f"Warning: column {numerals.column.name!r} is read as categories, though it has amounts such as "
            f"{words[0][:60]!r}. For numbers, take the unit out of the cells."
        )
    if len(words) > 1 and matches(numerals.column.cells, UNCLEAR_DATE).all():
        notes.append(
            f"Warning: column {numerals.column.name!r} is read as categories. If {words[0]!r} is a date, write it "
            "with a year of four digits."
        )
    if len(words) == 1 and len(numerals.column.distinct[0]) > 2:
        key = override("missing_values", [*own_words(options.missing_values), *words])
        notes.append(
            f"Warning: column {numerals.column.name!r} is read as categories, though all but {words[0][:60]!r} are "
            f"numbers. If that means no value, set {key}."
        )


def _share_a_unit(words: Sequence[str]) -> bool:
    shapes = {re.sub(r"-?\d(?:[\d.,' ]*\d)?", "0", word) for word in words}
    return len(shapes) == 1 and bool(re.fullmatch(r"0\s\D+|\D+\s0", shapes.pop()))


def _of_text(column: Column, options: Options) -> Feature:
    categories = sorted({*map(folded, column.distinct[0])} - {""})
    if len(categories) > options.max_categories:
        raise Refusal(
            f"{column.place}: {len(categories):,} different texts, and dataset.max_categories="
            f"{options.max_categories}. Add it to dataset.ignore, or raise the limit.",
            ignore=[*options.ignore, column.name],
        )
    return Feature(column.name, categories)


def _read(
    column: Column,
    numerals: Numerals | None,
    feature: Feature,
    options: Options,
    marks: Marks,
    account: Account,
    hint: str,
) -> Block:
    """The block's feature also says how these cells were written. hint: what else to do about one that does not fit."""
    if numerals is None or feature.categories is not None:
        return Block(feature, _categories(column, feature.categories or [], account))
    cells, present = numerals.column, numerals.present
    if feature.date:
        days, day_first = read_dates(cells, options.day_first, feature.day_first, hint)
        return Block(replace(feature, day_first=day_first), spread(cells, present, days))
    if feature.length:
        return Block(feature, spread(cells, present, read_vectors(cells, as_lists(cells), feature.length, hint)))
    numerals.check(hint)
    unit, decimal = numerals.unit(), numerals.decimal(options.decimal, marks, feature.decimal)
    return Block(replace(feature, unit=unit, decimal=decimal), numerals.values(decimal, unit))


def _categories(column: Column, known: Sequence[str], account: Account) -> np.ndarray:
    words, which = column.distinct
    places = positions([*map(folded, words)], known)
    if unseen := [word for word, place in zip(words, places, strict=True) if word and place < 0]:
        account.notes.append(
            f"Column {column.name!r}: {(column.filled & (places[which] < 0)).sum():,} cells count as missing, "
            f"because the model has not seen their category: {some(unseen)}."
        )
    return places[which]
