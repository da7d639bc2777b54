"""Reads a label column into classes, or into numbers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ...errors import DataError, DataWarning, Note
from ...wording import printable, short_list
from .advice import as_override
from .numbers import NumericCells
from .options import Options
from .spelling import NO_VALUE_WORDS, extra_missing_words, places_among, plain_spelling
from .table import Column, any_contains, as_numpy, matches, text_array

MAX_CLASSES = 1000

# Each of these may yet be a class. The last are a spreadsheet's errors, such as #REF!.
_MAY_MEAN_NO_LABEL = re.compile(r"unknown|undefined|-1|none|nil|unlabell?ed|missing|[-–—.?]+|n\.a\.?|nat|#[\w/]+[!?]")
_SODIUM = "Na"  # is a class, unlike NA
_MOST_LABELS_THAT_DIFFER_BY_CHANCE = 3
_SORTED_DIGITS = 20
_FEWEST_CLASSES_TO_BE_AMOUNTS = 10
_SHARE_OF_NUMBERS_AMONG_AMOUNTS = 0.8
_WIDEST_MEAN_GAP_BETWEEN_CODES = 4

Spellings = list[int]  # the places, among a column's distinct words, of those that name one class


def find_classes(column: Column, options: Options, notes: list[Note]) -> tuple[list[str], np.ndarray]:
    """Returns the names of the classes, each as most rows write it, and every row's class or -1."""
    words, word_of_row = column.distinct
    row_counts = np.bincount(word_of_row, minlength=len(words))
    is_blank = _means_no_label(words, options)
    classes = _group_spellings(words, row_counts=row_counts, is_blank=is_blank, exact=options.exact_labels)
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"{column.place}: {len(classes):,} classes; the limit is {MAX_CLASSES:,}. Check dataset.label_column."
        )
    # The order is the natural one, so that the classes 0 to 14 keep their numbers.
    classes.sort(key=lambda spellings: _natural_sort_key(words[spellings[0]]))

    class_of_word = np.full(len(words), -1)
    names = []
    names_with_sizes = []
    for number, spellings in enumerate(classes):
        class_of_word[spellings] = number
        name = _most_written_form(column, rows=word_of_row == spellings[0])
        names.append(name)
        names_with_sizes.append(f"{name} ({row_counts[spellings].sum():,})")

    notes.append(f"Classes: {short_list(names_with_sizes)}")
    if not options.exact_labels:
        notes += _notes_on_unlabelled(words, row_counts, is_blank)
        notes += _notes_on_merged_spellings(words, classes)
        notes += _notes_on_doubtful_classes(names, options)
        notes += _notes_on_amounts(column, names)
    return names, class_of_word[word_of_row]


def read_labels(column: Column, class_names: Sequence[str], options: Options, notes: list[Note]) -> np.ndarray:
    """Returns every row's place among a trained model's classes, or -1."""
    words, word_of_row = column.distinct
    class_of_word = places_among(words, class_names)
    is_unknown = (class_of_word < 0) & ~_means_no_label(words, options)
    unknown = sorted(words[index] for index in np.flatnonzero(is_unknown))
    if unknown:
        notes.append(DataWarning(f"labels that the model does not know count as no label: {short_list(unknown)}."))
    return class_of_word[word_of_row]


def read_amounts(
    column: Column, options: Options, notes: list[Note], trained_decimal_mark: str | None = None
) -> tuple[np.ndarray, str | None]:
    """Returns every row's number or NaN, and the decimal mark that the column has."""
    cells = NumericCells.of(column, options.missing_values)
    no_number = (
        "{} is not a number, and dataset.task=regression needs one. Correct it or leave it empty. "
        "To predict classes, train without dataset.task."
    )
    cells.column.refuse(cells.column.filled if column.is_list else ~cells.valid, no_number)
    unit = cells.find_unit()
    decimal_mark = cells.find_decimal_mark(options.decimal, marks={}, trained=trained_decimal_mark)
    if unit == "%":
        notes.append("The labels are percentages, and are read and predicted as fractions: 25% is 0.25.")
    return cells.values(decimal_mark, unit), decimal_mark


def has_labels(column: Column, options: Options) -> bool:
    """Says whether any row has a label."""
    return not _means_no_label(column.distinct.words, options).all()


def rows_with_label(column: Column, options: Options) -> np.ndarray:
    """Says for each row whether it has a label."""
    words, word_of_row = column.distinct
    return ~_means_no_label(words, options)[word_of_row]


def labels_all_differ(column: Column, options: Options) -> bool:
    """Says whether all labels differ, or nearly all, as in Gephi's column Label, which holds a node's name."""
    labelled = column.where(rows_with_label(column, options))
    if labelled.nearly_unique:
        return True
    count = len(labelled.rows)
    return count > _MOST_LABELS_THAT_DIFFER_BY_CHANCE and len(labelled.distinct.words) == count


def _means_no_label(words: Sequence[str], options: Options) -> np.ndarray:
    blanks = {""}
    if not options.exact_labels:
        blanks.update(NO_VALUE_WORDS)
        blanks.update(plain_spelling(word) for word in options.missing_values)
    is_blank = np.array([plain_spelling(word) in blanks for word in words], bool)
    if _SODIUM in words and _SODIUM not in options.missing_values:
        is_blank[words.index(_SODIUM)] = False
    return is_blank


def _group_spellings(
    words: Sequence[str], row_counts: np.ndarray, is_blank: np.ndarray, exact: bool
) -> list[Spellings]:
    """Returns the spellings of each class, with the most frequent first."""
    most_frequent_first = sorted(
        np.flatnonzero(~is_blank).tolist(), key=lambda index: (-row_counts[index], len(words[index]), words[index])
    )
    spellings_by_class = defaultdict(list)
    for index in most_frequent_first:
        key = words[index] if exact else plain_spelling(words[index])
        spellings_by_class[key].append(index)
    return list(spellings_by_class.values())


def _natural_sort_key(name: str) -> tuple[str, str]:
    """Returns a key by which "class 2" comes before "class 10"."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_SORTED_DIGITS), name)
    return padded, name


def _most_written_form(column: Column, rows: np.ndarray) -> str:
    """Returns the text that most of these rows have, with the user's own spaces and accents."""
    forms, counts = pc.value_counts(column.written.filter(rows)).flatten()
    return forms[int(as_numpy(counts).argmax())].as_py()


def _notes_on_unlabelled(words: Sequence[str], row_counts: np.ndarray, is_blank: np.ndarray) -> list[Note]:
    written_blanks = [index for index in np.flatnonzero(is_blank).tolist() if words[index]]
    if not written_blanks:
        return []
    listed = short_list([words[index] for index in written_blanks])
    return [
        f"{row_counts[written_blanks].sum():,} nodes labelled {listed} count as unlabelled. "
        "If that is a class, set dataset.exact_labels=true."
    ]


def _notes_on_merged_spellings(words: Sequence[str], classes: Sequence[Spellings]) -> list[Note]:
    merged = []
    for spellings in classes:
        if len(spellings) > 1:
            merged.append(" = ".join(words[index] for index in spellings))
    if not merged:
        return []
    return [f"Spellings of one class: {short_list(merged)}. To keep them apart, set dataset.exact_labels=true."]


def _notes_on_amounts(column: Column, names: Sequence[str]) -> list[Note]:
    if len(names) < _FEWEST_CLASSES_TO_BE_AMOUNTS:
        return []
    classes = replace(column, values=text_array(names), rows=np.arange(len(names)))
    cells = NumericCells.of(classes, missing_values=())
    numbers = cells.column.where(cells.valid)
    if len(numbers.rows) < _SHARE_OF_NUMBERS_AMONG_AMOUNTS * len(names) or not _look_like_amounts(numbers):
        return []
    return [
        DataWarning(
            f"the label {column.name!r} looks like an amount, but each of its {len(names):,} values is read as a "
            "class, in no order. To predict the amount, set dataset.task=regression. If they are classes, "
            "dataset.exact_labels=true ends this warning."
        )
    ]


def _look_like_amounts(numbers: Column) -> bool:
    """Says whether the numbers have a fraction or a unit, or else are unlike codes: far apart, and of many widths."""
    if any_contains(numbers.cells, r"[\p{Sc}%]") or not matches(numbers.cells, r"[+-]?\d+(?:\.0+)?").all():
        return True
    words = numbers.distinct.words
    values = [float(word) for word in words]
    have_one_width = len({len(word) for word in words}) == 1
    return not have_one_width and max(values) - min(values) > _WIDEST_MEAN_GAP_BETWEEN_CODES * len(values)


def _notes_on_doubtful_classes(names: Sequence[str], options: Options) -> list[Note]:
    notes: list[Note] = []
    for name in names:
        spelling = plain_spelling(name)
        if not _MAY_MEAN_NO_LABEL.fullmatch(spelling):
            continue
        override = as_override("missing_values", [*extra_missing_words(options.missing_values), name])
        note = (
            f"{printable(name)} is a class, and will be predicted. If it means that there is no label, set {override}."
        )
        if spelling == "-1":
            note += " That also makes it a missing value in numeric features."
        notes.append(DataWarning(note))
    return notes


def labels_of_all_nodes(row_labels: np.ndarray, node_count: int) -> np.ndarray:
    """Returns the labels of the table's rows, followed by no label for each node that only the edges name."""
    are_numbers = row_labels.dtype.kind == "f"
    labels = np.full(node_count, np.nan, row_labels.dtype) if are_numbers else np.full(node_count, -1, np.int64)
    labels[: len(row_labels)] = row_labels
    return labels
