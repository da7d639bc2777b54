"""A label column → classes."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from ..errors import DataError
from .advice import as_override, short_list, shown
from .options import Options
from .spelling import NO_VALUE_WORDS, extra_missing_words, places_among, plain_spelling
from .table import Column, as_numpy

MAX_CLASSES = 1000
# Each may yet be a class. The last are a spreadsheet's errors.
_SUSPECT = re.compile(r"unknown|undefined|-1|none|nil|unlabell?ed|missing|[-–—.?]+|n\.a\.?|nat|#[\w/]+[!?]")


def find_classes(column: Column, options: Options, notes: list[str]) -> tuple[list[str], np.ndarray]:
    """The classes' names, each as most rows write it, and every row's class or -1."""
    words, which = column.distinct
    counts = np.bincount(which, minlength=len(words))
    blank = _blank(words, options)
    groups = defaultdict(list)
    for at in sorted(np.flatnonzero(~blank), key=lambda at: (-counts[at], len(words[at]), words[at])):
        groups[words[at] if options.exact_labels else plain_spelling(words[at])].append(at)
    if len(groups) > MAX_CLASSES:
        raise DataError(
            f"{column.place}: {len(groups):,} classes; the limit is {MAX_CLASSES:,}. Check dataset.label_column."
        )
    # In natural order, so that classes 0 to 14 keep their numbers.
    classes = sorted(groups.values(), key=lambda group: _natural(words[group[0]]))
    places = np.full(len(words), -1)
    for number, group in enumerate(classes):
        places[group] = number
    names = [_most_written(column, which == group[0]) for group in classes]
    notes.append(
        "Classes: " + short_list([f"{n} ({counts[group].sum():,})" for n, group in zip(names, classes, strict=True)])
    )
    if options.exact_labels:
        return names, places[which]
    if nothing := [at for at in np.flatnonzero(blank) if words[at]]:
        notes.append(
            f"{counts[nothing].sum():,} nodes labelled {short_list([words[at] for at in nothing])} count as unlabelled. "
            "If that is a class, set dataset.exact_labels=true."
        )
    if merged := [" = ".join(words[at] for at in group) for group in classes if len(group) > 1]:
        notes.append(
            f"Spellings of one class: {short_list(merged)}. To keep them apart, set dataset.exact_labels=true."
        )
    notes += [
        f"Warning: {shown(name)} is a class, and will be predicted. If it means that there is no label, "
        f"set {as_override('missing_values', [*extra_missing_words(options.missing_values), name])}."
        + " That also makes it a missing value in numeric features."
        * (plain_spelling(name) == "-1")
        for name in names
        if _SUSPECT.fullmatch(plain_spelling(name))
    ]
    return names, places[which]


def read_labels(column: Column, classes: Sequence[str], options: Options, notes: list[str]) -> np.ndarray:
    """Every row's place among a model's classes, or -1."""
    words, which = column.distinct
    places = places_among(words, classes)
    if unseen := sorted(words[at] for at in np.flatnonzero((places < 0) & ~_blank(words, options))):
        notes.append(f"Labels that the model does not know count as no label: {short_list(unseen)}.")
    return places[which]


def has_labels(column: Column, options: Options) -> bool:
    return not _blank(column.distinct[0], options).all()


def labels_all_differ(column: Column, options: Options) -> bool:
    """As in Gephi's Label, which is a node's name."""
    words, which = column.distinct
    labels = column.where(~_blank(words, options)[which])
    return labels.nearly_unique or 3 < len(labels.rows) == len(labels.distinct[0])


def _blank(words: Sequence[str], options: Options) -> np.ndarray:
    nothing = {""} if options.exact_labels else {"", *NO_VALUE_WORDS, *map(plain_spelling, options.missing_values)}
    return np.array([plain_spelling(word) in nothing and word != "Na" for word in words], bool)  # Na is sodium


def _natural(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _most_written(column: Column, rows: np.ndarray) -> str:
    forms, counts = pc.value_counts(column.written.filter(rows)).flatten()
    return forms[int(as_numpy(counts).argmax())].as_py()
