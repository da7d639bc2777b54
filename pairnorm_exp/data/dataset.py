"""A dataset as loaded, before any feature is hidden."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..errors import DataError
from ..plan.records import DataSummary, Layout, Scores

MAX_FEATURE_CELLS = 500_000_000  # features are held dense, at four bytes each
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
    x: Tensor  # (nodes, features): NaN where a value is missing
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
    layout: Layout | None = None  # if it came from tables

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(len(self.class_names)).encode())
        for part in (self.x, self.edge_index, self.edge_weight, self.y, *(s for split in self.splits for s in split)):
            digest.update(repr(tuple(part.shape)).encode())
            digest.update(part.contiguous().numpy().reshape(-1).data)
        return digest.hexdigest()

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.x.isnan().any())

    @cached_property
    def nonzeros(self) -> int:
        return int(self.x.count_nonzero() - self.x.isnan().count_nonzero())

    @cached_property
    def too_large(self) -> bool:
        return overflows(self.x)

    def summary(self, source: str, guess: list[Scores]) -> DataSummary:
        train, val, test = map(len, self.splits[0])
        return DataSummary(
            fingerprint=self.fingerprint,
            nodes=len(self.x),
            edges=self.edge_index.shape[1] // 2,
            features=self.x.shape[1],
            classes=len(self.class_names),
            without_features=int(self.x.isnan().all(1).sum()),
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


def overflows(x: Tensor) -> bool:
    """Whether the sum of squares, which norms and Adam need, is beyond float32. NaN counts as 0."""
    return not sum(block.nan_to_num(0, torch.inf, torch.inf).square().sum() for block in x.split(1024)) < torch.inf


def check_size(nodes: int, features: int, source: str) -> None:
    if nodes * features > MAX_FEATURE_CELLS:
        raise DataError(
            f"{source} has {nodes:,} nodes × {features:,} features; the limit is {MAX_FEATURE_CELLS:,} cells. "
            "Use fewer features or a subgraph."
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
