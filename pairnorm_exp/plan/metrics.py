"""Every score that a trial gets. A new one is an entry here, and the function in `measures/scores.py` that it names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """A score of logits against labels."""

    name: str  # in columns, it follows train_, val_ or test_
    title: str
    function: str  # in `measures/scores.py`; it is named and not imported, because reports are made without torch
    sign: int = 1  # 1 if higher is better, and -1 if lower is
    needs_two_classes: bool = False  # whether it is undefined for nodes that are all of one class
    counts_decisions: bool = False  # whether it sees only each node's most probable class


METRICS = {
    metric.name: metric
    for metric in (
        Metric(name="acc", title="accuracy", function="accuracy", counts_decisions=True),
        Metric(name="loss", title="loss", function="loss", sign=-1),
        Metric(name="macro_f1", title="macro-F1", function="macro_f1", needs_two_classes=True, counts_decisions=True),
        Metric(name="roc_auc", title="ROC-AUC", function="roc_auc", needs_two_classes=True),
    )
}


def criterion(select_by: str) -> Metric:
    """Returns the metric behind a `select_by` such as `val_acc`."""
    return METRICS[select_by.removeprefix("val_")]


def headline(selected_by: Metric) -> Metric:
    """Returns the metric to show for a model: the one that it was selected by or, if that is a loss, accuracy."""
    return selected_by if selected_by.sign > 0 else METRICS["acc"]
