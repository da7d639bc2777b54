"""What is remembered of the graph that a model was trained on. It is kept apart from the model, since it is data."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from ...data.target import are_numbers, only_labels_where
from ..reading.parsed import ParsedTables
from ..reading.table import Column, comparable_texts, is_in, text_array

_PART_OF_LETTER = {"t": "train", "v": "val", "e": "test", "o": "unused", "-": "unlabelled"}
_HASHED_IDS = 100


@dataclass(frozen=True)
class Nodes:
    """The nodes of the graph that the model was trained on, in their order."""

    ids: list[str]
    parts: list[str]  # train, val, test, unused or unlabelled
    labels: list[int]  # -1 where there is none. Models before format 5 kept none for validation and test nodes
    numbers: list[float | None] | None = None  # a regression has these in place of `labels`, with None for -1

    @classmethod
    def of(cls, ids: list[str], parts: list[str], y: Tensor) -> "Nodes":
        if not are_numbers(y):
            return cls(ids, parts, labels=y.tolist())
        return cls(ids, parts, labels=[], numbers=[None if math.isnan(number) else number for number in y.tolist()])

    @property
    def y(self) -> Tensor:
        """The labels as a `Dataset` holds them."""
        if self.numbers is None:
            return torch.tensor(self.labels)
        return torch.tensor([math.nan if number is None else number for number in self.numbers])

    @property
    def train_labels(self) -> Tensor:
        """The labels that the model was trained with, and none for all other nodes."""
        return only_labels_where(torch.tensor([part == "train" for part in self.parts]), self.y)

    @cached_property
    def id_column(self) -> Column:
        return Column("id", text_array(self.ids), "the model's nodes", rows=np.arange(1, len(self.ids) + 1))


@dataclass(frozen=True)
class Memory:
    """All that is remembered for one model. Nothing is, if the model was copied alone."""

    nodes: Nodes | None = None
    tables: ParsedTables | None = None  # a graph that came as tensors has none, nor have most models before format 5
    has_ids: bool = True  # False if the ids only counted the rows
    updates: tuple[str, ...] = ()  # a unique name for each one whose rows are all still there

    def nodes_without(self, ids: pa.Array) -> Nodes | None:
        """Returns the nodes in which those with these ids have neither a label nor a part of the split."""
        nodes = self.nodes
        if nodes is None or not len(ids):
            return nodes
        is_kept = ~is_in(nodes.id_column.cells, ids)
        parts = np.where(is_kept, nodes.parts, "unlabelled").tolist()
        return Nodes.of(nodes.ids, parts, only_labels_where(torch.from_numpy(is_kept), nodes.y))

    def releasing_ids(self, ids: pa.Array) -> "Memory":
        """Returns the memory in which these ids are free for other rows.

        The replaced rows may have come from updates, so `updates` is emptied. Saving over a folder that has updates
        then keeps a copy of its rows.
        """
        return replace(self, nodes=self.nodes_without(ids), updates=())


@dataclass(frozen=True)
class TrainedOn:
    """Lets a model recognize its graph and its memory, though it holds no id and no label."""

    token: str  # the memory's files name it
    is_linked: bool  # whether the graph had any edge
    parts: str  # a letter for each row of the node table, which says its part of the split
    ids_digest: str  # of those rows' ids, in their order
    id_hashes: list[str]  # of a few of those ids

    @classmethod
    def of(cls, nodes: Nodes, listed: int | None = None, is_linked: bool = True, salt: str = "") -> "TrainedOn":
        """Describes the graph of these nodes.

        Args:
            listed: so many of the first nodes had a row. None stands for all.
            salt: a text that differs if the graph or the way to read it does.
        """
        ids = nodes.id_column.cells[:listed].to_pylist()
        letter_of_part = {part: letter for letter, part in _PART_OF_LETTER.items()}
        return cls(
            token=_digest([salt, nodes.ids, nodes.parts, nodes.labels, nodes.numbers]),
            is_linked=is_linked,
            parts="".join(letter_of_part[part] for part in nodes.parts[:listed]),
            ids_digest=_digest(ids),
            id_hashes=sorted(map(_short_hash, ids[:: math.ceil(len(ids) / _HASHED_IDS)])),
        )

    @property
    def train_nodes(self) -> int:
        return self.parts.count("t")

    def share_among(self, ids: Sequence[str]) -> float:
        """Estimates the share of the model's rows that have one of these ids."""
        hashes = set(map(_short_hash, comparable_texts(text_array(ids)).to_pylist()))
        return sum(one in hashes for one in self.id_hashes) / len(self.id_hashes)

    def nodes_at_start_of(self, ids: Sequence[str]) -> Nodes | None:
        """Returns the model's nodes, without their labels, if these ids start with theirs in the same order."""
        first_ids = comparable_texts(text_array(ids[: len(self.parts)])).to_pylist()
        if _digest(first_ids) != self.ids_digest:
            return None
        return Nodes(first_ids, [_PART_OF_LETTER[letter] for letter in self.parts], labels=[-1] * len(first_ids))


def _digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _short_hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=4).hexdigest()
