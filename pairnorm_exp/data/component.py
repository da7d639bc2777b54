"""A dataset cut down to its largest connected component."""

from dataclasses import replace

import numpy as np
import scipy.sparse
import torch

from ..kernels.sparse import Sparse
from .dataset import Dataset, Split


def largest_component(dataset: Dataset) -> Dataset:
    """The nodes keep their order, ids and parts of each split. Of equal components, the first is taken."""
    nodes, ends, x = len(dataset.y), dataset.edge_index, dataset.features
    links = scipy.sparse.csr_matrix((np.ones(ends.shape[1], bool), tuple(ends.numpy())), (nodes, nodes))
    component = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    kept = torch.from_numpy(component == np.bincount(component).argmax())
    if kept.all():
        return dataset
    old, new = kept.nonzero().flatten().tolist(), kept.cumsum(0) - 1
    if isinstance(x, Sparse):
        part = x.part(kept[x.rows])
        x = Sparse(new[part.rows], part.columns, part.values, (len(old), x.shape[1]))
    else:
        x = x[kept]
    return replace(
        dataset,
        features=x,
        edge_index=new[ends[:, kept[ends[0]]]],
        edge_weight=dataset.edge_weight[kept[ends[0]]],
        y=dataset.y[kept],
        splits=[Split(*(new[part[kept[part]]] for part in split)) for split in dataset.splits],
        ids=[dataset.ids[node] if dataset.ids else str(node) for node in old],
        label_rows=None if dataset.label_rows is None else [dataset.label_rows[node] for node in old],
        notes=[*dataset.notes, f"Only the largest component is used; {nodes - len(old):,} nodes are left out."],
    )
