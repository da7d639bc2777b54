"""Every score that a trial gets. A new one is a line here and the function that it names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    name: str  # in columns, after train_, val_ or test_
    title: str
    function: str  # (logits, labels) → value; named, because it needs torch
    sign: int = 1  # 1 if higher is better, else -1
    needs_two_classes: bool = False
    counts_decisions: bool = False  # whether it sees only the most probable class


METRICS = {
    metric.name: metric
    for metric in (
        Metric("acc", "accuracy", "pairnorm_exp.measures.scores.accuracy", counts_decisions=True),
        Metric("loss", "loss", "pairnorm_exp.measures.scores.loss", sign=-1),
        Metric(
            "macro_f1",
            "macro-F1",
            "pairnorm_exp.measures.scores.macro_f1",
            needs_two_classes=True,
            counts_decisions=True,
        ),
        Metric("roc_auc", "ROC-AUC", "pairnorm_exp.measures.scores.roc_auc", needs_two_classes=True),
    )
}


def criterion(select_by: str) -> Metric:
    return METRICS[select_by.removeprefix("val_")]
