"""Cuts a dataset down to its largest connected component."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from .dataset import Dataset, Split
from .matrix import rows_of

AnyDataset = TypeVar("AnyDataset", bound=Dataset)


def largest_component(dataset: Dataset) -> Dataset:
    """Returns the dataset of the largest component, or of the first of several equal ones."""
    is_kept = _in_largest_component(dataset.edge_index, len(dataset.y))
    if is_kept.all():
        return dataset
    note = f"Only the largest component is used; {int((~is_kept).sum()):,} nodes are left out."
    return replace(only_nodes(dataset, is_kept), notes=[*dataset.notes, note])


def only_nodes(dataset: AnyDataset, is_kept: Tensor) -> AnyDataset:
    """Returns the dataset of some of the nodes, which keep their order, their ids and their part of each split."""
    kept_nodes = is_kept.nonzero().flatten().tolist()
    new_number = is_kept.cumsum(0) - 1  # by old number; it means something only for a kept node
    edge_index, edge_weight = kept_edges(dataset.edge_index, dataset.edge_weight, is_kept)

    def renumbered(part: Tensor) -> Tensor:
        return new_number[part[is_kept[part]]]

    label_rows = None
    if dataset.label_rows is not None:  # the last nodes have no row if only the edges name them
        label_rows = [row for row, kept in zip(dataset.label_rows, is_kept.tolist(), strict=False) if kept]
    return replace(
        dataset,
        features=rows_of(dataset.features, is_kept.nonzero().flatten()),
        edge_index=edge_index,
        edge_weight=edge_weight,
        y=dataset.y[is_kept],
        context=dataset.context.of_nodes(np.array(kept_nodes), len(is_kept)),
        splits=[Split(renumbered(train), renumbered(val), renumbered(test)) for train, val, test in dataset.splits],
        ids=[dataset.ids[node] if dataset.ids else str(node) for node in kept_nodes],
        label_rows=label_rows,
    )


def _in_largest_component(edge_index: Tensor, nodes: int) -> Tensor:
    rows, columns = edge_index.numpy()
    adjacency = scipy.sparse.csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape=(nodes, nodes))
    _, component_of_node = scipy.sparse.csgraph.connected_components(adjacency, directed=False)
    largest = np.bincount(component_of_node).argmax()
    return torch.from_numpy(component_of_node == largest)


def kept_edges(edge_index: Tensor, edge_weight: Tensor, is_kept: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the edges between kept nodes, with those nodes numbered anew, and their weights."""
    new_number = is_kept.cumsum(0) - 1
    edge_is_kept = is_kept[edge_index].all(0)
    return new_number[edge_index[:, edge_is_kept]], edge_weight[edge_is_kept]
