"""Scores of logits: (..., nodes, classes) against labels: (nodes,). Each has the shape (...), on the same device."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..plan.metrics import Metric, criterion


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.max(-1).indices == labels).sum(-1).double() / len(labels)


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the mean cross-entropy."""
    of_true_class = logits.gather(-1, labels.expand(logits.shape[:-1]).unsqueeze(-1)).squeeze(-1)
    return (logits.logsumexp(-1) - of_true_class).double().mean(-1)


def macro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the mean F1 over the classes that occur or are predicted."""
    predicted = F.one_hot(logits.max(-1).indices, logits.shape[-1])
    true = F.one_hot(labels, logits.shape[-1])
    sizes = predicted.sum(-2) + true.sum(-2)
    return (2 * (predicted * true).sum(-2).double() / sizes).nanmean(-1)


def roc_auc(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the ROC-AUC of one class against the rest, averaged over the classes that occur.

    It is Mann and Whitney's U, from the ranks of each class's own nodes. Equal scores share their mean rank.
    """
    scores = logits.double().log_softmax(-1).transpose(-1, -2).contiguous()  # (..., classes, nodes)
    ordered = _sorted(scores)
    positives = torch.bincount(labels, minlength=logits.shape[-1])
    nodes_by_class = labels.argsort().split(positives.tolist())
    doubled_rank_sums = []
    for label, nodes in enumerate(nodes_by_class):
        of_all = ordered[..., label, :].contiguous()
        of_class = scores[..., label, nodes].contiguous()
        below = torch.searchsorted(of_all, of_class)
        up_to = torch.searchsorted(of_all, of_class, right=True)
        doubled_rank_sums.append((below + up_to + 1).sum(-1))
    wins = (torch.stack(doubled_rank_sums, -1) - positives * (positives + 1)).double() / 2
    return (wins / (positives * (len(labels) - positives))).nanmean(-1)


def _sorted(scores: Tensor) -> Tensor:
    if scores.is_cpu:  # numpy's sort is several times faster there
        return torch.from_numpy(np.sort(scores.detach().numpy()))
    return scores.sort(-1).values


def compute(metric: Metric, logits: Tensor, labels: Tensor) -> Tensor:
    """Calls the function of this file that the metric names."""
    return globals()[metric.function](logits, labels)


def validation_score(select_by: str, logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the score to select by, with its sign turned so that higher is better."""
    metric = criterion(select_by)
    return metric.sign * compute(metric, logits, labels)


def curve_point(train_loss: Tensor, val_logits: Tensor, val_labels: Tensor) -> Tensor:
    """Returns one epoch's values of `records.CURVES`, with the shape (..., 3)."""
    values = [train_loss.detach().double(), loss(val_logits, val_labels), accuracy(val_logits, val_labels)]
    return torch.stack(values, -1)
