"""Makes the table of untrained networks, which has no scores, but how fast each measure of smoothness shrinks."""

from collections.abc import Iterator

import pandas as pd

from ..study.select.cells import Cell
from ..study.select.decay import decay_factors
from ..study.select.results import Results
from .naming import label, missing_phrase, panel_title
from .notes import absent_measure_notes
from .tables import Entry, Table

_MEANING = (
    "Below 1, the nodes grow alike exponentially. A factor is fitted in float64, without the first layers and without "
    "values that are only rounding. It is empty if that leaves too few."
)


def networks_by_panel(results: Results) -> dict[str, dict[str, Cell]]:
    """Returns, for each dataset and missing rate, a named cell for each network. Validation chooses nothing."""
    results = results.without_choosing(results.over)
    by_panel: dict[str, dict[str, Cell]] = {}
    for cell in results.cells:
        title = panel_title(cell, results) + (f", {missing_phrase(cell)}" if cell.rate else "")
        by_panel.setdefault(title, {})[label(cell.fixed, results)] = cell
    return by_panel


def decay_tables(results: Results) -> Iterator[Table]:
    """Yields a table for each panel, with a row for each network and a column for each measure."""
    for panel, cells in networks_by_panel(results).items():
        factors = {name: _factors_of(cell) for name, cell in cells.items()}
        measures = list(dict.fromkeys(measure for runs in factors.values() for measure in runs))
        rows = []
        for name, runs in factors.items():
            texts = [_mean_text(values.dropna()) for _, values in runs.reindex(columns=measures).items()]
            rows.append([Entry(text) for text in (name, *texts)])
        most_runs = max(map(len, factors.values()))
        spread = f"Mean ± standard deviation over {most_runs} runs." if most_runs > 1 else "One seed."
        caption = f"{_MEANING} {spread}"
        yield Table(
            title=f"Factor for each layer of an untrained network: {panel}",
            header=["method", *measures],
            rows=rows,
            notes=[caption, *absent_measure_notes(results, list(cells.values()))],
            caption=caption,
        )


def _factors_of(cell: Cell) -> pd.DataFrame:
    """Returns a row for each of the cell's runs, and a column for each measure."""
    return pd.DataFrame(map(decay_factors, cell.trials.diagnosis.dropna()))


def _mean_text(factors: pd.Series) -> str:
    if factors.empty:
        return ""
    return f"{factors.mean():.3f}" + (f"±{factors.std():.3f}" if len(factors) > 1 else "")
