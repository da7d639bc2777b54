"""Guesses which column the user meant as the ids, the labels, an edge's end or its weight."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import Note
from .advice import as_override
from .dates import are_dates
from .numbers import NumericCells
from .options import Options
from .table import Column, Table, any_contains, canonical_name, distinct_texts, is_in

END_ROLES = ("source", "target")

# These are the names that other programs and public collections use, by role.
_USUAL_NAMES = {
    "id": r"(.*:)?id(\(.*\))?|(node|vertex) ?(id)?|(numeric|new) id",
    "label": r"(node )?(class|target|labels?|y|category|group)(:\w+)?|(.*:)label",
    "source": r"(.*:)start id(\(.*\))?|(from|src|source|start|head|u)( ?node)?( ?id)?|.*(id|node) ?1",
    "target": r"(.*:)end id(\(.*\))?|(to|dst|dest|destination|target|end|tail|v)( ?node)?( ?id)?|.*(id|node) ?2",
}
_MOST_LIKELY_CLASSES = 50


def is_usual_name(name: str, role: str) -> bool:
    """Says whether other programs give that name to a column in the role of "id", "label", "source" or "target"."""
    return bool(re.fullmatch(_USUAL_NAMES[role], canonical_name(name)))


def guess_id_column(table: Table, mentioned_ids: pa.Array) -> Column | None:
    """Returns the column that has most of the edges' ids, or else one with a usual name for ids, or else None."""
    usually_named = [column for column in table.columns if is_usual_name(column.name, "id")]
    best, _ = column_with_most_ids([*usually_named, *table.columns], mentioned_ids)  # the first wins a tie
    if best is None and usually_named:
        return usually_named[0]
    return best


def column_with_most_ids(columns: Sequence[Column], ids: pa.Array) -> tuple[Column | None, int]:
    """Returns, of the columns in which no value is absent or repeats, the one with most of the ids, and how many."""
    best = None
    best_count = 0
    for column in columns:
        if column.is_list or not column.filled.all() or len(pc.unique(column.values)) < len(column.rows):
            continue
        count = int(is_in(ids, column.cells).sum())
        if count > best_count:
            best = column
            best_count = count
    return best, best_count


def guess_end_column(role: str, node_tables: Sequence[Table], edges: Table, options: Options) -> Column | None:
    """Returns the column of the edge table that is likeliest to be the "source" or the "target", or None."""
    sources = [column for column in edges.columns if is_usual_name(column.name, "source")]
    targets = [column for column in edges.columns if is_usual_name(column.name, "target")]
    if sources and targets:
        return sources[0] if role == "source" else targets[0]

    candidates = edges.columns
    if len(candidates) > len(END_ROLES):
        likely_ids = distinct_texts([table.columns[0] for table in node_tables if table.columns])
        candidates = [column for column in candidates if 2 * is_in(column.cells, likely_ids).sum() > len(edges)]
    if len(candidates) != len(END_ROLES):
        return None
    other_end = edges.find(options.target_column if role == "source" else options.source_column)
    free = [column for column in candidates if column is not other_end]
    return free[0] if role == "source" else free[-1]


def may_be_classes(column: Column) -> bool:
    """Says whether a column has a few different values, which on average at least two rows share."""
    if column.is_list:
        return False
    different_values = len(pc.unique(column.values.filter(column.filled)))
    return 2 <= different_values <= min(_MOST_LIKELY_CLASSES, column.filled.sum() / 2)


def guess_label_column(candidates: Sequence[Column]) -> Column | None:
    """Returns the only candidate with a usual name for labels, or else the only one of words, or else the only one."""
    usually_named = [column for column in candidates if is_usual_name(column.name, "label")]
    with_words = [column for column in candidates if _has_words(column)]
    for shortlist in (usually_named, with_words, candidates):
        if len(shortlist) == 1:
            return shortlist[0]
    return None


def notes_on_unused_weights(unused_columns: Sequence[Column]) -> list[Note]:
    """Returns a note if one of an edge table's unused columns may hold weights."""
    columns = _without_empty_or_id_columns(unused_columns)
    if any(column.is_text and any_contains(column.cells, r"""['"]weight['"]:""") for column in columns):
        return ["The weights among the edges' attributes, as in {'weight': 2}, are not used. Give them a column."]
    likely = _guess_weight_column(columns)
    if likely is None:
        return []
    override = as_override("weight_column", likely.name)
    return [f"The edges' column {likely.name!r} is not used. If it holds weights, set {override}."]


def notes_on_unused_times(unused_columns: Sequence[Column]) -> list[Note]:
    """Returns a note for edges that have no time though the rows do, if an unused column may hold it."""
    columns = _without_empty_or_id_columns(unused_columns)
    if not columns:
        return []
    likely = next((column for column in columns if are_dates(column.where(column.filled))), columns[0])
    return [
        f"The edges have no time, so all count as known when their rows were predicted. If {likely.name!r} says when "
        f"they were made, set {as_override('edge_time_column', likely.name)}."
    ]


def _without_empty_or_id_columns(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.filled.any() and not is_usual_name(column.name, "id")]


def _guess_weight_column(columns: Sequence[Column]) -> Column | None:
    for column in columns:
        if "weight" in canonical_name(column.name):
            return column
    for column in columns:
        if not _has_words(column):
            return column
    return None


def _has_words(column: Column) -> bool:
    return not NumericCells.of(column, missing_values=()).valid.all()
