"""Reads all that links a table's rows, for training and for a trained model alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...data.context import Relation
from ...data.undirected import PlainEdges, count_distinct_edges
from ...errors import DataError, Note
from .edges import EdgeColumns, EdgeList, number_nodes
from .layout import EdgeKind
from .options import Options
from .relations import describe_relation, edge_relations, from_earlier_nodes, shared_value_relation
from .table import Column


class Links(NamedTuple):
    """Holds either the edges of one plain edge table, or else the relations."""

    plain_edges: PlainEdges  # none beside relations
    relations: tuple[Relation, ...]


def read_nodes_and_edges(
    listed: Column, tables: Sequence[EdgeColumns], times: np.ndarray | None, options: Options, notes: list[Note]
) -> tuple[list[str], list[EdgeList]]:
    """Returns the ids by node number, as the user wrote them, and each table's edges.

    Args:
        listed: The id column of the node table.
        tables: The edge tables, of which there may be none.
        times: Each row's time, or None.
        notes: The list that gets notes on new nodes and self-loops.
    """
    ids, edge_lists = number_nodes(listed, tables, options, notes)
    if times is not None and len(ids) > len(times):
        raise DataError(
            f"{len(ids) - len(times):,} nodes, such as {ids[len(times)]!r}, are only among the edges, so they have no "
            f"time. Give them rows in {listed.file} or, if they are things of another kind, set dataset.bipartite=true."
        )
    if not options.bipartite:
        loop_count = sum(np.count_nonzero(edges.source == edges.target) for edges in edge_lists)
        if loop_count:
            notes.append(f"{loop_count:,} self-loops were dropped.")
    return ids, edge_lists


def are_plain_edges(edge_lists: Sequence[EdgeList], options: Options) -> bool:
    """Says whether the nodes are linked by one edge table alone, which is not read as relations."""
    return len(edge_lists) == 1 and not options.asks_for_relations


def link_nodes(
    node_count: int,
    edge_lists: Sequence[EdgeList],
    kinds: Sequence[EdgeKind],
    keys: Sequence[Column],
    times: np.ndarray | None,
    options: Options,
    notes: list[Note],
) -> Links:
    """Returns the links that the edges and the shared values make.

    Args:
        kinds: The kinds of edge that become relations.
        keys: The columns of `dataset.link_by`.
        times: Each row's time, or None.
        notes: The list that gets notes on relations and on nodes without an edge.
    """
    if are_plain_edges(edge_lists, options):
        [edges] = edge_lists
        plain_edges = PlainEdges(edges.source, edges.target, edges.weights)
        isolated_count = plain_edges.count_isolated(node_count)
        if isolated_count:
            notes.append(f"{isolated_count:,} nodes have no edge.")
        return Links(plain_edges, relations=())

    relations = list(edge_relations(edge_lists, kinds, node_count, options, notes))
    relations += [shared_value_relation(column, options, notes) for column in keys]
    if times is not None:
        relations = [from_earlier_nodes(relation, times) for relation in relations]
    notes += [
        describe_relation(relation, is_symmetric=times is None and not options.directed) for relation in relations
    ]
    no_edges = PlainEdges(source=np.empty(0, int), target=np.empty(0, int), weights=None)
    return Links(no_edges, tuple(relations))


def notes_on_direction(edge_lists: Sequence[EdgeList], nodes: int, listed_count: int, options: Options) -> list[Note]:
    """Returns a note if the edges are read without their direction, though they seem to have one."""
    if options.directed or options.bipartite or not edge_lists:
        return []
    source = np.concatenate([edges.source for edges in edge_lists])
    target = np.concatenate([edges.target for edges in edge_lists])
    if len(target) and target.min() >= listed_count:
        return [
            "No edge's target is in the node table. If they are things of another kind, set dataset.bipartite=true."
        ]
    edge_count = count_distinct_edges(source, target, nodes)
    pair_count = count_distinct_edges(np.minimum(source, target), np.maximum(source, target), nodes)
    one_way = 2 * pair_count - edge_count  # a pair that is linked both ways has two edges
    if 2 * one_way <= edge_count:
        return []
    return [
        f"{one_way / edge_count:.0%} of the edges are one-way, and are read as going both ways. "
        "If their direction means something, set dataset.directed=true."
    ]
