"""A dataset as loaded, before any feature is hidden."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..errors import DataError
from ..kernels.sparse import Sparse
from ..plan.records import DataSummary, Layout, Scores
from .matrix import Matrix, dense, overflows, row_blocks, value_blocks

MAX_FEATURE_CELLS = 500_000_000  # of a dense matrix, at four bytes each
MAX_SPARSE_SIDE = 20_000_000
PART_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)


class Split(NamedTuple):
    """Sorted node numbers."""

    train: Tensor
    val: Tensor
    test: Tensor


@dataclass(frozen=True, eq=False)
class Dataset:
    features: Matrix  # NaN where a value is missing
    edge_index: Tensor  # (2, edges), as `undirected` returns it
    edge_weight: Tensor
    y: Tensor  # (nodes,): -1 where unlabelled
    class_names: Sequence[str]
    splits: Sequence[Split] = ()
    split_name: str = "given"
    ids: Sequence[str] | None = None
    label_source: str = "the dataset"  # where an error about labels points to
    label_rows: Sequence[int] | None = None
    notes: Sequence[str] = ()  # how the input was understood
    stored_as_numbers: Sequence[str] = ()  # of `id` and `predicted`, those that a typed table had so
    layout: Layout | None = None  # if it came from tables

    @property
    def x(self) -> Tensor:
        """The dense features, which may be made anew."""
        return dense(self.features)

    @cached_property
    def fingerprint(self) -> str:
        """The same for either form of the features, up to the size that a dense one may have."""
        x, digest = self.features, hashlib.sha256(str(len(self.class_names)).encode())
        vast = x.shape[0] * x.shape[1] > MAX_FEATURE_CELLS
        cells = (x.starts, x.columns, x.values) if isinstance(x, Sparse) and vast else row_blocks(x)
        others = self.edge_index, self.edge_weight, self.y, *(nodes for split in self.splits for nodes in split)
        for shape, blocks in ((x.shape, cells), *((one.shape, [one]) for one in others)):
            digest.update(repr(tuple(shape)).encode())
            for block in blocks:
                digest.update(block.contiguous().numpy().reshape(-1).data)
        return digest.hexdigest()

    def count(self, test: Callable[[Tensor], Tensor]) -> int:
        """The feature values that pass a test which zero fails."""
        return sum(int(test(block).count_nonzero()) for block in value_blocks(self.features))

    @cached_property
    def has_gaps(self) -> bool:
        return self.count(torch.isnan) > 0

    @cached_property
    def nonzeros(self) -> int:
        return self.count(lambda x: x.abs() > 0)

    @cached_property
    def binary(self) -> bool:
        return not self.count(lambda x: (x.abs() > 0) & (x != 1))

    @cached_property
    def too_large(self) -> bool:
        return overflows(self.features)

    def summary(self, source: str, guess: list[Scores]) -> DataSummary:
        train, val, test = map(len, self.splits[0])
        gaps = row_blocks(self.features) if self.has_gaps else ()
        return DataSummary(
            fingerprint=self.fingerprint,
            nodes=len(self.y),
            edges=self.edge_index.shape[1] // 2,
            features=self.features.shape[1],
            classes=len(self.class_names),
            without_features=sum(int(x.isnan().all(1).sum()) for x in gaps),
            without_label=int((self.y < 0).sum()),
            split=self.split_name,
            folds=len(self.splits),
            train=train,
            val=val,
            test=test,
            notes=list(self.notes),
            source=source,
            guess=guess,
        )


def check_size(nodes: int, features: int, source: str, sparse: bool = False) -> None:
    if sparse and max(nodes, features) > MAX_SPARSE_SIDE:
        limit = f"{MAX_SPARSE_SIDE:,} of each"
    elif not sparse and nodes * features > MAX_FEATURE_CELLS:
        limit = f"{MAX_FEATURE_CELLS:,} cells"
    else:
        return
    raise DataError(
        f"{source} has {nodes:,} nodes × {features:,} features; the limit is {limit}. Use fewer features or a subgraph."
    )


def undirected(source: np.ndarray, target: np.ndarray, weight: np.ndarray | None, nodes: int) -> tuple[Tensor, Tensor]:
    """Every edge once in each direction, with its largest weight; no self-loop and no edge of weight 0."""
    weight = np.ones(len(source), np.float32) if weight is None else weight.astype(np.float32)
    real = (source != target) & (weight > 0)
    source, target, weight = source[real].astype(np.int64), target[real].astype(np.int64), weight[real]
    codes, which = np.unique(np.concatenate([source * nodes + target, target * nodes + source]), return_inverse=True)
    largest = np.zeros(len(codes), np.float32)
    np.maximum.at(largest, which, np.tile(weight, 2))
    return torch.from_numpy(np.stack(np.divmod(codes, nodes))), torch.from_numpy(largest)


def hops_from(sources: Tensor, edge_index: Tensor) -> Tensor:
    """Each node's distance to the nearest source, or -1 if there is no path. sources: (nodes,) bool."""
    nodes = len(sources)
    if sources.all() or not sources.any():
        return sources.long() - 1
    links = scipy.sparse.csr_matrix((np.ones(edge_index.shape[1]), tuple(edge_index.numpy())), (nodes, nodes))
    hops = scipy.sparse.csgraph.dijkstra(links, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
    return torch.from_numpy(np.nan_to_num(hops, posinf=-1)).long()
