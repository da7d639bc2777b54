"""Draws the chosen model on the test nodes: reliability, confusion and, for two classes, precision against recall."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..study.store.assessment import Assessment
from .canvas import PAGE_WIDTH, TITLE_SIZE, blank_figure

_COLOUR = "#0072B2"
_HEIGHT = 2.7  # inches
_MOST_CLASSES = 15
_LONGEST_NAME = 20  # characters of a class's name in a title or an axis label
_LONGEST_TICK = 14  # and at a tick
_MATRIX_POINTS = 60  # the font sizes of the confusion matrix's rows add up to no more than this
_DARK_SHARE = 0.6  # a cell with a larger share is dark enough for white text


def draw_assessment(assessment: Assessment) -> Figure:
    """Returns a figure with a panel for each view of the chosen model's test predictions."""
    figure = blank_figure(PAGE_WIDTH, _HEIGHT)
    figure.suptitle(f"{assessment.name}, on {assessment.nodes:,} test nodes", fontsize=TITLE_SIZE)
    panels = [_draw_reliability, _draw_confusion] if assessment.classes else [_draw_numbers]
    if assessment.precision_recall:
        panels.append(_draw_precision_recall)
    for draw, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        draw(axes, assessment)
    return figure


def _draw_reliability(axes: Axes, assessment: Assessment) -> None:
    claimed, observed, _ = zip(*assessment.reliability, strict=True)
    axes.plot([0, 1], [0, 1], ":", color="grey")  # perfect calibration
    axes.plot(claimed, observed, "o-", color=_COLOUR)
    if assessment.positive is None:
        axes.set(title="reliability", xlabel="confidence", ylabel="share predicted rightly")
    else:
        name = assessment.classes[assessment.positive][:_LONGEST_NAME]
        axes.set(title="reliability", xlabel=f"probability of {name}", ylabel="observed share")


def _draw_numbers(axes: Axes, assessment: Assessment) -> None:
    """Draws a regression's labels against its predictions, as means over groups of like predictions."""
    predicted, observed, _ = zip(*assessment.reliability, strict=True)
    axes.axline((predicted[0], predicted[0]), slope=1, linestyle=":", color="grey")  # perfect calibration
    axes.plot(predicted, observed, "o-", color=_COLOUR)
    axes.set(title="reliability", xlabel="mean predicted", ylabel="mean label")


def _draw_confusion(axes: Axes, assessment: Assessment) -> None:
    classes = len(assessment.classes)
    counts = np.zeros((classes, classes), int)
    for true, predicted, nodes in assessment.confusion:
        counts[true, predicted] = nodes
    largest_first = np.argsort(-counts.sum(1), kind="stable")
    shown = np.sort(largest_first[:_MOST_CLASSES])
    all_shares = counts / counts.sum(1, keepdims=True).clip(1)
    shares = all_shares[np.ix_(shown, shown)]

    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    font_size = min(TITLE_SIZE, _MATRIX_POINTS / len(shown))
    for (row, column), share in np.ndenumerate(shares):
        count = counts[shown[row], shown[column]]
        colour = "white" if share > _DARK_SHARE else "black"
        axes.text(column, row, f"{count}", ha="center", va="center", fontsize=font_size * 0.9, color=colour)

    names = [assessment.classes[number][:_LONGEST_TICK] for number in shown]
    axes.set_xticks(range(len(shown)), names, rotation=45, ha="right", fontsize=font_size)
    axes.set_yticks(range(len(shown)), names, fontsize=font_size)
    title = "confusion"
    if len(shown) < classes:
        title += f" ({len(shown)} largest classes)"
    axes.set(title=title, xlabel="predicted", ylabel="true")


def _draw_precision_recall(axes: Axes, assessment: Assessment) -> None:
    precision, recall = zip(*assessment.precision_recall, strict=True)
    axes.axhline(precision[-1], linestyle=":", color="grey")  # guessing
    axes.plot(recall, precision, color=_COLOUR)
    name = assessment.classes[assessment.positive or 0][:_LONGEST_NAME]
    axes.set(title=f"finding {name}", xlabel="recall", ylabel="precision")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
