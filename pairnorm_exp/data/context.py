"""A `Context` holds what tables may say of their rows beside features and plain edges: relations, times and words."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse


@dataclass(frozen=True, eq=False)
class Relation:
    """One way in which nodes are linked. Its three arrays have the shape (entries,).

    An entry is either an edge from a neighbour to a node, or a node's membership of a group. All
    members of a group are linked, but their pairs are never listed, since a group may have a million members.
    """

    name: str
    nodes: np.ndarray
    others: np.ndarray  # the neighbour, or the group's number
    weights: np.ndarray
    through_groups: bool = False

    def where(self, kept: np.ndarray) -> "Relation":
        """Returns the relation with only the entries for which `kept` holds."""
        return replace(self, nodes=self.nodes[kept], others=self.others[kept], weights=self.weights[kept])

    def renumbered(self, new_number: np.ndarray) -> "Relation":
        """Returns the relation with each node's new number. The entries of a node whose number is -1 are dropped."""
        nodes = new_number[self.nodes]
        others = self.others if self.through_groups else new_number[self.others]
        return replace(self, nodes=nodes, others=others).where((nodes >= 0) & (others >= 0))


@dataclass(frozen=True, eq=False)
class Context:
    """The relations, times and words of a graph's nodes. A graph with one plain edge table has none of them."""

    relations: tuple[Relation, ...] = ()  # with times, an edge always leads from a strictly earlier node
    times: np.ndarray | None = None  # (nodes,) float64
    words: scipy.sparse.csr_array | None = None  # (nodes, vocabulary): the TF-IDF of all text columns, side by side
    word_components: int = 0  # so many of the last features are the principal components of `words`

    @property
    def has_groups(self) -> bool:
        return any(relation.through_groups for relation in self.relations)

    def of_nodes(self, nodes: np.ndarray, node_count: int) -> "Context":
        """Returns the context of a graph that has these of the `node_count` nodes, in this order."""
        new_number = np.full(node_count, -1)
        new_number[nodes] = np.arange(len(nodes))
        return replace(
            self,
            relations=tuple(relation.renumbered(new_number) for relation in self.relations),
            times=None if self.times is None else self.times[nodes],
            words=None if self.words is None else self.words[nodes],
        )

    def without_words_of(self, is_hidden: np.ndarray) -> "Context":
        """Returns the context in which the nodes for which the (nodes,) bool array holds have no words."""
        if self.words is None or not is_hidden.any():
            return self
        return replace(self, words=scipy.sparse.csr_array(self.words.multiply(~is_hidden[:, None])))

    def digest(self) -> bytes:
        """Returns a hash of all that it holds, or no bytes if it holds nothing."""
        arrays = []
        for relation in self.relations:
            arrays += [relation.nodes, relation.others, relation.weights, np.array([relation.through_groups])]
        if self.times is not None:
            arrays.append(self.times)
        if self.words is not None:
            arrays += [self.words.indptr.astype(np.int64), self.words.indices.astype(np.int64), self.words.data]
        if not arrays:
            return b""
        digest = hashlib.sha256()
        for array in arrays:
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()
