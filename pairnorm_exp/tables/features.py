"""Reads the feature columns of a node table into a matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import DataError
from ..plan.records import Feature
from .advice import as_override, short_list
from .dates import read_dates
from .feature_kinds import categorical_feature, recognize_feature
from .limits import check_matrix_size
from .numbers import DecimalMarks, NumericCells, decimal_marks, with_missing_rows
from .options import Options
from .problems import Problems
from .reading_log import ReadingLog
from .spelling import fold_case, places_among
from .table import Column
from .vectors import read_vectors


class FeatureBlock(NamedTuple):
    """Holds what one column adds to the feature matrix."""

    feature: Feature  # it also says how these cells were written
    values: np.ndarray  # (rows,) or (rows, length); for categories, each row's place among them or -1

    @property
    def is_empty(self) -> bool:
        return self.feature.categories == [] or bool(np.isnan(self.values).all())


def find_features(
    columns: Sequence[Column], categorical: Collection[str], options: Options, log: ReadingLog, problems: Problems
) -> list[FeatureBlock]:
    """Decides what each column is, and reads it. Empty columns and columns of names are left out.

    Args:
        columns: The columns that have no other role.
        categorical: The names of those that the user wants as categories, whatever they hold.
        options: The user's options.
        log: The record of how each column was read.
        problems: The list that gets a problem for each column that cannot be read.
    """
    reader = _BlockReader.of([column for column in columns if column.name not in categorical], options, log)
    blocks = []
    empty_columns = []
    name_columns = []
    for column in columns:
        with problems.collecting():
            feature: Feature | None
            if column.name in categorical:
                feature = categorical_feature(column, options)
            else:
                feature = recognize_feature(reader.numeric_cells[column], options, log.notes)
            if feature is None:
                name_columns.append(column)
                continue

            as_categories = as_override("categorical", [*categorical, column.name])
            block = reader.read(column, feature, hint=f", add it to dataset.missing_values, or set {as_categories}.")
            if block.is_empty:
                empty_columns.append(column)
            else:
                blocks.append(block)
                log.add_feature(block.feature)

    log.left_out("empty", empty_columns, advice="")
    if name_columns:
        advice = _advice_on_names(name_columns[0], categorical, options)
        log.left_out("text that differs in nearly every row", name_columns, advice)
    return blocks


def read_features(
    columns: Sequence[Column], features: Sequence[Feature], options: Options, log: ReadingLog, problems: Problems
) -> list[FeatureBlock]:
    """Reads each column as the trained model's own column was read, which the feature at the same place says."""
    pairs = list(zip(columns, features, strict=True))
    reader = _BlockReader.of([column for column, feature in pairs if feature.categories is None], options, log)
    blocks = []
    for column, feature in pairs:
        with problems.collecting():
            block = reader.read(column, feature, hint=".")
            _check_unit(column, block=block, trained_unit=feature.unit, notes=log.notes)
            blocks.append(block)
    return blocks


def feature_matrix(blocks: Sequence[FeatureBlock], node_count: int, file: str) -> np.ndarray:
    """Returns the blocks side by side as (nodes, features) float32, with categories one-hot.

    A missing value is NaN, as are all values of the nodes past the table's rows. Without any block, the matrix has one
    column, which is all missing.
    """
    total_width = sum(block.feature.width for block in blocks)
    check_matrix_size(node_count, total_width, file)
    matrix = np.full((node_count, max(1, total_width)), np.nan, np.float32)
    start = 0
    for feature, values in blocks:
        end = start + feature.width
        if feature.categories is None:
            matrix[: len(values), start:end] = values.reshape(-1, feature.width)
        else:
            known_rows = np.flatnonzero(values >= 0)
            matrix[known_rows, start:end] = values[known_rows, None] == np.arange(feature.width)
        start = end
    return matrix


@dataclass(frozen=True)
class _BlockReader:
    """Reads the columns of one table. They are read together, because one may show the decimal mark of another."""

    numeric_cells: dict[Column, NumericCells]
    marks: DecimalMarks
    options: Options
    log: ReadingLog

    @classmethod
    def of(cls, maybe_numeric: Sequence[Column], options: Options, log: ReadingLog) -> "_BlockReader":
        numeric_cells = {column: NumericCells.of(column, options.missing_values) for column in maybe_numeric}
        return cls(numeric_cells=numeric_cells, marks=decimal_marks(numeric_cells.values()), options=options, log=log)

    def read(self, column: Column, feature: Feature, hint: str) -> FeatureBlock:
        """Reads a column as that feature. `hint` ends the sentence that says what to do about a cell that is unfit."""
        if feature.categories is not None:
            return FeatureBlock(feature, self._category_places(column, feature.categories))

        cells = self.numeric_cells[column]
        if feature.date:
            days, day_first = read_dates(
                cells.column, given_day_first=self.options.day_first, trained_day_first=feature.day_first, hint=hint
            )
            values = with_missing_rows(cells.column, cells.present, days)
            return FeatureBlock(replace(feature, day_first=day_first), values)
        if feature.length:
            vectors = read_vectors(cells.column, feature.length, hint)
            return FeatureBlock(feature, with_missing_rows(cells.column, cells.present, vectors))

        cells.check(hint)
        unit = cells.find_unit()
        decimal_mark = cells.find_decimal_mark(self.options.decimal, self.marks, trained=feature.decimal)
        return FeatureBlock(replace(feature, unit=unit, decimal=decimal_mark), cells.values(decimal_mark, unit))

    def _category_places(self, column: Column, categories: Sequence[str]) -> np.ndarray:
        words, word_of_row = column.distinct
        word_places = places_among([fold_case(word) for word in words], categories)
        row_places = word_places[word_of_row]
        unseen = [word for word, place in zip(words, word_places, strict=True) if word and place < 0]
        if unseen:
            unseen_count = (column.filled & (row_places < 0)).sum()
            self.log.notes.append(
                f"Column {column.name!r}: {unseen_count:,} cells count as missing, "
                f"because the model has not seen their category: {short_list(unseen)}."
            )
        return row_places


def _advice_on_names(column: Column, categorical: Collection[str], options: Options) -> str:
    overrides = as_override("categorical", [*categorical, column.name])
    category_count = len(column.distinct.words)
    if category_count > options.max_categories:
        overrides += f" dataset.max_categories={category_count}"
    return f"For numbers, remove any unit and give lists one length; for categories, write {overrides}."


def _check_unit(column: Column, block: FeatureBlock, trained_unit: str | None, notes: list[str]) -> None:
    """Refuses another unit than the model's. A currency may come or go; if a percent sign does, it gets a warning."""
    unit = block.feature.unit
    if unit == trained_unit or np.isnan(block.values).all():
        return
    change = f"{column.place} has the unit {unit or 'none'}, and the model's had {trained_unit or 'none'}"
    if unit and trained_unit:
        raise DataError(f"{change}. Convert it.")
    if "%" in (unit, trained_unit):
        notes.append(f"Warning: {change}. 25% is read as 0.25.")
