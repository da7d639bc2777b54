"""Draws how much of the validation score the chosen model loses without each source."""

from matplotlib.figure import Figure

from ..study.store.assessment import Assessment
from .assessment import metric_title
from .canvas import COLUMN_WIDTH, blank_figure

_COLOUR = "#0072B2"
_MOST_BARS = 20
_LONGEST_NAME = 28  # characters
# These two are in inches.
_BAR_HEIGHT = 0.17
_FRAME_HEIGHT = 0.8


def draw_importance(assessment: Assessment) -> Figure:
    """Returns a figure with a bar for each source, the most important at the top."""
    names, losses = zip(*assessment.importance[:_MOST_BARS], strict=True)
    figure = blank_figure(1.4 * COLUMN_WIDTH, _FRAME_HEIGHT + _BAR_HEIGHT * len(names))
    axes = figure.subplots()
    axes.barh(range(len(names)), losses, color=_COLOUR)
    axes.set_yticks(range(len(names)), [name[:_LONGEST_NAME] for name in names])
    axes.invert_yaxis()
    axes.axvline(0, color="grey", linewidth=0.6)
    title = "what the predictions rest on"
    if len(names) < len(assessment.importance):
        title += f" ({len(names)} of {len(assessment.importance)} sources)"
    axes.set(title=title, xlabel=f"validation {metric_title(assessment)} lost without it")
    return figure
