"""What is predicted: classes, or a number.

Labels of classes are whole numbers, with -1 where there is none. Labels that are numbers are floats, with NaN there.
A model's outputs are called logits in both cases. For a number they have the shape (nodes, 1), and are in its own unit.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


def are_numbers(labels: Tensor) -> bool:
    """Says whether these are the labels of a regression."""
    return labels.is_floating_point()


def is_labelled(labels: Tensor) -> Tensor:
    """Says for each node whether it has a label."""
    return ~labels.isnan() if are_numbers(labels) else labels >= 0


def only_labels_where(is_kept: Tensor, labels: Tensor) -> Tensor:
    """Returns the labels, with none for the nodes for which `is_kept` does not hold."""
    return labels.where(is_kept, torch.nan if are_numbers(labels) else -1)


class Target(ABC):
    """All that a method has to know of what it predicts."""

    @abstractmethod
    def logits(self, outputs: Tensor) -> Tensor:
        """Returns the logits for a network's outputs, which are of about unit size."""

    @abstractmethod
    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Returns the loss to train with, for logits: (nodes, width) and labels: (nodes,)."""

    @abstractmethod
    def encode(self, labels: Tensor) -> Tensor:
        """Returns a row for each label that sums to one, so that the mean of such rows stands for the mean label."""


@dataclass(frozen=True)
class Classes(Target):
    """One of `count` classes."""

    count: int

    def logits(self, outputs: Tensor) -> Tensor:
        return outputs

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels)

    def encode(self, labels: Tensor) -> Tensor:
        return F.one_hot(labels, self.count).float()


@dataclass(frozen=True)
class Number(Target):
    """A number. Models learn it in units of the train labels' spread, so that its own unit does not matter."""

    centre: float
    spread: float

    @classmethod
    def of(cls, train_labels: Tensor) -> "Number":
        values = train_labels.double()
        return cls(centre=float(values.mean()), spread=float(values.std(correction=0)) or 1.0)

    def standardized(self, labels: Tensor) -> Tensor:
        return (labels - self.centre) / self.spread

    def logits(self, outputs: Tensor) -> Tensor:
        return self.centre + self.spread * outputs

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Returns the mean squared error in units of the spread. The logits may have further leading dimensions."""
        return ((logits[..., 0] - labels) / self.spread).square().mean(-1)

    def encode(self, labels: Tensor) -> Tensor:
        """Returns two columns, as for a low and a high class, whose difference is the standardized label."""
        z = self.standardized(labels)
        return torch.stack([(1 - z) / 2, (1 + z) / 2], 1)

    def decode(self, mass: Tensor) -> Tensor:
        """Returns the logits for sums of encoded labels, (nodes, 2). Where there is no mass, it is the centre."""
        total = mass.sum(1, keepdim=True)
        return self.logits(torch.where(total > 0, (mass[:, 1:] - mass[:, :1]) / total, 0))
