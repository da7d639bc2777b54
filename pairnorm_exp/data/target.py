"""What is predicted: classes, or a number.

Labels of classes are whole numbers, with -1 where there is none. Labels that are numbers are floats, with NaN there.
A model's outputs are called logits in both cases. For a number they have the shape (nodes, 1), and are in its own unit.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ..plan.metrics import CLASSES, NUMBER, TargetKind


def are_numbers(labels: Tensor) -> bool:
    """Says whether these are the labels of a regression."""
    return labels.is_floating_point()


def kind_of(labels: Tensor) -> TargetKind:
    """Returns the kind of target that has these labels."""
    return NUMBER if are_numbers(labels) else CLASSES


def is_labelled(labels: Tensor) -> Tensor:
    """Says for each node whether it has a label."""
    return ~labels.isnan() if are_numbers(labels) else labels >= 0


def only_labels_where(is_kept: Tensor, labels: Tensor) -> Tensor:
    """Returns the labels, with none for the nodes for which `is_kept` does not hold."""
    return labels.where(is_kept, torch.nan if are_numbers(labels) else -1)


class Target(ABC):
    """All that a method has to know of what it predicts."""

    kind: ClassVar[TargetKind]  # it has the metrics
    no_label: ClassVar[float]

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of logits that a model gives each node."""

    @abstractmethod
    def logits(self, outputs: Tensor) -> Tensor:
        """Returns the logits for a network's outputs, which are of about unit size."""

    @abstractmethod
    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Returns the loss to train with, for logits: (nodes, width) and labels: (nodes,)."""

    @abstractmethod
    def encode(self, labels: Tensor) -> Tensor:
        """Returns a row for each label that sums to one, so that the mean of such rows stands for the mean label."""

    @abstractmethod
    def predictions(self, logits: Tensor) -> Tensor:
        """Returns what logits: (nodes, width) say, in the form that may be averaged: probabilities, or numbers."""

    @abstractmethod
    def logits_behind(self, predictions: Tensor) -> Tensor:
        """Returns logits that give these `predictions`."""

    @abstractmethod
    def magnitude(self, predictions: Tensor) -> Tensor | float:
        """Returns the size beside which a change in each prediction is large or small."""

    @abstractmethod
    def guess(self, labels: Tensor) -> Tensor:
        """Returns the logits, (width,), that fit these labels best if every node has to get the same."""

    @abstractmethod
    def is_correct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Says for each node whether its class is the most probable. No number counts as correct."""

    @abstractmethod
    def decode(self, mass: Tensor) -> Tensor:
        """Returns the logits for sums of encoded labels."""

    def bounded(self, mass: Tensor) -> Tensor:
        """Returns sums of encoded labels, cut to the range that one encoded label can have."""
        return mass

    def standardized(self, labels: Tensor) -> Tensor:
        """Returns the labels in the unit of a network's outputs."""
        return labels

    def for_loss(self, logits: Tensor) -> Tensor:
        """Returns logits: (nodes, width) in the shape that torch's losses take beside the labels."""
        return logits


@dataclass(frozen=True)
class Classes(Target):
    """One of `count` classes."""

    count: int
    kind = CLASSES
    no_label = -1

    @property
    def width(self) -> int:
        return self.count

    def logits(self, outputs: Tensor) -> Tensor:
        return outputs

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels)

    def encode(self, labels: Tensor) -> Tensor:
        return F.one_hot(labels, self.count).float()

    def predictions(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)

    def logits_behind(self, predictions: Tensor) -> Tensor:
        return predictions.clamp(min=1e-300).log()

    def magnitude(self, predictions: Tensor) -> float:
        return 1.0

    def guess(self, labels: Tensor) -> Tensor:
        return labels.bincount(minlength=self.count).clamp(min=1e-9).log()

    def is_correct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return logits.argmax(1) == labels

    def decode(self, mass: Tensor) -> Tensor:
        return (F.normalize(mass, p=1, eps=1e-30) + 1e-6).log()

    def bounded(self, mass: Tensor) -> Tensor:
        return mass.clamp(0, 1)


@dataclass(frozen=True)
class Number(Target):
    """A number. Models learn it in units of the train labels' spread, so that its own unit does not matter."""

    centre: float
    spread: float
    kind = NUMBER
    no_label = torch.nan

    @property
    def width(self) -> int:
        return 1

    @classmethod
    def of(cls, train_labels: Tensor) -> "Number":
        values = train_labels.double()
        return cls(centre=float(values.mean()), spread=float(values.std(correction=0)) or 1.0)

    def standardized(self, labels: Tensor) -> Tensor:
        return (labels - self.centre) / self.spread

    def logits(self, outputs: Tensor) -> Tensor:
        return self.centre + self.spread * outputs

    def for_loss(self, logits: Tensor) -> Tensor:
        return logits[:, 0]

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

    def predictions(self, logits: Tensor) -> Tensor:
        return logits

    def logits_behind(self, predictions: Tensor) -> Tensor:
        return predictions

    def magnitude(self, predictions: Tensor) -> Tensor:
        return predictions.abs()

    def guess(self, labels: Tensor) -> Tensor:
        return labels.double().mean(0, keepdim=True)

    def is_correct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return torch.zeros_like(labels, dtype=torch.bool)


def target_of(labels: Tensor, classes: int) -> Target:
    """Returns the target of a dataset or a saved model. No label's value is read, so a number keeps its own unit."""
    return Number(centre=0.0, spread=1.0) if are_numbers(labels) else Classes(classes)
