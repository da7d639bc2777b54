"""A `TableGraph` is what this stage hands on: a graph in NumPy arrays, and how it was read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.context import Context
from ...data.masks import SplitNodes
from ...data.undirected import PlainEdges
from ...errors import Note
from .layout import Layout
from .text import Vocabulary


@dataclass(frozen=True, eq=False)
class TableGraph:
    """Holds the nodes, edges, features and labels that a user's tables describe."""

    ids: list[str]  # by node number, as the user wrote them
    features: np.ndarray  # (nodes, features) float32, with NaN where a value is missing
    # There are none beside relations. Sorting them takes much memory, so it waits until the tables have been freed.
    plain_edges: PlainEdges
    context: Context
    labels: np.ndarray  # (nodes,): each node's place in `class_names`, or -1. For regression, a float32 or NaN
    class_names: Sequence[str]  # none for regression
    label_rows: list[int] | None  # the row of each listed node's label; None without a label column
    notes: list[Note]  # how the input was understood
    id_type: str | None  # the types that the predictions give back, as `stored_types` names them; None for text
    label_type: str | None
    label_offset: float  # what has been subtracted from labels that are numbers

    # Only tables for training have the following.
    splits: Sequence[SplitNodes] = ()
    label_source: str = "the dataset"  # where an error about labels points to
    layout: Layout | None = None
    vocabularies: Sequence[Vocabulary] = ()  # one for each text column
    is_seen: np.ndarray | None = None  # (nodes,): whether the columns were fitted to the node


def labels_of_all_nodes(row_labels: np.ndarray, node_count: int) -> np.ndarray:
    """Returns the labels of the table's rows, followed by no label for each node that only the edges name."""
    are_numbers = row_labels.dtype.kind == "f"
    labels = np.full(node_count, np.nan) if are_numbers else np.full(node_count, -1, np.int64)
    labels[: len(row_labels)] = row_labels
    return labels
