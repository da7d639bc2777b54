"""Scores of logits: (..., nodes, classes) against labels: (nodes,). Each returns (...) on the same device."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..plan.metrics import Metric, criterion
from ..plan.targets import locate


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.max(-1).indices == labels).sum(-1).double() / len(labels)


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    own = logits.gather(-1, labels.expand(logits.shape[:-1]).unsqueeze(-1)).squeeze(-1)
    return (logits.logsumexp(-1) - own).double().mean(-1)


def macro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean F1 over the classes that occur or are predicted."""
    said = F.one_hot(logits.max(-1).indices, logits.shape[-1])
    true = F.one_hot(labels, logits.shape[-1])
    sizes = said.sum(-2) + true.sum(-2)
    return (2 * (said * true).sum(-2).double() / sizes).nanmean(-1)


def roc_auc(logits: Tensor, labels: Tensor) -> Tensor:
    """One class against the rest, averaged over the classes that occur."""
    scores = logits.double().log_softmax(-1).transpose(-1, -2).contiguous()
    ordered = torch.from_numpy(np.sort(scores.detach().numpy())) if scores.is_cpu else scores.sort(-1).values
    positives = torch.bincount(labels, minlength=logits.shape[-1])
    doubled = []  # the sum of each class's own ranks
    for c, nodes in enumerate(labels.argsort().split(positives.tolist())):
        among, own = ordered[..., c, :].contiguous(), scores[..., c, nodes].contiguous()
        doubled.append((torch.searchsorted(among, own) + torch.searchsorted(among, own, right=True) + 1).sum(-1))
    wins = (torch.stack(doubled, -1) - positives * (positives + 1)).double() / 2
    return (wins / (positives * (len(labels) - positives))).nanmean(-1)


_function = cache(locate)  # asked for in every epoch


def compute(metric: Metric, logits: Tensor, labels: Tensor) -> Tensor:
    return _function(metric.function)(logits, labels)


def curve_point(train_loss: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    """(..., 3): the values of `CURVES`, from the validation nodes' logits."""
    return torch.stack([train_loss.detach().double(), loss(logits, labels), accuracy(logits, labels)], -1)


def validation_score(select_by: str, logits: Tensor, labels: Tensor) -> Tensor:
    """Higher is better."""
    metric = criterion(select_by)
    return metric.sign * compute(metric, logits, labels)
