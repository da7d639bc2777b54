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
    in_class = labels == torch.arange(logits.shape[-1], device=labels.device)[:, None]  # (classes, nodes)
    positives = in_class.sum(-1)
    rank_sums = _doubled_rank_sums_on_cpu if scores.is_cpu else _doubled_rank_sums
    wins = (rank_sums(scores, in_class) - positives * (positives + 1)).double() / 2
    return (wins / (positives * (len(labels) - positives))).nanmean(-1)


def _doubled_rank_sums(scores: Tensor, in_class: Tensor) -> Tensor:
    """Returns twice the sum of each class's own ranks. No shape depends on data, so a GPU is not waited for."""
    ranks = _doubled_ranks(scores, among=scores.sort(-1).values)
    return ranks.where(in_class, 0).sum(-1)


def _doubled_rank_sums_on_cpu(scores: Tensor, in_class: Tensor) -> Tensor:
    """Returns the same, but ranks each class's own nodes only, and sorts with numpy, which is several times faster."""
    ordered = torch.from_numpy(np.sort(scores.detach().numpy()))
    sums = []
    for label, is_member in enumerate(in_class):
        of_class = scores[..., label, is_member].contiguous()
        sums.append(_doubled_ranks(of_class, among=ordered[..., label, :].contiguous()).sum(-1))
    return torch.stack(sums, -1)


def _doubled_ranks(scores: Tensor, among: Tensor) -> Tensor:
    return torch.searchsorted(among, scores) + torch.searchsorted(among, scores, right=True) + 1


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
