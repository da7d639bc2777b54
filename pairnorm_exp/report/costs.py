"""Says what each chosen model cost: its parameters, its time for an epoch, and its epochs up to the best one."""

import math
from typing import NamedTuple

import pandas as pd

from ..study.select.cells import Cell
from ..study.select.results import Results
from .naming import label, missing_text, panel_title, panels
from .notes import PLAIN_PATH, differing_choice_notes, plain_path_notes
from .tables import Entry, Table, depth_text

_EXPLANATION = (
    "Each row is the model that validation chose, as the mean over its runs. "
    "An epoch's time includes its validation, and its share of preparing the features. "
    "SGC's depths and scales train together, and share their time."
)


class _Costs(NamedTuple):
    """Holds the means over a cell's chosen trials. What a method does not have is NaN."""

    parameters: float
    seconds_per_epoch: float
    best_epoch: float
    epochs: float
    seconds: float

    @classmethod
    def of(cls, cell: Cell) -> "_Costs":
        runs = cell.chosen[["parameters", "best_epoch", "epochs", "seconds"]].astype(float)
        return cls(
            parameters=runs.parameters.mean(),
            seconds_per_epoch=(runs.seconds / runs.epochs).mean(),
            best_epoch=runs.best_epoch.mean() if runs.best_epoch.any() else math.nan,  # without epochs, it is 0
            epochs=runs.epochs.mean(),
            seconds=runs.seconds.mean(),
        )


def cost_rows(results: Results) -> pd.DataFrame:
    """Returns the rows of costs.csv, which have summary.csv's keys and then the costs."""
    figures = pd.DataFrame([_Costs.of(cell) for cell in results.cells])
    figures["parameters"] = figures.parameters.round().astype("Int64")
    figures["plain_path"] = [cell.on_plain_path for cell in results.cells]
    return results.summary[results.settings].join(figures)


def costs_table(results: Results) -> Table:
    """Returns one table of the costs of all the cells that have a chosen model."""
    cells = [cell for in_panel in panels(results).values() for cell in in_panel if len(cell.chosen)]
    key_texts = {
        "method": [label(cell.fixed, results) for cell in cells],
        "dataset": [panel_title(cell, results) for cell in cells],
        "missing": [missing_text(cell) for cell in cells],
    }
    keys = [key for key, texts in key_texts.items() if key == "method" or len(set(texts)) > 1]
    rows = []
    for row, cell in enumerate(cells):
        texts = [key_texts[key][row] for key in keys] + _figure_texts(cell)
        rows.append([Entry(text) for text in texts])

    sentences = [_EXPLANATION, *plain_path_notes(cells), *differing_choice_notes(cells)]
    notes = list(sentences)
    if any(math.isnan(_Costs.of(cell).epochs) for cell in cells):
        notes.append(
            "A cell is empty if the method has no such number, or if its trial was stored without it. "
            "store=null trains such a trial again."
        )
    subject = f": {key_texts['dataset'][0]}" if cells and "dataset" not in keys else ""
    return Table(
        title=f"Costs{subject}",
        header=[*keys, "depth", "parameters", "ms per epoch", "best epoch"],
        rows=rows,
        notes=notes,
        headline=False,
        caption=" ".join(sentences),
        key_columns=len(keys),
    )


def _figure_texts(cell: Cell) -> list[str]:
    costs = _Costs.of(cell)
    milliseconds = 1000 * costs.seconds_per_epoch
    time = _number_text(milliseconds, digits=2 if milliseconds < 10 else 0)
    if time and cell.on_plain_path:
        time += PLAIN_PATH
    return [depth_text(cell), _number_text(costs.parameters), time, _number_text(costs.best_epoch)]


def _number_text(value: float, digits: int = 0) -> str:
    return "" if math.isnan(value) else f"{value:,.{digits}f}"
