"""Adds rows, edges and labels to what a model remembers. Nothing is trained."""

import uuid
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import DataError, Note
from ..wording import short_list
from .matching import Match, match_rows, places_among_ids, with_labels_of
from .new_graph import dataset_for, graph_for, layout_of
from .reading.edges import EdgeColumns
from .reading.id_spelling import spelled_like
from .reading.parsed import ParsedTables, rows_at, stacked_edges
from .reading.table import as_numpy, is_in, text_array
from .saved.memory import Memory
from .saved.model import SavedModel


def updated(
    model: SavedModel, memory: Memory, given: ParsedTables, tell: Callable[[Note], None], counts_rows: bool = False
) -> Memory:
    """Returns the memory with the given tables added, or the same one if they hold nothing new.

    Args:
        given: they may have only ids and labels, if all those ids are remembered.
        counts_rows: whether the given ids are only pandas' row counter.
    """
    if memory.tables is None:
        return _first_tables(model, memory, given, tell)
    if len(given.columns) < len(memory.tables.columns):
        given = _with_remembered_columns(given, memory, counts_rows)
    match = match_rows(given, memory, layout_of(model).reading_options, counts_rows)
    match.refuse_to_lose_most_labels(is_update=True)
    _refuse_to_lose_labels_to_unknown_ones(model, match)
    tables = match.joined()
    # This refuses what could not be scored later, such as edges whose ids are written otherwise.
    notes = dataset_for(model, tables, given_rows=len(given)).dataset.notes
    for note in (*notes, *match.notes_on_replaced_rows(with_features=True)):
        tell(note)

    if not given.has_label_column:
        tell(f"There is no column {given.labels.name!r}, so no labels were read.")
    new_labels = _count_new_labels(match)
    new_edges = sum(map(_count_new_edges, match.given.edges, match.old.edges))
    has_old_edges = not new_edges and tables.edge_count == match.old.edge_count
    if match.has_old_values().all() and has_old_edges and not new_labels:
        tell("The model remembers all of this already.")
        return memory
    edges = f", {new_edges:,} new or changed edges" if match.old.edges else ""
    labelled = _has_usable_label(model, tables).sum()
    tell(
        f"There are {(~match.is_known).sum():,} new rows{edges} and {new_labels:,} new or changed labels. "
        f"The model now remembers {len(tables):,} rows, {labelled:,} of them with a label."
    )
    if len(match.reused_ids):
        memory = memory.releasing_ids(match.reused_ids)
    return _with_tables(memory, tables)


def _has_usable_label(model: SavedModel, tables: ParsedTables) -> np.ndarray:
    """Says for each row whether it has a number or one of the model's classes."""
    return is_in(tables.labels.values, text_array(model.classes)) if model.classes else tables.labels.filled


def _refuse_to_lose_labels_to_unknown_ones(model: SavedModel, match: Match) -> None:
    given = match.given
    had_label = match.is_same_row & _has_usable_label(model, match.old)[match.places]
    loses_label = had_label & given.labels.filled & ~_has_usable_label(model, given)
    if loses_label.any():
        unknown = given.labels.written.filter(loses_label).unique().to_pylist()
        raise DataError(
            f"{given.ids.file} would replace {loses_label.sum():,} remembered labels by ones that the model does not "
            f"know: {short_list(unknown)}. Its classes are {short_list(model.classes)}. To add a class, train again."
        )


def _first_tables(model: SavedModel, memory: Memory, given: ParsedTables, tell: Callable[[Note], None]) -> Memory:
    """Starts the tables of a model that was saved without any. They have to be its whole graph."""
    if memory.nodes is None:
        raise DataError("This model has no rows to add to. Put the run's folder remembered/ beside model/.")
    layout = layout_of(model)
    if len(given.features) < len(layout.features) or len(given.keys) < len(layout.reading_options.link_by):
        raise DataError("This model remembers no rows yet. Update it with its whole tables first.")
    for note in graph_for(model, memory, given).dataset.notes:
        tell(note)
    tell(f"The model now remembers {len(given):,} rows.")
    return _with_tables(memory, with_labels_of(memory.nodes, given, model))


def _with_tables(memory: Memory, tables: ParsedTables) -> Memory:
    return replace(memory, tables=replace(tables, notes=()), updates=(*memory.updates, uuid.uuid4().hex))


def _with_remembered_columns(given: ParsedTables, memory: Memory, counts_rows: bool) -> ParsedTables:
    """Returns the remembered rows that have the given ids, with the given labels."""
    old = memory.tables
    assert old is not None
    if not memory.has_ids:
        raise DataError("This model was fitted on rows without ids, so a label needs its row. Give all the columns.")
    if counts_rows and not old.has_edges:
        raise DataError('X has no columns, and its index only counts its rows. If those are ids, name the index "id".')
    ids = spelled_like(given.ids, old.ids)
    places = places_among_ids(ids.cells, old.ids.cells)
    if (places < 0).any():
        unknown = ids.cells.filter(places < 0).to_pylist()
        raise DataError(
            f"{ids.file} has only ids and labels, and the model does not remember {len(unknown):,} of those ids: "
            f"{short_list(unknown)}. Give their whole rows."
        )
    rows = old.with_columns([rows_at(column, places) for column in old.columns])
    return replace(rows, ids=ids, labels=given.labels, edges=given.edges, notes=given.notes)


def _count_new_edges(new: EdgeColumns, old: EdgeColumns) -> int:
    """Returns how many different edges are not among the old ones, with all their values."""
    count = len(new.source.rows)
    if not count:
        return 0
    columns = stacked_edges(new, old).present
    values = pd.DataFrame(np.stack([column.first_mentions.place_of_row for column in columns], 1))
    return int((~values.duplicated(keep="last"))[:count].sum())


def _count_new_labels(match: Match) -> int:
    labels = match.given.labels
    old_labels = rows_at(match.old.labels, match.places.clip(0))
    is_as_before = match.is_same_row & (as_numpy(labels.values) == as_numpy(old_labels.values))
    return int((labels.filled & ~is_as_before).sum())
