"""A `Dataset` is a graph as it was loaded, before any feature is hidden."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..errors import DataWarning, Note, as_line
from ..kernels.sparse import Sparse
from ..plan.records import DataSummary, Scores
from .context import Context
from .limits import MAX_FEATURE_CELLS
from .masks import SplitNodes
from .matrix import Matrix, dense, overflows, row_blocks, value_blocks
from .target import Target, are_numbers, is_labelled, target_of
from .undirected import undirected_edges

NO_EDGES_WARNING = DataWarning("the graph has no edges, so each node is predicted from its own features alone.")


class Split(NamedTuple):
    """Holds the sorted numbers of the train, validation and test nodes."""

    train: Tensor
    val: Tensor
    test: Tensor

    @classmethod
    def from_arrays(cls, nodes: SplitNodes) -> "Split":
        """Returns the same split in tensors."""
        return cls(torch.from_numpy(nodes.train), torch.from_numpy(nodes.val), torch.from_numpy(nodes.test))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Holds a graph's features, edges, labels and splits, and what the user is told about where they came from."""

    features: Matrix  # NaN where a value is missing
    edge_index: Tensor  # (2, edges), as a `Graph` holds it. Of groups, it has the sample for seed 0
    edge_weight: Tensor
    y: Tensor  # (nodes,): -1 where unlabelled. A regression has floats, with NaN there
    class_names: Sequence[str]  # none for a regression
    splits: Sequence[Split] = ()
    split_name: str = "given"
    is_shuffled: bool = False  # whether the split may have been cut from a shuffle of all nodes
    ids: Sequence[str] | None = None
    label_source: str = "the dataset"  # where an error about labels points to
    label_rows: Sequence[int] | None = None
    notes: Sequence[Note] = ()  # how the input was understood
    # These are the types that a table had, as `tabular.reading.stored_types` names them. None stands for text.
    id_type: str | None = None
    label_type: str | None = None
    label_offset: float = 0.0  # what has been subtracted from labels that are numbers; see `data.offsets`
    offsets: list[float] | None = None  # the same for each feature, if they came as tensors and so have no layout
    inductive: bool = False  # whether the test nodes are absent from the graph that a model is fitted on
    context: Context = field(default_factory=Context)
    # If the splits have different columns, this holds a dataset for each, and the other fields are those of the first.
    by_fold: Sequence[Self] = ()

    def of_fold(self, fold: int) -> Self:
        """Returns the dataset whose columns were fitted to the rows that this split's training may see."""
        return self.by_fold[fold] if self.by_fold else self

    def fitted_to_splits(self) -> "Dataset":
        """Returns the dataset that trials get, once its splits are drawn. Only users' tables have anything to fit."""
        return self

    def how_columns_were_read(self) -> list[str]:
        """Returns the lines with which a dry run explains users' tables."""
        return []

    @property
    def target(self) -> Target:
        return target_of(self.y, len(self.class_names))

    @property
    def is_regression(self) -> bool:
        return are_numbers(self.y)

    @property
    def outputs(self) -> int:
        """Returns how many logits a model gives each node."""
        return self.target.width

    @property
    def x(self) -> Tensor:
        """Returns the features as a dense tensor. If they are held sparse, it is made anew at each call."""
        return dense(self.features)

    @cached_property
    def fingerprint(self) -> str:
        """Returns a hash of all that training reads.

        It is the same for either form of the features, up to the size that a dense matrix may have.
        """
        digest = hashlib.sha256(str(len(self.class_names)).encode())

        def add(shape: Sequence[int], blocks: Iterable[Tensor]) -> None:
            digest.update(repr(tuple(shape)).encode())
            for block in blocks:
                digest.update(block.contiguous().numpy().reshape(-1).data)

        features = self.features
        nodes, width = features.shape
        if self.context.word_components:  # they follow from the words, and each processor rounds them in its own way
            add(features.shape, (rows[:, : -self.context.word_components] for rows in row_blocks(features)))
        elif isinstance(features, Sparse) and nodes * width > MAX_FEATURE_CELLS:
            add(features.shape, [features.starts, features.columns, features.values])
        else:
            add(features.shape, row_blocks(features))
        for tensor in (self.edge_index, self.edge_weight, self.y):
            add(tensor.shape, [tensor])
        for split in self.splits:
            for part in split:
                add(part.shape, [part])
        if self.inductive:
            digest.update(b"inductive")
        digest.update(self.context.digest())
        for dataset in self.by_fold:
            digest.update(dataset.fingerprint.encode())
        return digest.hexdigest()

    def count_values(self, test: Callable[[Tensor], Tensor]) -> int:
        """Returns how many feature values pass a test. Zero must fail it, because a sparse matrix stores none."""
        return sum(int(test(block).count_nonzero()) for block in value_blocks(self.features))

    @cached_property
    def has_gaps(self) -> bool:
        """Says whether any feature value is missing."""
        return self.count_values(torch.isnan) > 0

    @cached_property
    def nonzeros(self) -> int:
        """Returns how many feature values are neither zero nor missing."""
        return self.count_values(lambda x: x.abs() > 0)

    @cached_property
    def binary(self) -> bool:
        """Says whether every feature value is 0, 1 or missing."""
        return self.count_values(lambda x: (x.abs() > 0) & (x != 1)) == 0

    @cached_property
    def overflows_float32(self) -> bool:
        """Says whether the features' sum of squares is beyond float32."""
        return overflows(self.features)

    def summary(self, source: str, guess: list[Scores]) -> DataSummary:
        """Returns what a run folder records about the dataset. The parts' sizes are those of the first split."""
        first_split = self.splits[0]
        return DataSummary(
            fingerprint=self.fingerprint,
            nodes=len(self.y),
            edges=self.edge_index.shape[1] // (2 if self.context.times is None else 1),
            features=self.features.shape[1],
            classes=len(self.class_names),
            without_features=self._count_nodes_without_features(),
            without_label=int((~is_labelled(self.y)).sum()),
            split=self.split_name,
            folds=len(self.splits),
            train=len(first_split.train),
            val=len(first_split.val),
            test=len(first_split.test),
            notes=[as_line(note) for note in self.notes],
            source=source,
            guess=guess,
        )

    def _count_nodes_without_features(self) -> int:
        if not self.has_gaps:
            return 0
        return sum(int(block.isnan().all(dim=1).sum()) for block in row_blocks(self.features))


def undirected(source: np.ndarray, target: np.ndarray, weight: np.ndarray | None, nodes: int) -> tuple[Tensor, Tensor]:
    """Returns `edge_index` and `edge_weight` with every edge once in each direction, and with its largest weight.

    Self-loops and edges of weight 0 are dropped.
    """
    edge_index, edge_weight = undirected_edges(source=source, target=target, weight=weight, nodes=nodes)
    return torch.from_numpy(edge_index), torch.from_numpy(edge_weight)


def hops_from(sources: Tensor, edge_index: Tensor) -> Tensor:
    """Returns each node's distance to the nearest source, or -1 if there is no path.

    Args:
        sources: A (nodes,) bool tensor that says which nodes are sources.
        edge_index: The edges, as (2, edges).
    """
    nodes = len(sources)
    if sources.all() or not sources.any():
        return torch.where(sources, 0, -1)
    rows, columns = edge_index.numpy()
    adjacency = scipy.sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(nodes, nodes))
    hops = scipy.sparse.csgraph.dijkstra(adjacency, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
    return torch.from_numpy(np.nan_to_num(hops, posinf=-1)).long()
