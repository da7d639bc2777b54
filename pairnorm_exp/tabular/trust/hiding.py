"""Hides a part of a graph from a fitted model, to see what it predicts without that."""

from dataclasses import replace

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ...data.context import Relation
from ...data.matrix import dense
from ...data.prepare import RawGraph
from ...data.target import only_labels_where
from ...data.union import union_edges
from ...kernels.sparse import Sparse


def without_features_of(raw: RawGraph, nodes: Tensor) -> RawGraph:
    """Returns the graph in which these nodes have no features, and no words."""
    is_hidden = _as_mask(nodes, raw)
    graph = replace(raw.graph, context=raw.graph.context.without_words_of(is_hidden.numpy()))
    return replace(raw, graph=graph, observed=raw.observed & ~is_hidden[:, None])


def without_links_of(raw: RawGraph, nodes: Tensor) -> RawGraph:
    """Returns the graph in which these nodes have just arrived, with no edge and in no group."""
    is_cut_off = _as_mask(nodes, raw)
    raw = replace(raw, is_new=is_cut_off)
    graph = raw.graph
    if not graph.context.relations:
        return _with_edges_where(raw, ~is_cut_off[graph.edge_index].any(0))
    number_unless_cut_off = np.where(is_cut_off.numpy(), -1, np.arange(graph.num_nodes))
    return _with_relations(raw, [relation.renumbered(number_unless_cut_off) for relation in graph.context.relations])


def without_edges(raw: RawGraph) -> RawGraph:
    """Returns a graph of one plain edge table without any of its edges."""
    return _with_edges_where(raw, torch.zeros(len(raw.graph.edge_weight), dtype=torch.bool))


def without_relation(raw: RawGraph, number: int) -> RawGraph:
    """Returns the graph in which the relation at this place links nothing."""
    relations = list(raw.graph.context.relations)
    relations[number] = relations[number].where(np.zeros(len(relations[number].nodes), bool))
    return _with_relations(raw, relations)


def without_labels(raw: RawGraph) -> RawGraph:
    """Returns the graph in which no node has a label."""
    graph = raw.graph
    no_labels = only_labels_where(torch.zeros(graph.num_nodes, dtype=torch.bool), graph.y)
    return replace(raw, graph=replace(graph, y=no_labels, train=graph.train[:0]))


def with_values(raw: RawGraph, columns: range, values: Tensor) -> RawGraph:
    """Returns the graph in which all nodes have the same values in these columns. What was missing stays missing."""
    x = raw.graph.features
    if isinstance(x, Sparse) and not values.any():
        x = x.part((x.columns < columns.start) | (x.columns >= columns.stop))
    else:
        x = dense(x).clone()
        x[:, columns.start : columns.stop] = values
    return replace(raw, graph=replace(raw.graph, features=x))


def without_words(raw: RawGraph, words: range) -> RawGraph:
    """Returns the graph in which no node has any of the words at these places in the vocabularies."""
    context = raw.graph.context
    if context.words is None or not words:
        return raw
    is_kept = np.ones(context.words.shape[1], bool)
    is_kept[words.start : words.stop] = False
    others = scipy.sparse.csr_array(context.words.multiply(is_kept))
    return replace(raw, graph=replace(raw.graph, context=replace(context, words=others)))


def _as_mask(nodes: Tensor, raw: RawGraph) -> Tensor:
    return torch.zeros(raw.graph.num_nodes, dtype=torch.bool).index_fill(0, nodes, True)


def _with_edges_where(raw: RawGraph, is_kept: Tensor) -> RawGraph:
    graph = raw.graph
    graph = replace(graph, edge_index=graph.edge_index[:, is_kept], edge_weight=graph.edge_weight[is_kept])
    return replace(raw, graph=graph)


def _with_relations(raw: RawGraph, relations: list[Relation]) -> RawGraph:
    context = replace(raw.graph.context, relations=tuple(relations))
    edge_index, edge_weight = union_edges(context, raw.graph.num_nodes, seed=0)
    return replace(raw, graph=replace(raw.graph, context=context, edge_index=edge_index, edge_weight=edge_weight))
