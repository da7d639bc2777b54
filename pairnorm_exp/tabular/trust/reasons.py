"""Tells what predictions rest on, by hiding one source at a time and scoring again. So it works for any method."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...data.prepare import RawGraph
from ...measures.scores import score_or_none
from ...plan.metrics import Metric
from ..saved.model import SavedModel
from .evidence import logits_on
from .sources import Source, sources_of

REASONS = 3
_ROUNDING = 1e-6  # a smaller change is none. For a regression, it is a share of the prediction


def importance(model: SavedModel, raw: RawGraph, metric: Metric) -> list[tuple[str, float]]:
    """Returns each source's name, and how much of the validation score is lost without it. The largest comes first."""
    val = raw.graph.val
    labels = raw.graph.y[val]
    raw = raw.asking_for(val)

    def score(outputs: Tensor) -> float:
        return score_or_none(metric, model.target.logits_behind(outputs)[val], labels) or 0.0

    with_all = score(_outputs(model, raw))
    losses = [(source.name, with_all - score(_without(source, model, raw))) for source in sources_of(model, raw)]
    return sorted(losses, key=lambda entry: -entry[1])


def reasons(model: SavedModel, raw: RawGraph, predicted: Tensor, tell: Callable[[str], None]) -> pd.DataFrame:
    """Returns the columns `reason_1` to `reason_3`, for the nodes that the graph asks for, by their numbers.

    A reason says what a source holds for the node, and how far that has moved the predicted number or the probability
    of the predicted class.

    Args:
        predicted: each node's predicted class, (nodes,). For a regression, which has only one output, it is 0.
        tell: gets a line on the work ahead.
    """
    sources = sources_of(model, raw)
    tell(f"Finding the reasons: the graph is scored again without each of {len(sources)} sources.")
    is_asked = raw.graph.is_asked

    def prediction(outputs: Tensor) -> Tensor:
        return outputs[is_asked].gather(1, predicted[is_asked, None])

    with_all = prediction(_outputs(model, raw))
    moves = torch.cat([with_all - prediction(_without(source, model, raw)) for source in sources], 1)
    least_move = _ROUNDING * model.target.magnitude(with_all)
    moves = moves.where(moves.abs() > least_move, 0)

    largest_first = moves.abs().argsort(dim=1, descending=True, stable=True)[:, :REASONS]
    sizes = moves.gather(1, largest_first)
    texts = np.full((len(moves), REASONS), "", object)  # there may be fewer sources than columns
    for number in largest_first[sizes != 0].unique().tolist():
        findings = sources[number].findings(predicted)
        for row, rank in ((largest_first == number) & (sizes != 0)).nonzero().tolist():
            texts[row, rank] = _reason_text(findings[row], float(sizes[row, rank]))
    columns = [f"reason_{rank + 1}" for rank in range(REASONS)]
    return pd.DataFrame(texts, index=np.flatnonzero(is_asked.numpy()), columns=columns).astype(str)


def _reason_text(finding: str, move: float) -> str:
    """Returns a text such as "income = 3200 (+0.21)"."""
    return f"{finding} ({np.format_float_positional(move, precision=2, fractional=False, trim='-', sign=True)})"


def _without(source: Source, model: SavedModel, raw: RawGraph) -> Tensor:
    return torch.stack([share * _outputs(model, hide(raw)) for hide, share in source.ways_to_hide]).sum(0)


def _outputs(model: SavedModel, raw: RawGraph) -> Tensor:
    """Returns the probabilities or, for a regression, the numbers."""
    return model.target.predictions(logits_on(model, raw))
