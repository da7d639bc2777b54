"""Follows the labels and a model's scores through time, to show how fast the model goes stale."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...data.target import is_labelled
from ...measures.scores import score_or_none
from ...plan.metrics import Metric
from ...study.store.assessment import Period
from ...wording import printable
from ..reading.dataset import TableDataset
from ..reading.times import time_text

_MOST_PERIODS = 5
_FEWEST_NODES = 30  # in a period
# A move of the labels is told if chance does not explain it, and if it is large in one of the other three ways.
_STANDARD_ERRORS = 3.5
_LARGE_CHANGE_OF_SHARE = 0.1
_LARGE_RATIO_OF_SHARES = 1.5
_LARGE_CHANGE_OF_MEAN = 0.25  # in standard deviations of the labels


def periods_of(
    dataset: TableDataset, nodes: Tensor, logits: Tensor, metric: Metric, positive: int | None
) -> list[Period]:
    """Returns the score and the calibration of these nodes, period by period, or nothing without times.

    Args:
        logits: those of all nodes.
        positive: with two classes, the one whose probability is checked.
    """
    periods = []
    for inside in _by_period(dataset, nodes):
        own_logits, labels = logits[inside], dataset.y[inside]
        if dataset.is_regression:
            predicted, observed = own_logits[:, 0] + dataset.label_offset, labels.double() + dataset.label_offset
        elif positive is None:
            predicted, observed = own_logits.softmax(1).amax(1), own_logits.argmax(1) == labels
        else:
            predicted, observed = own_logits.softmax(1)[:, positive], labels == positive
        score = score_or_none(metric, own_logits, labels)
        start, end = _ends_of(dataset, inside)
        periods.append(Period(start, end, len(inside), score, float(predicted.mean()), float(observed.double().mean())))
    return periods


def cautions_on_moving_labels(dataset: TableDataset) -> list[str]:
    """Returns a sentence if a class's share, or the mean label, differs much between two periods."""
    periods = _by_period(dataset, is_labelled(dataset.y).nonzero().flatten())
    if len(periods) < 2:
        return []
    labels = dataset.y[torch.cat(periods)]
    values = labels.double()[:, None] if dataset.is_regression else F.one_hot(labels, dataset.outputs).double()
    sizes = torch.tensor([len(period) for period in periods])
    means = torch.stack([part.mean(0) for part in values.split(sizes.tolist())])  # (periods, classes)
    (lows, low_periods), (highs, high_periods) = means.min(0), means.max(0)
    changes, spreads = highs - lows, values.std(0)
    is_clear = changes > _STANDARD_ERRORS * spreads * (1 / sizes[low_periods] + 1 / sizes[high_periods]).sqrt()
    if dataset.is_regression:
        has_moved = is_clear & (changes > _LARGE_CHANGE_OF_MEAN * spreads)
    else:
        has_moved = is_clear & ((changes > _LARGE_CHANGE_OF_SHARE) | (highs > _LARGE_RATIO_OF_SHARES * lows))
    if not has_moved.any():
        return []

    column = int((changes / highs.abs().clamp(min=1e-12)).where(has_moved, -1).argmax())
    clauses = []
    for period in sorted([int(low_periods[column]), int(high_periods[column])]):
        mean = float(means[period, column])
        amount = f"{mean + dataset.label_offset:.6g}" if dataset.is_regression else f"{mean:.1%}"
        clauses.append("{} from {} to {}".format(amount, *_ends_of(dataset, periods[period])))
    subject = "The mean label" if dataset.is_regression else f"The share of {printable(dataset.class_names[column])}"
    return [
        f"The labels have moved between periods. {subject} was {clauses[0]}, and {clauses[1]}. Later predictions may "
        "be too high or too low, so add labels as they arrive, and train again often."
    ]


def _by_period(dataset: TableDataset, nodes: Tensor) -> list[Tensor]:
    """Cuts the nodes into periods of about equally many. One time is never divided."""
    if dataset.context.times is None or not len(nodes):
        return []
    times = dataset.context.times[nodes.numpy()]
    count = np.clip(len(nodes) // _FEWEST_NODES, 1, _MOST_PERIODS)
    period_of_node = np.searchsorted(np.quantile(times, np.arange(1, count) / count, method="lower"), times)
    return [nodes[torch.from_numpy(period_of_node == period)] for period in np.unique(period_of_node)]


def _ends_of(dataset: TableDataset, nodes: Tensor) -> tuple[str, str]:
    assert dataset.context.times is not None
    times = dataset.context.times[nodes.numpy()]
    written = dataset.layout.time if dataset.layout else None
    is_date = written is not None and written.date
    return time_text(times.min(), is_date), time_text(times.max(), is_date)
