"""Says how the chosen model's probabilities, or its numbers, do on the test nodes."""

import math
from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor

from ...data.dataset import Dataset, Split
from ...measures.scores import score_or_none
from ...plan.metrics import Metric
from ...study.store.assessment import Assessment, Shortlist
from .interval import Bounds

_RESAMPLES = 500
# Above so many nodes the interval is narrow, and fewer resamples find its ends closely enough.
_MANY_NODES = 20_000
_RESAMPLES_OF_MANY = 200
_MOST_BINS = 10
_CURVE_POINTS = 200
_FEW_NODES = 20
_SHORTLIST_SHARES = (0.001, 0.01, 0.1)


def assess(
    name: str,
    logits: Tensor,
    dataset: Dataset,
    split: Split,
    has_features: Tensor,
    metric: Metric,
    bounds: Bounds | None = None,
) -> Assessment:
    """Assesses calibrated logits: (nodes, classes). has_features: (nodes,) bool. A regression has `bounds`."""
    test_logits = logits[split.test]
    labels = dataset.y[split.test]
    groups = {"with features": has_features[split.test], "without features": ~has_features[split.test]}
    assessment = Assessment(
        name=name,
        metric=metric.name,
        nodes=len(labels),
        score=score_or_none(metric, test_logits, labels),
        interval=score_interval(metric, test_logits, labels),
        beside={},
        by_features={
            title: (int(nodes.sum()), score_or_none(metric, test_logits[nodes], labels[nodes]))
            for title, nodes in groups.items()
        },
        classes=list(dataset.class_names),
        confusion=[],
        reliability=[],
        positive=None,
        precision_recall=[],
    )
    if bounds is None:
        assessment = _with_classes(assessment, test_logits, dataset, split)
    else:
        assessment = _with_numbers(assessment, test_logits, dataset, split, bounds)
    if len(labels) and has_features[split.test].all() and not has_features.all():
        assessment.cautions.append(
            "Every test node has features, so nothing here measures the nodes without. Label some of those."
        )
    return assessment


def _with_classes(assessment: Assessment, test_logits: Tensor, dataset: Dataset, split: Split) -> Assessment:
    """Adds how the classes are confused, and how honest the probabilities are."""
    labels = dataset.y[split.test]
    probabilities = test_logits.double().softmax(1)
    predicted = test_logits.argmax(1)
    confusion = Counter(zip(labels.tolist(), predicted.tolist(), strict=True))
    cautions = []
    for nodes, part, what in _parts(split):
        outside_largest = len(nodes) - int(torch.bincount(dataset.y[nodes]).max())
        if outside_largest < _FEW_NODES:
            cautions.append(
                f"Only {outside_largest} {part} nodes are outside the largest class, so the {what} is unreliable."
            )
    assessment = replace(
        assessment,
        confusion=[(true, said, nodes) for (true, said), nodes in sorted(confusion.items())],
        cautions=cautions,
    )
    if len(dataset.class_names) > 2:
        return replace(assessment, reliability=reliability(probabilities.amax(1), predicted == labels))
    positive = int(dataset.y[split.train].double().mean() <= 0.5)  # the probability that matters is the rarer class's
    claims, outcomes = probabilities[:, positive], labels == positive
    return replace(
        assessment,
        reliability=reliability(claims, outcomes),
        positive=positive,
        precision_recall=precision_recall(claims, outcomes),
        shortlists=shortlists(claims, outcomes),
    )


def _with_numbers(
    assessment: Assessment, test_logits: Tensor, dataset: Dataset, split: Split, bounds: Bounds
) -> Assessment:
    """Adds how the predicted numbers and their intervals meet the labels."""
    predicted = test_logits[:, 0] + dataset.label_offset
    labels = dataset.y[split.test].double() + dataset.label_offset
    cautions = []
    for nodes, part, what in _parts(split):
        if len(nodes) < _FEW_NODES:
            also = " So are the predictions' intervals." if part == "validation" else ""
            cautions.append(f"There are only {len(nodes)} {part} nodes, so the {what} is unreliable.{also}")
    coverage = _coverage(bounds, dataset, split)
    return replace(assessment, reliability=reliability(predicted, labels), cautions=cautions, coverage=coverage)


def _parts(split: Split) -> list[tuple[Tensor, str, str]]:
    """Returns the validation and the test nodes, each with what rests on them. There may be no test nodes."""
    parts = [(split.val, "validation", "choice of model"), (split.test, "test", "score's interval")]
    return [(nodes, part, what) for nodes, part, what in parts if len(nodes)]


def score_on_test_nodes(metric: Metric, logits: Tensor, dataset: Dataset, split: Split) -> float | None:
    """Returns a test score, to be compared with that in a trial's record. logits: (nodes, classes)."""
    return score_or_none(metric, logits[split.test], dataset.y[split.test])


def _coverage(bounds: Bounds, dataset: Dataset, split: Split) -> float | None:
    if not len(split.test):
        return None
    labels = dataset.y.numpy()
    is_covered = (bounds.low <= labels) & (labels <= bounds.high)
    return float(is_covered[split.test.numpy()].mean())


def score_interval(
    metric: Metric, logits: Tensor, labels: Tensor, resamples: int = _RESAMPLES
) -> tuple[float, float] | None:
    """Returns the score's 95 % interval, from resampling the nodes."""
    if not len(labels):
        return None
    generator = torch.Generator().manual_seed(0)
    scores = []
    if len(labels) > _MANY_NODES:
        resamples = min(resamples, _RESAMPLES_OF_MANY)
    for _ in range(resamples):
        nodes = torch.randint(len(labels), labels.shape, generator=generator)
        scores.append(score_or_none(metric, logits[nodes], labels[nodes]))
    defined = torch.tensor([score for score in scores if score is not None], dtype=torch.float64)
    if not len(defined):
        return None
    return float(defined.quantile(0.025)), float(defined.quantile(0.975))


def reliability(claims: Tensor, outcomes: Tensor) -> list[tuple[float, float, int]]:
    """Returns the mean claimed probability, the observed share and the number of nodes in each bin.

    The bins have about equally many nodes, so that a rare class's small probabilities are told apart.
    """
    if not len(claims):
        return []
    bins = max(1, min(_MOST_BINS, len(claims) // _FEW_NODES))
    edges = claims.sort().values[torch.arange(1, bins) * len(claims) // bins]
    bin_of_node = torch.bucketize(claims.contiguous(), edges, right=True)
    rows = []
    for number in bin_of_node.unique():
        inside = bin_of_node == number
        rows.append((float(claims[inside].mean()), float(outcomes[inside].double().mean()), int(inside.sum())))
    return rows


def precision_recall(claims: Tensor, outcomes: Tensor) -> list[tuple[float, float]]:
    """Returns precision and recall at falling thresholds. Nodes with equal probabilities enter together."""
    if not outcomes.any():
        return []
    from sklearn.metrics import precision_recall_curve  # it is slow to import, and only two classes need it

    precision, recall, thresholds = precision_recall_curve(outcomes.numpy(), claims.numpy())
    points = list(zip(precision.tolist(), recall.tolist(), strict=True))[: len(thresholds)][::-1]
    kept = torch.linspace(0, len(points) - 1, _CURVE_POINTS).round().long().unique()
    return [points[place] for place in kept.tolist()]


def shortlists(claims: Tensor, outcomes: Tensor) -> list[Shortlist]:
    """Returns the precision and recall among the highest probabilities.

    If a list ends among nodes with equal probabilities, each of them counts with their mean outcome. So the order of
    the rows decides nothing.
    """
    if not outcomes.any():
        return []
    ordered = claims.sort(descending=True).values
    lists = []
    for share in _SHORTLIST_SHARES:
        nodes = math.ceil(share * len(claims) - 1e-9)
        is_above = claims > ordered[nodes - 1]
        is_tied = claims == ordered[nodes - 1]
        found = float(outcomes[is_above].sum() + (nodes - is_above.sum()) * outcomes[is_tied].double().mean())
        lists.append(Shortlist(share=share, nodes=nodes, precision=found / nodes, recall=found / int(outcomes.sum())))
    return lists
