"""The chosen model on the test nodes: reliability, confusion and, for two classes, precision against recall."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..plan.records import Assessment
from .canvas import PAGE, blank

_MOST_CLASSES, _COLOUR = 15, "#0072B2"


def draw_assessment(one: Assessment) -> Figure:
    figure = blank(PAGE, 2.7)
    figure.suptitle(f"{one.name}, on {one.nodes:,} test nodes", fontsize=8)
    panels = [_reliability, _confusion, *([_precision_recall] if one.precision_recall else [])]
    for draw, axes in zip(panels, figure.subplots(1, len(panels)), strict=True):
        draw(axes, one)
    return figure


def _reliability(axes: Axes, one: Assessment) -> None:
    claimed, observed, _ = zip(*one.reliability, strict=True)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(claimed, observed, "o-", color=_COLOUR)
    if one.positive is None:
        axes.set(title="reliability", xlabel="confidence", ylabel="share predicted rightly")
    else:
        axes.set(
            title="reliability", xlabel=f"probability of {one.classes[one.positive][:20]}", ylabel="observed share"
        )


def _confusion(axes: Axes, one: Assessment) -> None:
    counts = np.zeros((len(one.classes),) * 2, int)
    for true, said, nodes in one.confusion:
        counts[true, said] = nodes
    shown = np.sort(np.argsort(-counts.sum(1), kind="stable")[:_MOST_CLASSES])
    shares = (counts / counts.sum(1, keepdims=True).clip(1))[np.ix_(shown, shown)]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    size, names = min(8, 60 / len(shown)), [one.classes[c][:14] for c in shown]
    for (row, column), share in np.ndenumerate(shares):
        text, colour = f"{counts[shown[row], shown[column]]}", "white" if share > 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", fontsize=size * 0.9, color=colour)
    axes.set_xticks(range(len(shown)), names, rotation=45, ha="right", fontsize=size)
    axes.set_yticks(range(len(shown)), names, fontsize=size)
    largest = f" ({len(shown)} largest classes)" if len(shown) < len(counts) else ""
    axes.set(title=f"confusion{largest}", xlabel="predicted", ylabel="true")


def _precision_recall(axes: Axes, one: Assessment) -> None:
    precision, recall = zip(*one.precision_recall, strict=True)
    axes.axhline(precision[-1], linestyle=":", color="grey")  # guessing
    axes.plot(recall, precision, color=_COLOUR)
    axes.set(title=f"finding {one.classes[one.positive or 0][:20]}", xlabel="recall", ylabel="precision")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
