"""Scores of logits: (..., nodes, classes) against labels: (nodes,). Each has the shape (...), on the same device.

For a regression the labels are floats, and the logits are the predicted numbers: (..., nodes, 1).
"""

import math
from numbers import Real

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.target import are_numbers, kind_of
from ..errors import ConfigError, described, one_line
from ..plan.metrics import Metric, metric_of
from ..plan.targets import locate


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.max(-1).indices == labels).sum(-1).double() / len(labels)


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the mean cross-entropy or, for a regression, the mean squared error."""
    if are_numbers(labels):
        return _errors(logits, labels).square().mean(-1)
    of_true_class = logits.gather(-1, labels.expand(logits.shape[:-1]).unsqueeze(-1)).squeeze(-1)
    return (logits.logsumexp(-1) - of_true_class).double().mean(-1)


def r2(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the share of the labels' variance that is explained, or NaN if they have none."""
    variance = labels.double().var(correction=0)
    return 1 - loss(logits, labels) / variance.where(variance > 0, torch.nan)


def mae(logits: Tensor, labels: Tensor) -> Tensor:
    return _errors(logits, labels).abs().mean(-1)


def rmse(logits: Tensor, labels: Tensor) -> Tensor:
    return loss(logits, labels).sqrt()


def _errors(logits: Tensor, labels: Tensor) -> Tensor:
    return logits[..., 0].double() - labels.double()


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


def average_precision(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the mean, over a class's nodes, of the precision among all nodes that score at least as high for it.

    Of two classes, it is that of the one with fewer nodes here, or of the second if they have equally many. Of more, it
    is averaged over those that occur.
    """
    scores = logits.double().log_softmax(-1).transpose(-1, -2).contiguous()  # (..., classes, nodes)
    in_class = labels == torch.arange(logits.shape[-1], device=labels.device)[:, None]  # (classes, nodes)
    positives = in_class.sum(-1)
    precision_sums = _precision_sums_on_cpu if scores.is_cpu else _precision_sums
    by_class = precision_sums(scores, in_class) / positives
    if logits.shape[-1] == 2:
        return torch.where(positives[0] < positives[1], by_class[..., 0], by_class[..., 1])
    return by_class.nanmean(-1)


def _precision_sums(scores: Tensor, in_class: Tensor) -> Tensor:
    """Returns the sum of the precisions at each class's own nodes. No shape depends on data, as for the ranks."""
    found = _count_at_least(scores, among=scores.where(in_class, -math.inf).sort(-1).values)
    flagged = _count_at_least(scores, among=scores.sort(-1).values)
    return (found / flagged).where(in_class, 0).sum(-1)


def _precision_sums_on_cpu(scores: Tensor, in_class: Tensor) -> Tensor:
    """Returns the same, but looks at each class's own nodes only, and sorts with numpy."""
    ordered = torch.from_numpy(np.sort(scores.detach().numpy()))
    sums = []
    for label, is_member in enumerate(in_class):
        own = torch.from_numpy(np.sort(scores[..., label, is_member].detach().numpy())).contiguous()
        flagged = _count_at_least(own, among=ordered[..., label, :].contiguous())
        sums.append((_count_at_least(own, among=own) / flagged).sum(-1))
    return torch.stack(sums, -1)


def _count_at_least(scores: Tensor, among: Tensor) -> Tensor:
    return (among.shape[-1] - torch.searchsorted(among, scores)).double()


def compute(metric: Metric, logits: Tensor, labels: Tensor) -> Tensor:
    """Calls the function that the metric names. The score is NaN where it is undefined."""
    if metric.built_in:
        return globals()[metric.function](logits, labels)
    scores = [_own_score(metric, matrix, labels) for matrix in logits.reshape(-1, *logits.shape[-2:])]
    return torch.tensor(scores, dtype=torch.float64, device=logits.device).view(logits.shape[:-2])


def _own_score(metric: Metric, logits: Tensor, labels: Tensor) -> float:
    """Calls a user's metric with copies on the CPU, which it may change or hand to numpy. logits: (nodes, classes)."""
    if not logits.isfinite().all():
        return math.nan
    logits = logits.squeeze(1)  # for a number, since (nodes, 1) less (nodes,) would silently give a square matrix
    source = f"The metric {metric.function}"
    try:
        score = locate(metric.function)(logits.detach().to("cpu", torch.float32, copy=True), labels.cpu().clone())
    except Exception as error:  # a user's function may raise anything
        raise ConfigError(f"{source} failed ({one_line(error)}). It gets the logits and the labels.") from error
    is_one_number = isinstance(score, Real) or (isinstance(score, Tensor | np.ndarray) and math.prod(score.shape) == 1)
    if not is_one_number:
        raise ConfigError(f"{source} returned {described(score)}. It has to return one number.")
    number = float(score if isinstance(score, Real) else score.item())
    return number if math.isfinite(number) else math.nan


def score_or_none(metric: Metric, logits: Tensor, labels: Tensor) -> float | None:
    """Returns the score of logits: (nodes, classes), or None where it is undefined."""
    if not len(labels) or (metric.needs_two_classes and bool((labels == labels[0]).all())):
        return None
    score = float(compute(metric, logits, labels))
    return None if math.isnan(score) else score


def validation_score(select_by: str, logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the score to select by, with its sign turned so that higher is better."""
    metric = metric_of(select_by)
    score = metric.sign * compute(metric, logits, labels)
    if metric.built_in:
        return score
    # A user's metric may be undefined at first, as a correlation is for equal predictions. That is no divergence.
    return score.nan_to_num(torch.finfo(score.dtype).min)


def curve_point(train_loss: Tensor, val_logits: Tensor, val_labels: Tensor) -> Tensor:
    """Returns one epoch's values of `TargetKind.curve_names`, with the shape (..., 3)."""
    main_score = compute(kind_of(val_labels).main, val_logits, val_labels)
    values = [train_loss.detach().double(), loss(val_logits, val_labels), main_score]
    return torch.stack(values, -1)
