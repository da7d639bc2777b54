"""Reads the feature columns of a node table into a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data.limits import check_matrix_size
from ...data.offsets import find_offsets, less_offsets, note_on_feature_offsets
from ...errors import DataError, DataWarning, Note
from ...wording import printable, short_list
from .advice import as_override
from .dates import read_dates, read_declared_dates
from .feature_kinds import advice_on_declaring, declared_feature, is_mostly_digits, recognize_feature
from .layout import Feature
from .numbers import DecimalMarks, NumericCells, decimal_marks, with_missing_rows
from .options import KindKey, Options
from .problems import Problems
from .reading_log import ReadingLog
from .spelling import fold_case, places_among, with_yes_and_no_as_digits
from .table import QUOTED_CHARACTERS, Column, matches
from .vectors import read_vectors


class FeatureBlock(NamedTuple):
    """Holds what one column adds to the feature matrix."""

    feature: Feature  # it also says how these cells were written
    values: np.ndarray  # (rows,) or (rows, length); for categories, each row's place among them or -1

    def is_empty_in(self, rows: np.ndarray) -> bool:
        """Says whether none of the rows for which `rows` holds has a value."""
        return self.feature.categories == [] or bool(np.isnan(self.values)[rows].all())

    def rounded(self) -> "FeatureBlock":
        """Returns the block as a model gets it: with its numbers in float32, less their offsets."""
        if self.feature.categories is not None:
            return self
        return FeatureBlock(self.feature, less_offsets(self.values, self.feature.offsets))

    @property
    def missing_share(self) -> float:
        """Returns the share of the rows that have no value, or a category that the feature lacks."""
        if self.feature.categories is not None:
            return float((self.values < 0).mean())
        return float(np.isnan(self.values).reshape(len(self.values), -1).all(axis=1).mean())


def find_features(
    columns: Sequence[Column],
    declared: Mapping[str, KindKey],
    is_seen: np.ndarray,
    options: Options,
    log: ReadingLog,
    problems: Problems,
) -> list[FeatureBlock]:
    """Decides what each column is, and reads it. Empty columns, those of names and those of no use are left out.

    Args:
        columns: The columns that have no other role.
        declared: For each column whose kind the user has stated, the key that states it.
        is_seen: For each row, whether training may see it. Only those rows decide a column's kind and categories.
        options: The user's options.
        log: The record of how each column was read.
        problems: The list that gets a problem for each column that cannot be read.
    """
    numeric_cells = {}
    for column in columns:
        key = declared.get(column.name)
        if key is None:
            numeric_cells[column] = NumericCells.of(column, options.missing_values)
        elif key != "categorical":
            numeric_cells[column] = _declared_cells(column, is_date=key == "dates", options=options, notes=log.notes)
    reader = _BlockReader.of(numeric_cells, options, log)

    blocks = []
    empty_columns = []
    unread_columns = []
    for column in columns:
        with problems.collecting():
            seen_cells = numeric_cells[column].where(is_seen) if column in numeric_cells else None
            if seen_cells is not None and not seen_cells.present.any():
                empty_columns.append(column)
                continue

            feature: Feature | None
            if seen_cells is not None and column.name not in declared:
                feature = recognize_feature(seen_cells, options, log.notes)
            else:
                feature = declared_feature(column.where(is_seen), declared[column.name], options)
            if feature is None:
                unread_columns.append(column)
                continue

            block = reader.read(column, feature, hint=_hint_on_unfit_cell(column, feature, options))
            if block.is_empty_in(is_seen):
                empty_columns.append(column)
            else:
                block = _with_training_facts(block, is_seen)
                blocks.append(block.rounded())
                log.add_feature(block.feature)
                if block.feature.offsets:
                    log.notes.append(note_on_feature_offsets(f"Column {column.name!r}", block.feature.offsets))

    log.left_out("empty" if is_seen.all() else "empty in the rows that training sees", empty_columns, advice="")
    _log_unread_columns(unread_columns, options, log)
    return blocks


def read_features(
    columns: Sequence[Column], features: Sequence[Feature], options: Options, log: ReadingLog, problems: Problems
) -> list[FeatureBlock]:
    """Reads each column as the trained model's own column was read, which the feature at the same place says."""
    pairs = list(zip(columns, features, strict=True))
    numeric_cells = {
        column: _cells_for_model(column, feature=feature, options=options, notes=log.notes)
        for column, feature in pairs
        if feature.categories is None
    }
    reader = _BlockReader.of(numeric_cells, options, log)
    blocks = []
    for column, feature in pairs:
        with problems.collecting():
            block = reader.read(column, feature, hint=".")
            _check_unit(column, block=block, trained_unit=feature.unit, notes=log.notes)
            blocks.append(block)
    return blocks


def category_places(column: Column, categories: Sequence[str], notes: list[Note]) -> np.ndarray:
    """Returns each row's place among the categories, or -1."""
    words, word_of_row = column.distinct
    word_places = places_among([fold_case(word) for word in words], categories)
    row_places = word_places[word_of_row]
    unseen = [word for word, place in zip(words, word_places, strict=True) if word and place < 0]
    if unseen:
        unseen_count = (column.filled & (row_places < 0)).sum()
        notes.append(
            DataWarning(
                f"Column {column.name!r}: {unseen_count:,} cells count as missing, "
                f"because the model has not seen their category: {short_list(unseen)}."
            )
        )
    return row_places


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
    def of(cls, numeric_cells: dict[Column, NumericCells], options: Options, log: ReadingLog) -> "_BlockReader":
        return cls(numeric_cells=numeric_cells, marks=decimal_marks(numeric_cells.values()), options=options, log=log)

    def read(self, column: Column, feature: Feature, hint: str) -> FeatureBlock:
        """Reads a column as that feature. `hint` ends the sentence that says what to do about a cell that is unfit."""
        if feature.categories is not None:
            return FeatureBlock(feature, category_places(column, feature.categories, self.log.notes))

        cells = self.numeric_cells[column]
        if feature.date and feature.declared:
            days = read_declared_dates(cells.column, self.options)
            if days is not None:
                return FeatureBlock(feature, with_missing_rows(cells.column, cells.present, days))
        if feature.date:
            no_date = "{} is not a date like the others in its column. Correct it or leave it empty" + hint
            days, day_first = read_dates(
                cells.column, self.options, trained_day_first=feature.day_first, no_date=no_date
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


def _declared_cells(column: Column, is_date: bool, options: Options, notes: list[Note]) -> NumericCells:
    """Returns the cells that hold a value, of a column in dataset.dates or dataset.numeric."""
    if is_date:
        as_text = replace(column, values=column.written)  # a file may store 20240531 as a number
        return NumericCells.of(as_text, options.missing_values)
    if column.stored_type == "bool":
        column = with_yes_and_no_as_digits(column)
    cells = NumericCells.of(column, options.missing_values)
    if not column.is_text:
        return cells

    lacks_digit = cells.present & ~matches(column.cells, r"(?s).*\p{Nd}.*")
    if not lacks_digit.any():
        return cells
    examples = short_list([repr(word[:QUOTED_CHARACTERS]) for word in column.where(lacks_digit).distinct.words])
    notes.append(
        f"Column {column.name!r}: {lacks_digit.sum():,} cells count as missing, because they have no digit: {examples}."
    )
    present = cells.present & ~lacks_digit
    return replace(cells, column=column.where(present), present=present)


def _cells_for_model(column: Column, feature: Feature, options: Options, notes: list[Note]) -> NumericCells:
    """Returns the cells that hold a value, of a column that a trained model reads as numbers, dates or vectors."""
    may_be_flag = feature.is_flag is not False and not feature.date and not feature.length
    if may_be_flag:
        with_digits = with_yes_and_no_as_digits(column)
        # A model that does not record its flags gets the digits only if the column holds nothing else.
        if feature.is_flag or matches(NumericCells.of(with_digits, options.missing_values).column.cells, "[01]").all():
            column = with_digits
    if feature.declared:
        return _declared_cells(column, is_date=feature.date, options=options, notes=notes)
    return NumericCells.of(column, options.missing_values)


def _with_training_facts(block: FeatureBlock, is_seen: np.ndarray) -> FeatureBlock:
    """Returns the block with a feature that records its offsets, and what later tables are compared with."""
    feature, values = block
    is_number = feature.categories is None and not feature.date and not feature.length
    is_flag = is_number and bool(((values == 0) | (values == 1) | np.isnan(values)).all())
    offsets = find_offsets(values, is_seen) if feature.categories is None else None
    return FeatureBlock(replace(feature, is_flag=is_flag, offsets=offsets, empty_share=block.missing_share), values)


def _hint_on_unfit_cell(column: Column, feature: Feature, options: Options) -> str:
    """Returns the end of the sentence that starts "Correct it or leave it empty"."""
    if feature.declared:
        return ", or add it to dataset.missing_values."
    as_categories = as_override("categorical", [*options.categorical, column.name])
    hint = f", add it to dataset.missing_values, or set {as_categories}."
    if not feature.date and not feature.length:
        hint += f" With {as_override('numeric', [*options.numeric, column.name])}, any cell without a digit is missing."
    return hint


def _log_unread_columns(columns: Sequence[Column], options: Options, log: ReadingLog) -> None:
    """Records why these columns became no feature: for their type, or else as names."""
    name_columns = []
    for column in columns:
        if column.unusable_type is None:
            name_columns.append(column)
            continue
        log.left_out("a type that cannot be used", [column])
        log.notes.append(
            DataWarning(
                f"column {column.name!r} is left out, because its Parquet type cannot be used: "
                f"{printable(column.unusable_type)}. Store it as numbers, text or lists of numbers, or set "
                f"{as_override('ignore', [*options.ignore, column.name])}."
            )
        )
    if name_columns:
        log.left_out("text that differs in nearly every row", name_columns, _advice_on_names(name_columns[0], options))


def _advice_on_names(column: Column, options: Options) -> str:
    overrides = as_override("categorical", [*options.categorical, column.name])
    category_count = len(column.distinct.words)
    if category_count > options.max_categories:
        overrides += f" dataset.max_categories={category_count}"
    advice = (
        f"To read its words, set {as_override('text', [*options.text, column.name])}. "
        f"For numbers, remove any unit and give lists one length; for categories, write {overrides}."
    )
    if is_mostly_digits(column):
        advice += f" {advice_on_declaring(column, options)}"
    return advice


def _check_unit(column: Column, block: FeatureBlock, trained_unit: str | None, notes: list[Note]) -> None:
    """Refuses a column whose unit differs from that in training.

    If only one of the two has a unit, the column is accepted. If that unit is %, there is a warning too.
    """
    unit = block.feature.unit
    if unit == trained_unit or np.isnan(block.values).all():
        return
    change = f"{column.place} has the unit {unit or 'none'}, and the model's had {trained_unit or 'none'}"
    if unit and trained_unit:
        raise DataError(f"{change}. Convert it.")
    if "%" in (unit, trained_unit):
        notes.append(DataWarning(f"{change}. 25% is read as 0.25."))
