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
from .advice import as_override, short_list
from .dates import UNCLEAR_DATE, are_dates, read_dates
from .numbers import DecimalMarks, NumericCells, decimal_marks, with_missing_rows
from .options import Options
from .problems import Problems, Refusal
from .reading_log import ReadingLog
from .spelling import extra_missing_words, fold_case, places_among
from .table import Column, any_contains, matches
from .vectors import as_lists, read_vectors, usual_length


class FeatureBlock(NamedTuple):
    feature: Feature
    values: np.ndarray  # (rows,) or (rows, length); for categories, each row's place among them or -1


def find_features(
    columns: Sequence[Column], categorical: Collection[str], options: Options, log: ReadingLog, problems: Problems
) -> list[FeatureBlock]:
    """Decides what each column is, and reads it."""
    numerals = {one: NumericCells.of(one, options.missing_values) for one in columns if one.name not in categorical}
    marks, blocks, names, empty = decimal_marks(numerals.values()), [], [], []
    for column in columns:
        with problems.collecting():
            feature = _of_numbers(numerals[column], options) if column in numerals else None
            if feature is None and column in numerals and column.nearly_unique:
                names.append(column)
                continue
            if feature is None and column in numerals:
                _doubt_text(numerals[column], options, log.notes)
            feature = feature or _of_text(column, options)
            if feature.categories is None and not feature.length:
                _doubt_number(numerals[column], log.notes)
            hint = (
                f", add it to dataset.missing_values, or set {as_override('categorical', [*categorical, column.name])}."
            )
            block = _read(column, numerals.get(column), feature, options, marks, log, hint)
            if feature.categories == [] or np.isnan(block.values).all():
                empty.append(column)
            else:
                blocks.append(block)
                log.add_feature(block.feature)
    log.left_out("empty", empty, "")
    if names:
        keys = [as_override("categorical", [*categorical, names[0].name])]
        if (needed := len(names[0].distinct[0])) > options.max_categories:
            keys.append(f"dataset.max_categories={needed}")
        advice = f"For numbers, remove any unit and give lists one length; for categories, write {' '.join(keys)}."
        log.left_out("text that differs in nearly every row", names, advice)
    return blocks


def read_features(
    columns: Sequence[Column], features: Sequence[Feature], options: Options, log: ReadingLog, problems: Problems
) -> list[FeatureBlock]:
    """Reads each column as a model's own was read."""
    pairs = list(zip(columns, features, strict=True))
    numerals = {
        one: NumericCells.of(one, options.missing_values) for one, feature in pairs if feature.categories is None
    }
    marks, blocks = decimal_marks(numerals.values()), []
    for column, feature in pairs:
        with problems.collecting():
            blocks.append(_read(column, numerals.get(column), feature, options, marks, log, "."))
            units = [feature.unit, blocks[-1].feature.unit]
            if units[0] != units[1] and not np.isnan(blocks[-1].values).all():
                change = f"{column.place} has the unit {units[1] or 'none'}, and the model's had {units[0] or 'none'}"
                if all(units):
                    raise DataError(f"{change}. Convert it.")
                log.notes += [f"Warning: {change}. 25% is read as 0.25."] * ("%" in units)
    return blocks


def feature_matrix(blocks: Sequence[FeatureBlock], nodes: int, file: str) -> torch.Tensor:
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


def _of_numbers(numerals: NumericCells, options: Options) -> Feature | None:
    """None for text."""
    column = numerals.column
    if not column.is_list:
        if numerals.valid.all():
            return Feature(column.name)
        if not any_contains(column.cells, r"\d"):
            return None
        if are_dates(column):
            return Feature(column.name, date=True)
    if length := usual_length(as_lists(column)):
        # 1|2 and (1) are more often codes, and 1,5 and 2,25 are no pairs for having a word among them.
        plainly = r"^\[" if length == 1 else r"^[\[({]|\d[.,]\d"
        if column.is_list or length > 2 or (any_contains(column.cells, plainly) and not numerals.mostly_numbers):
            return Feature(column.name, length=length)
    elif column.is_list and len(column.rows):
        raise Refusal(
            f"{column.place}: its lists differ in length, so they are no vectors. Give them one length, or add it "
            "to dataset.ignore.",
            ignore=[*options.ignore, column.name],
        )
    return Feature(column.name) if numerals.mostly_numbers else None


def _doubt_number(numerals: NumericCells, notes: list[str]) -> None:
    column = numerals.column
    if column.is_text and numerals.is_formatted and matches(column.cells, r"\d{1,3}([ ,]\d{3}){2}").all():
        notes.append(
            f"Warning: column {column.name!r} is read as one number, as in {column.cells[0].as_py()!r}. "
            "If each cell holds three, put it in brackets."
        )


def _doubt_text(numerals: NumericCells, options: Options, notes: list[str]) -> None:
    """Numbers and one word, which is in most cells; or amounts with a unit in letters."""
    words = numerals.column.where(~numerals.valid).distinct[0]
    if len(words) > 2 and any_contains(numerals.column.cells, r"\d[.,]\d") and _share_a_unit(words):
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
        key = as_override("missing_values", [*extra_missing_words(options.missing_values), *words])
        notes.append(
            f"Warning: column {numerals.column.name!r} is read as categories, though all but {words[0][:60]!r} are "
            f"numbers. If that means no value, set {key}."
        )


def _share_a_unit(words: Sequence[str]) -> bool:
    shapes = {re.sub(r"-?\d(?:[\d.,' ]*\d)?", "0", word) for word in words}
    return len(shapes) == 1 and bool(re.fullmatch(r"0\s\D+|\D+\s0", shapes.pop()))


def _of_text(column: Column, options: Options) -> Feature:
    categories = sorted({*map(fold_case, column.distinct[0])} - {""})
    if len(categories) > options.max_categories:
        raise Refusal(
            f"{column.place}: {len(categories):,} different texts, and dataset.max_categories="
            f"{options.max_categories}. Add it to dataset.ignore, or raise the limit.",
            ignore=[*options.ignore, column.name],
        )
    return Feature(column.name, categories)


def _read(
    column: Column,
    numerals: NumericCells | None,
    feature: Feature,
    options: Options,
    marks: DecimalMarks,
    log: ReadingLog,
    hint: str,
) -> FeatureBlock:
    """The block's feature also says how these cells were written. hint: what else to do about one that does not fit."""
    if numerals is None or feature.categories is not None:
        return FeatureBlock(feature, _categories(column, feature.categories or [], log))
    cells, present = numerals.column, numerals.present
    if feature.date:
        days, day_first = read_dates(cells, options.day_first, feature.day_first, hint)
        return FeatureBlock(replace(feature, day_first=day_first), with_missing_rows(cells, present, days))
    if feature.length:
        return FeatureBlock(feature, with_missing_rows(cells, present, read_vectors(cells, feature.length, hint)))
    numerals.check(hint)
    unit, decimal = numerals.find_unit(), numerals.find_decimal_mark(options.decimal, marks, feature.decimal)
    return FeatureBlock(replace(feature, unit=unit, decimal=decimal), numerals.values(decimal, unit))


def _categories(column: Column, known: Sequence[str], log: ReadingLog) -> np.ndarray:
    words, which = column.distinct
    places = places_among([*map(fold_case, words)], known)
    if unseen := [word for word, place in zip(words, places, strict=True) if word and place < 0]:
        log.notes.append(
            f"Column {column.name!r}: {(column.filled & (places[which] < 0)).sum():,} cells count as missing, "
            f"because the model has not seen their category: {short_list(unseen)}."
        )
    return places[which]
