"""What a saved model holds. `model_files.py` writes and reads it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

from torch import Tensor

from ...data.target import Classes, Number, Target
from ...study.store.assessment import Expectation
from ...train.fitted import FittedMethod, FittedModel
from ..reading.layout import Layout
from ..reading.text import Vocabulary
from ..trust.interval import Interval, Margins
from .memory import TrainedOn


@dataclass(frozen=True)
class Situation:
    """How some nodes are predicted, such as those without edges. `tabular/trust/evidence.py` has all situations."""

    fitted: FittedModel | None  # None if the bias alone is the logits
    scale: float  # this and the bias calibrate the logits
    bias: list[float]
    margins: Margins | None = None  # of a regression, if they are not those of the model's `interval`


class TypicalValues(NamedTuple):
    """What stands in for a column while it is hidden. Each has the shape (features,)."""

    first: Tensor
    second: Tensor
    share_of_second: Tensor  # 0 where the first is all that is used


@dataclass(frozen=True)
class SavedModel:
    """A fitted model, with all that it takes to score a user's tables with it."""

    name: str
    fitted: FittedModel
    classes: list[str]
    features: int
    layout: Layout | None
    trained_on: TrainedOn
    scale: float  # this and the bias calibrate the logits
    bias: list[float]
    interval: Interval | None = None  # of a regression
    vocabularies: list[Vocabulary] = field(default_factory=list)  # one for each text column
    situations: dict[str, Situation] = field(default_factory=dict)  # by name. In any other, `fitted` predicts
    reads_labels: bool | None = None  # whether any member reads the neighbours' labels; None before format 4
    typical: TypicalValues | None = None
    offsets: list[float] | None = None  # of features that came as tensors. The layout has those of tables
    expected: Expectation | None = None  # None without test nodes, and before format 5
    expectations: list[Expectation] = field(default_factory=list)  # for each kind of evidence
    has_negative_label: bool = False  # among those that are no test labels

    @property
    def label_offset(self) -> float:
        """What is subtracted from a regression's labels before they are rounded to float32."""
        return self.layout.label_offset if self.layout else 0.0

    @property
    def floor(self) -> float:
        """The least number to predict, less the label's offset. It is −inf for classes, or if a label is negative."""
        if self.classes or self.has_negative_label:
            return -math.inf
        return 0.0 - self.label_offset  # a plain minus would give -0.0

    @property
    def relies_on_other_rows(self) -> bool:
        """Says whether the rows that it was trained on matter to the prediction for a new one."""
        reads_links = any("graph" not in member.trial.method.model.ignores for member in self.members)
        return reads_links and self.trained_on.is_linked

    @property
    def feature_offsets(self) -> list[float] | None:
        """What is subtracted from each feature before it is rounded to float32."""
        return self.layout.offsets if self.layout else self.offsets

    @property
    def members(self) -> list[FittedMethod]:
        """The single methods that any prediction rests on, each once. Those of `fitted` come first."""
        models = [self.fitted, *(situation.fitted for situation in self.situations.values())]
        return list(dict.fromkeys(member for model in models if model for member, _ in model.weighted_members()))

    def with_members(self, changed: Callable[[FittedMethod], FittedMethod]) -> "SavedModel":
        """Returns the model with `changed(member)` in each member's place."""
        situations = dict(self.situations)
        for kind, situation in self.situations.items():
            if situation.fitted:
                situations[kind] = replace(situation, fitted=situation.fitted.with_members(changed))
        return replace(self, fitted=self.fitted.with_members(changed), situations=situations)

    def without_own_logits(self) -> "SavedModel":
        """Returns the model as its files hold it, which is without the logits for the graph that it was fitted on."""
        return self.with_members(cache(lambda member: replace(member, own_logits=None)))

    @cached_property
    def target(self) -> Target:
        return Classes(len(self.classes)) if self.classes else Number(centre=0.0, spread=1.0)

    @property
    def outputs(self) -> int:
        """The number of logits for each node. A regression has no classes, and one number."""
        return self.target.width
