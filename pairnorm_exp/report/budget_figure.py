"""Draws the score of each tuned method against the number of its candidates."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..study.select.cells import Cell, scores_by_budget
from .canvas import IN_LEGEND, line_styles, panel_figure, with_legend

_PARTS = {"val": "validation", "test": "test"}


def budget_figure(title: str, cells: dict[str, Cell]) -> Figure:
    """Returns a panel of validation scores and one of test scores, with a line for each of these named cells."""
    styles = line_styles(cells)
    scores = {name: scores_by_budget(cell) for name, cell in cells.items()}
    metric = " or ".join(dict.fromkeys(cell.metric.title for cell in cells.values()))
    figure, panels = panel_figure(f"{title}: the best candidate so far by validation, first seed", len(_PARTS))
    for axes, (part, word) in zip(panels, _PARTS.items(), strict=True):
        for name, curves in scores.items():
            axes.plot(curves[part], drawstyle="steps-post", markevery=[-1], label=name, gid=IN_LEGEND, **styles[name])
        axes.set(xlabel="candidates", ylabel=f"{word} {metric}")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return with_legend(figure)
