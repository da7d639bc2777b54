"""Finds out which of some rows a model remembers, and joins them to the others that it remembers."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError, Note, RowsReplaced
from ..wording import short_list
from .reading.edges import EdgeColumns, group_numbers
from .reading.id_spelling import refuse_respelled_ids, spelled_like
from .reading.options import Options
from .reading.parsed import ParsedTables, edges_where, numbers_in, rows_at, stacked, stacked_edges, with_numbers
from .reading.spelling import has_value
from .reading.table import Column, as_numpy, is_in, text_array
from .saved.memory import Memory, Nodes
from .saved.model import SavedModel

# A number that has passed through text or through float32 is still the same.
_ROUNDING_OF_TIMES = 1e-12
_ROUNDING_OF_FEATURES = 1e-6


@dataclass(frozen=True, eq=False)
class Match:
    """Some rows beside the remembered ones. Their ids and keys are spelled as those are."""

    given: ParsedTables
    old: ParsedTables
    options: Options

    @cached_property
    def places(self) -> np.ndarray:
        """Each given row's place among the old ones, or -1."""
        return places_among_ids(self.given.ids.cells, self.old.ids.cells)

    @property
    def is_known(self) -> np.ndarray:
        return self.places >= 0

    @cached_property
    def is_same_row(self) -> np.ndarray:
        """Says for each given row whether an old one has its id, its time and its keys."""
        is_same = self.is_known
        if self.given.time is not None and self.old.time is not None:
            is_same &= self._are_equal(self.given.time, self.old.time, _ROUNDING_OF_TIMES)
        for new, old in zip(self.given.keys, self.old.keys, strict=True):
            is_same &= self._are_equal(new, old)
        return is_same

    @cached_property
    def is_unchanged(self) -> np.ndarray:
        """Says for each given row whether it is the same row, with the same features too, but for rounding."""
        return self.has_old_values(_ROUNDING_OF_FEATURES)

    def has_old_values(self, rounding: float = 0) -> np.ndarray:
        """Says for each given row whether it is the same row, with features that agree to this relative tolerance."""
        is_same = self.is_same_row.copy()
        for new, old in zip(self.given.features, self.old.features, strict=True):
            is_same &= self._are_equal(new, old, rounding)
        return is_same

    @property
    def reused_ids(self) -> pa.Array:
        """The known ids that now name another row."""
        return self.given.ids.cells.filter(self.is_known & ~self.is_same_row)

    def _are_equal(self, new: Column, old: Column, rounding: float = 0) -> np.ndarray:
        """Compares each known row's cell with its old one. Two gaps are equal."""
        are_equal = np.zeros(len(self.given), bool)
        if not self.is_known.any():
            return are_equal
        new, old = new.where(self.is_known), rows_at(old, self.places[self.is_known])
        if rounding and pa.types.is_floating(new.values.type) and pa.types.is_floating(old.values.type):
            are_equal[self.is_known] = np.isclose(numbers_in(new), numbers_in(old), rounding, atol=0, equal_nan=True)
        else:
            both = stacked(new, old)
            values = np.where(has_value(both, self.options.missing_values), group_numbers(both), -1)
            are_equal[self.is_known] = np.equal(*np.split(values, 2))
        return are_equal

    def with_old_labels(self) -> ParsedTables:
        """Returns the given tables, in which a row without a label has its old one, if it is the same row."""
        labels = self.given.labels
        old_labels = self.old.labels.values.take(self.places.clip(0))
        values = pc.if_else(self.is_same_row & ~labels.filled, old_labels, labels.values)
        return replace(self.given, labels=replace(labels, values=values))

    def joined(self) -> ParsedTables:
        """Returns the given rows, followed by the old ones that they do not replace, and all the edges."""
        is_kept = np.ones(len(self.old), bool)
        is_kept[self.places[self.is_known]] = False
        given = self.with_old_labels()
        columns = [stacked(new, old.where(is_kept)) for new, old in zip(given.columns, self.old.columns, strict=True)]
        edges = [_joined_edges(new, old, self.options) for new, old in zip(given.edges, self.old.edges, strict=False)]
        return replace(given.with_columns(columns), edges=edges or self.old.edges)

    def refuse_to_lose_most_labels(self, is_update: bool = False) -> None:
        """Refuses rows that would take the place of most labelled rows.

        Args:
            is_update: an update loses a replaced row even if its replacement has a label.
        """
        replaces_row = self.is_known & ~self.is_same_row
        drops_label = replaces_row if is_update else replaces_row & ~self.given.labels.filled
        lost = int(self.old.labels.filled[self.places[drops_label]].sum())
        if 2 * lost > self.old.labels.filled.sum():
            raise DataError(
                f"{lost:,} rows of {self.given.ids.file} have the ids of labelled rows that the model remembers, but "
                "other times or keys. They would replace most of what it knows. Give new rows new ids."
            )

    def notes_on_replaced_rows(self, with_features: bool) -> list[Note]:
        """Warns of known ids with another time or other keys and, `with_features`, with any other value."""
        notes: list[Note] = []
        file = self.given.ids.file
        if reused := self.reused_ids.to_pylist():
            notes.append(
                RowsReplaced(
                    f"{len(reused):,} rows of {file} replace rows with the same ids and another time or other keys: "
                    f"{short_list(reused)}. They get those rows' edges, but not their labels. New rows need new ids."
                )
            )
        if with_features and (
            changed := self.given.ids.cells.filter(self.is_same_row & ~self.is_unchanged).to_pylist()
        ):
            notes.append(
                RowsReplaced(
                    f"{len(changed):,} rows of {file} replace rows with the same ids and other values: "
                    f"{short_list(changed)}. They take over those rows' edges and labels. New rows need new ids."
                )
            )
        return notes


def match_rows(given: ParsedTables, memory: Memory, options: Options, counts_rows: bool = False) -> Match:
    """Returns the match of some rows with a memory that has tables. Rows without real ids get some.

    Args:
        counts_rows: whether the given ids are only pandas' row counter.
    """
    old = memory.tables
    assert old is not None
    edges = [_with_spelled_targets(new, known, options) for new, known in zip(given.edges, old.edges, strict=False)]
    keys = [spelled_like(new, known) for new, known in zip(given.keys, old.keys, strict=True)]
    given = replace(given, ids=spelled_like(given.ids, old.ids), keys=keys, edges=edges)
    match = Match(given, old, options)
    if memory.has_ids and (not counts_rows or given.has_edges or old.has_edges):
        refuse_respelled_ids(given.ids, old.ids)
        return match

    if memory.has_ids:
        # The given ids only count rows. They name remembered rows only if every row is unchanged.
        keeps_id = np.full(len(given), match.is_unchanged.all())
    else:
        keeps_id = _keep_their_row_numbers(match, memory)
    if keeps_id.all():
        return match
    if given.has_edges:
        raise DataError(
            "This model was fitted on rows without ids, and these rows differ from the remembered ones with the same "
            "numbers. So it is unclear which rows the edges name. Fit it on a frame whose named index holds ids."
        )
    ids = pc.if_else(keeps_id, given.ids.written, _ids_by_content(given))
    return Match(replace(given, ids=Column(given.ids.name, ids, given.ids.file, given.ids.rows)), old, options)


def _keep_their_row_numbers(match: Match, memory: Memory) -> np.ndarray:
    """Says which given ids stand, for a model that was fitted on rows without ids.

    A row that an update has added keeps its id. Others keep theirs if the frame repeats all fitted rows, or has edges.
    """
    assert memory.nodes is not None
    has_fitted_id = is_in(match.given.ids.cells, memory.nodes.id_column.cells)
    repeats_fitted_rows = (match.is_unchanged & has_fitted_id).sum() == len(memory.nodes.ids)
    if repeats_fitted_rows or match.given.has_edges:
        return match.is_unchanged | ~match.is_known
    return match.is_unchanged & ~has_fitted_id


def _joined_edges(new: EdgeColumns, old: EdgeColumns, options: Options) -> EdgeColumns:
    """Returns the new edges above the old ones. An edge that is given again replaces the old one, and so its weight."""
    count = len(new.source.rows)
    if not count:
        return old
    both = stacked_edges(new, old)
    ids, place_of_end = stacked(both.source, both.target).first_mentions
    ends = places_among_ids(ids.cells, ids.cells)[place_of_end].reshape(2, -1)  # two spellings of an id get one number
    if not (options.directed or options.bipartite):
        ends = np.sort(ends, axis=0)
    kind_and_time = [column.first_mentions.place_of_row for column in (both.kind, both.time) if column is not None]
    edges = pd.MultiIndex.from_arrays([*ends, *kind_and_time])
    is_kept = ~edges.isin(edges[:count])
    is_kept[:count] = True
    return edges_where(both, is_kept)


def _with_spelled_targets(edges: EdgeColumns, known: EdgeColumns, options: Options) -> EdgeColumns:
    """Spells targets that are no nodes as the known ones are. Other ends are compared with the ids later."""
    return edges._replace(target=spelled_like(edges.target, known.target)) if options.bipartite else edges


def _ids_by_content(tables: ParsedTables) -> pa.Array:
    """Returns ids that the rows of no other frame have, and that the same frame always gets."""
    digest = hashlib.sha256()
    for column in (tables.ids, *tables.time_and_keys, *tables.features):
        digest.update(json.dumps(column.written.to_pylist()).encode())
    name = digest.hexdigest()[:16]
    return text_array(f"{name}-{row:09}" for row in range(len(tables)))


def places_among_ids(ids: pa.Array, known: pa.Array) -> np.ndarray:
    """Returns each id's place among the known ones, or -1."""
    return as_numpy(pc.index_in(ids, known).fill_null(-1)).astype(np.int64)


def with_labels_of(nodes: Nodes, tables: ParsedTables, model: SavedModel) -> ParsedTables:
    """Returns the tables in which a row without a label has that of the node with its id, if there is one."""
    places = places_among_ids(tables.ids.cells, nodes.id_column.cells)
    labels = np.append(nodes.y.numpy(), model.target.no_label)[places]  # the place -1 picks what was appended
    if model.classes:
        old_labels = text_array(np.array([*model.classes, ""])[labels])
    else:
        old_labels = with_numbers(tables.labels, labels.astype(np.float64) + model.label_offset).values
    values = pc.if_else(tables.labels.filled, tables.labels.values, old_labels)
    return replace(tables, labels=replace(tables.labels, values=values))
