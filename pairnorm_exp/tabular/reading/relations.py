"""Turns edge lists and the columns of `dataset.link_by` into relations."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np

from ...data.context import Relation
from ...data.undirected import distinct_edges, distinct_pairs, undirected_edges
from ...errors import DataWarning, Note
from ...wording import printable, short_list
from .edges import EdgeList, group_numbers
from .layout import EdgeKind
from .numeric_ids import refuse_large_float_ids
from .options import Options
from .spelling import fold_case, has_value, places_among
from .table import Column

MOST_KINDS = 16  # of edge in one table. If there are more, the rarest become one


def find_edge_kinds(
    edge_lists: Sequence[EdgeList], is_seen: np.ndarray, options: Options, notes: list[Note]
) -> list[EdgeKind]:
    """Returns a kind for each table or, if it has a type column, for each of the values there.

    Args:
        is_seen: For each node, whether training may see it. Only the edges among those nodes count.
    """
    kinds = []
    for number, edges in enumerate(edge_lists):
        table_name = f"{number + 1}. {PurePath(edges.columns.source.file).name}" if len(edge_lists) > 1 else None
        if edges.columns.kind is None:
            kinds.append(EdgeKind(name=table_name or "edges", table=number))
            continue
        is_counted = is_seen[edges.source] if options.bipartite else is_seen[edges.source] & is_seen[edges.target]
        values = _most_frequent_first(edges.columns.kind.where(is_counted))
        pooled = values[MOST_KINDS - 1 :] if len(values) > MOST_KINDS else []
        prefix = f"{table_name}: " if table_name else ""
        for value in values[: len(values) - len(pooled)]:
            kinds.append(EdgeKind(name=prefix + (value or "no type"), table=number, value=value))
        if pooled:
            kinds.append(EdgeKind(name=f"{prefix}rare types", table=number))
            notes.append(f"The {len(pooled):,} rarest types of edge are read as one: {short_list(pooled)}.")
    return kinds


def _most_frequent_first(column: Column) -> list[str]:
    """Returns the column's different texts, whatever their case."""
    words, word_of_row = column.distinct
    counts: dict[str, int] = {}
    for word, count in zip(words, np.bincount(word_of_row, minlength=len(words)).tolist(), strict=True):
        counts[fold_case(word)] = counts.get(fold_case(word), 0) + count
    return sorted(counts, key=lambda value: (-counts[value], value))


def edge_relations(
    edge_lists: Sequence[EdgeList], kinds: Sequence[EdgeKind], node_count: int, options: Options, notes: list[Note]
) -> Iterator[Relation]:
    """Yields the relation of each kind of edge or, for directed edges, its incoming and its outgoing relation."""
    for number, edges in enumerate(edge_lists):
        own_kinds = [kind for kind in kinds if kind.table == number]
        kind_of_edge = _places_among_kinds(edges, own_kinds, notes)
        all_weights = np.ones(len(edges.source), np.float32) if edges.weights is None else edges.weights
        for place, kind in enumerate(own_kinds):
            chosen = kind_of_edge == place
            source, target, weights = edges.source[chosen], edges.target[chosen], all_weights[chosen]
            if options.bipartite:
                pairs, weights = distinct_pairs(source, target, weights, bound=int(target.max(initial=0)) + 1)
                yield Relation(kind.name, nodes=pairs[0], others=pairs[1], weights=weights, through_groups=True)
            elif options.directed:
                yield _of_edges(f"{kind.name} (incoming)", *distinct_edges(target, source, weights, node_count))
                yield _of_edges(f"{kind.name} (outgoing)", *distinct_edges(source, target, weights, node_count))
            else:
                yield _of_edges(kind.name, *undirected_edges(source, target, weights, node_count))


def _of_edges(name: str, ends: np.ndarray, weights: np.ndarray) -> Relation:
    return Relation(name, nodes=ends[0], others=ends[1], weights=weights)


def _places_among_kinds(edges: EdgeList, kinds: Sequence[EdgeKind], notes: list[Note]) -> np.ndarray:
    """Returns each edge's place among its table's kinds, or -1. A last kind without a value takes all other edges."""
    values = [kind.value for kind in kinds if kind.value is not None]
    column = edges.columns.kind
    if column is None or not kinds:
        return np.zeros(len(edges.source), int)
    words, word_of_row = column.distinct
    word_places = places_among([fold_case(word) for word in words], values)
    if len(values) < len(kinds):
        word_places[word_places < 0] = len(values)
    places = word_places[word_of_row]
    if (places < 0).any():
        unseen = [word for word, place in zip(words, word_places, strict=True) if place < 0]
        notes.append(
            DataWarning(
                f"{(places < 0).sum():,} edges are left out, because the model has not seen their type: "
                f"{short_list(unseen)}."
            )
        )
    return places


def check_key(column: Column) -> None:
    """Refuses a column of `dataset.link_by` whose cells cannot be compared."""
    if column.is_list:
        column.refuse(column.filled, "{} is a list, and dataset.link_by needs one value. Use dataset.bipartite=true.")
    refuse_large_float_ids(column)


def shared_value_relation(column: Column, options: Options, notes: list[Note]) -> Relation:
    """Returns the relation in which the rows with one value are a group. A row without a value is in no group."""
    check_key(column)
    has_key = has_value(column, options.missing_values)
    nodes = np.flatnonzero(has_key)
    groups = group_numbers(column.where(has_key))
    if np.bincount(groups).max(initial=0) < 2:
        notes.append(DataWarning(f"no two rows share a value in column {column.name!r}, so it links nothing."))
    weights = np.ones(len(nodes), np.float32)
    return Relation(column.name, nodes=nodes, others=groups, weights=weights, through_groups=True)


def from_earlier_nodes(relation: Relation, times: np.ndarray) -> Relation:
    """Returns the relation with only the edges that lead from a strictly earlier node. Groups stay as they are."""
    if relation.through_groups:
        return relation
    return relation.where(times[relation.others] < times[relation.nodes])


def describe_relation(relation: Relation, is_symmetric: bool) -> str:
    """Returns the note with a relation's size. If it `is_symmetric`, each of its edges is two entries."""
    if relation.through_groups:
        sizes = np.bincount(relation.others)
        rows = np.count_nonzero(np.bincount(relation.nodes))
        size = f"{rows:,} rows in {np.count_nonzero(sizes):,} groups, the largest with {sizes.max(initial=0):,}"
    else:
        size = f"{len(relation.nodes) // (2 if is_symmetric else 1):,} edges"
    return f"Relation {printable(relation.name)}: {size}"
