"""Every score that a trial gets. A new one is an entry here, and the function in `measures/scores.py` that it names.

A user's own metric is known by its `module.name`, and its columns are named after the last part of that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import ConfigError
from . import targets


@dataclass(frozen=True)
class Metric:
    """A score of logits against labels."""

    name: str  # in columns, it follows train_, val_ or test_
    title: str
    function: str  # in `measures/scores.py`, or `module.name`. It is not imported, since reports need no torch
    sign: int = 1  # 1 if higher is better, and -1 if lower is
    needs_two_classes: bool = False  # whether it is undefined for nodes that are all of one class
    counts_decisions: bool = False  # whether it sees only each node's most probable class
    of_numbers: bool = False  # whether it scores a regression

    @property
    def built_in(self) -> bool:
        return "." not in self.function

    @property
    def kind(self) -> "TargetKind":
        """The kind of target that it scores."""
        return NUMBER if self.of_numbers else CLASSES

    @property
    def select_by(self) -> str:
        """The `select_by` of a task that selects by this metric.

        A user's metric is named with its module, as in `val_mine.kappa`, so that it can be imported from the name.
        """
        return f"val_{self.name if self.built_in else self.function}"


METRICS = {
    metric.name: metric
    for metric in (
        Metric(name="acc", title="accuracy", function="accuracy", counts_decisions=True),
        Metric(name="loss", title="loss", function="loss", sign=-1),
        Metric(name="macro_f1", title="macro-F1", function="macro_f1", needs_two_classes=True, counts_decisions=True),
        Metric(name="roc_auc", title="ROC-AUC", function="roc_auc", needs_two_classes=True),
        Metric(name="ap", title="average precision", function="average_precision", needs_two_classes=True),
    )
}
REGRESSION_METRICS = {
    metric.name: metric
    for metric in (
        Metric(name="r2", title="R²", function="r2", of_numbers=True),
        Metric(name="loss", title="loss", function="loss", sign=-1, of_numbers=True),
        Metric(name="mae", title="MAE", function="mae", sign=-1, of_numbers=True),
        Metric(name="rmse", title="RMSE", function="rmse", sign=-1, of_numbers=True),
    )
}
ALL_METRICS = METRICS | {name: metric for name, metric in REGRESSION_METRICS.items() if name not in METRICS}


@dataclass(frozen=True, eq=False)
class TargetKind:
    """What code without torch has to know of a target: classes, or a number. `data/target.py` has the rest."""

    metrics: dict[str, Metric]  # the built-in ones, which every trial is scored with
    main: Metric  # the one that the outputs always have
    guess: str  # what a model that has learned nothing says of every node

    @property
    def curve_names(self) -> list[str]:
        """The names of the values that a history has for each epoch."""
        return ["train_loss", "val_loss", f"val_{self.main.name}"]


CLASSES = TargetKind(METRICS, main=METRICS["acc"], guess="the largest class")
NUMBER = TargetKind(REGRESSION_METRICS, main=REGRESSION_METRICS["r2"], guess="the mean")


def kind_with(classes: int) -> TargetKind:
    """Returns the kind of target that has so many classes. A number has none."""
    return CLASSES if classes else NUMBER


def metric_named(name: str) -> Metric:
    """Returns a built-in metric, or imports the user's own that `module.name` names."""
    if name in ALL_METRICS:
        return ALL_METRICS[name]
    function = targets.locate(name, key="dataset.metrics")
    _, _, short_name = name.rpartition(".")
    sign = 1 if getattr(function, "higher_is_better", True) else -1
    return Metric(name=short_name, title=short_name, function=name, sign=sign)


def own_metrics(names: Sequence[str], kind: TargetKind) -> list[Metric]:
    """Returns the user's own among the metrics of `dataset.metrics`, or refuses one that could not be used."""
    metrics: list[Metric] = []
    taken_names = {*kind.metrics, "std"}  # summary.csv has a column test_std
    for name in names:
        if name in ALL_METRICS:
            continue
        metric = replace(metric_named(name), of_numbers=kind.main.of_numbers)
        if metric.name in (*taken_names, *(other.name for other in metrics)):
            raise ConfigError(f"dataset.metrics has {name}, but a column test_{metric.name} exists. Rename it.")
        try:
            targets.bind_arguments(targets.locate(name), ["logits", "labels"], [])
        except TypeError as error:
            raise ConfigError(f"dataset.metrics has {name}, which does not take (logits, labels): {error}.") from error
        metrics.append(metric)
    return metrics


def metric_of(select_by: str) -> Metric:
    """Returns the metric behind a task's `select_by`, such as `val_acc` or `val_mine.kappa`."""
    return metric_named(select_by.removeprefix("val_"))


def headline(selected_by: Metric) -> Metric:
    """Returns the metric to show for a model: the one that it was selected by or, if lower is better, the main."""
    return selected_by if selected_by.sign > 0 else selected_by.kind.main
