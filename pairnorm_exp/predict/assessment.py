"""The chosen model's probabilities → how it does on the test nodes."""

from collections import Counter
from collections.abc import Iterator

import torch
from torch import Tensor

from ..data.dataset import Dataset, Split
from ..measures.scores import compute
from ..plan.metrics import Metric
from ..plan.records import Assessment

_RESAMPLES, _BINS, _CURVE_POINTS, _FEW = 500, 10, 200, 20


def assess(
    name: str, logits: Tensor, dataset: Dataset, split: Split, has_features: Tensor, metric: Metric
) -> Assessment:
    """logits: calibrated, (nodes, classes). has_features: (nodes,) bool."""
    cautions = list(_cautions(dataset, split, has_features))
    logits, labels, has_features = logits[split.test], dataset.y[split.test], has_features[split.test]

    def value(nodes: Tensor) -> float | None:
        undefined = len(labels[nodes].unique()) < 1 + metric.needs_two_classes
        return None if undefined else float(compute(metric, logits[nodes], labels[nodes]))

    generator = torch.Generator().manual_seed(0)
    draws = [value(torch.randint(len(labels), labels.shape, generator=generator)) for _ in range(_RESAMPLES)]
    scores = torch.tensor([one for one in draws if one is not None], dtype=torch.float64)
    groups = {"with features": has_features, "without features": ~has_features}
    p, said = logits.double().softmax(1), logits.argmax(1)
    positive = None
    if p.shape[1] == 2:
        positive = int(dataset.y[split.train].double().mean() <= 0.5)
    claims, outcomes = (p.amax(1), said == labels) if positive is None else (p[:, positive], labels == positive)
    return Assessment(
        name=name,
        metric=metric.name,
        nodes=len(labels),
        score=value(torch.arange(len(labels))),
        interval=(float(scores.quantile(0.025)), float(scores.quantile(0.975))) if len(scores) else None,
        beside={},
        by_features={title: (int(nodes.sum()), value(nodes)) for title, nodes in groups.items()},
        classes=list(dataset.class_names),
        confusion=[(*pair, n) for pair, n in sorted(Counter(zip(labels.tolist(), said.tolist(), strict=True)).items())],
        reliability=reliability(claims, outcomes),
        positive=positive,
        precision_recall=[] if positive is None else precision_recall(claims, outcomes),
        cautions=cautions,
    )


def _cautions(dataset: Dataset, split: Split, has_features: Tensor) -> Iterator[str]:
    for nodes, part, what in ((split.val, "validation", "choice of model"), (split.test, "test", "score's interval")):
        counts = torch.bincount(dataset.y[nodes], minlength=2)
        if (others := int(len(nodes) - counts.max())) < _FEW:
            yield f"Only {others} {part} nodes are outside the largest class, so the {what} is unreliable."
    if has_features[split.test].all() and not has_features.all():
        yield "Every test node has features, so nothing here measures the nodes without. Label some of those."


def reliability(claims: Tensor, outcomes: Tensor) -> list[tuple[float, float, int]]:
    """Bins of about equally many nodes, so that a rare class's small probabilities are told apart."""
    ordered = claims.sort().values
    bins = max(1, min(_BINS, len(claims) // 20))
    which = torch.bucketize(claims.contiguous(), ordered[torch.arange(1, bins) * len(claims) // bins], right=True)
    members = [which == one for one in which.unique()]
    return [(float(claims[m].mean()), float(outcomes[m].double().mean()), int(m.sum())) for m in members]


def precision_recall(claims: Tensor, outcomes: Tensor) -> list[tuple[float, float]]:
    """At falling thresholds; nodes with equal probabilities enter together."""
    if not outcomes.any():
        return []
    ordered, order = claims.sort(descending=True)
    ends = ordered.unique_consecutive(return_counts=True)[1].cumsum(0)
    ends = ends[torch.linspace(0, len(ends) - 1, _CURVE_POINTS).round().long().unique()]
    found = outcomes[order].double().cumsum(0)[ends - 1]
    return list(zip((found / ends).tolist(), (found / outcomes.sum()).tolist(), strict=True))
