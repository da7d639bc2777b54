"""Says which score to expect on new nodes. It scores the test nodes as those would be: with the validation labels."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from ...data.prepare import RawGraph
from ...measures.scores import score_or_none
from ...plan.evidence import NONE
from ...plan.metrics import Metric
from ...study.store.assessment import Expectation
from ..saved.model import SavedModel
from .assessment import score_interval
from .evidence import logits_on
from .samples import HeldOut
from .situations import Validated

ANY_EVIDENCE = "any"
_RESAMPLES_FOR_A_KIND = 200


def with_test_nodes_as_new(raw: RawGraph, test: Tensor) -> RawGraph:
    """Returns the graph whose train and validation labels may be read, and whose nodes `val` are the test nodes."""
    known = torch.cat([raw.graph.train, raw.graph.val]).sort().values
    return replace(raw, graph=replace(raw.graph, train=known, val=test)).asking_for(test)


def overall_expectation(metric: Metric, logits: Tensor, labels: Tensor) -> Expectation:
    """Returns the score of all the test nodes, whose logits and labels these are."""
    score = score_or_none(metric, logits, labels)
    return Expectation(ANY_EVIDENCE, score, len(labels), hidden=0, interval=score_interval(metric, logits, labels))


def expectations_by_evidence(
    model: SavedModel, raw: RawGraph, logits: Tensor, y: Tensor, validated: Mapping[str, Validated], metric: Metric
) -> list[Expectation]:
    """Returns the score in each situation. One that was simulated for validation is simulated here too.

    Args:
        raw: what `with_test_nodes_as_new` returns.
        logits: the model's for that graph, (nodes, classes).
        y: the labels of all nodes.
    """
    test_nodes = HeldOut(raw, bool(model.reads_labels))
    expectations = []
    for kind, (situation, is_simulated, _) in validated.items():
        real = test_nodes.nodes_in(kind)
        pieces = [(logits[real], real)]
        if is_simulated and kind == NONE:  # every node would get the same logits
            pieces = [(torch.tensor(situation.bias).expand(len(raw.graph.val), -1), raw.graph.val)]
        elif is_simulated:
            graphs = test_nodes.simulated(kind)
            pieces += [(logits_on(model, hidden.asking_for(nodes))[nodes], nodes) for hidden, nodes in graphs]
        own_logits, nodes = (torch.cat(tensors) for tensors in zip(*pieces, strict=True))
        if len(nodes):
            score = score_or_none(metric, own_logits, y[nodes])
            interval = score_interval(metric, own_logits, y[nodes], _RESAMPLES_FOR_A_KIND)
            expectations.append(Expectation(kind, score, len(nodes), hidden=len(nodes) - len(real), interval=interval))
    return expectations
