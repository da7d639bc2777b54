"""Rankings → tables."""

from collections.abc import Iterator

from ..select.cells import Cell
from ..select.ranking import rankings
from ..select.results import Results
from .naming import label, missing_text
from .notes import caveats, coverage
from .tables import GAP, Entry, Table, depth_text, mean_text


def leaderboard_tables(results: Results, panel: str, cells: list[Cell]) -> Iterator[Table]:
    boards = rankings(cells)
    for places in boards:
        rows: list[list[Entry]] = []
        metric, alike = places[0].cell.metric, [place.cell for place in places]
        for cell, difference in places:
            against = f"{difference.mean:+.3f}" if difference else ""
            against += f"±{difference.high - difference.mean:.3f}" if difference and difference.pairs > 1 else ""
            val = f"{cell.chosen[f'val_{metric.name}'].mean():.3f}" if len(cell.chosen) else GAP
            counts = depth_text(cell), f"{len(cell.trials) - cell.gaps}", f"{cell.trials.seconds.sum():.0f}"
            scores = Entry(val, best=not rows and val != GAP), Entry(mean_text(cell, f"test_{metric.name}"))
            rows.append([Entry(label(cell.fixed, results)), *scores, *map(Entry, (*counts, against))])
        how = [
            "Ranked by validation. s: seconds for all of a method's trials. "
            "Last column: the paired difference from sgc_pairnorm ± half its 95 % interval; with one seed, no claim.",
            *(["The ensemble's validation score is cross-fitted."] if results.has_ensembles else []),
            *coverage([place.difference for place in places if place.difference]),
        ]
        title = f"{results.title or 'Leaderboard'}: {panel}, {missing_text(alike[0])} missing, {metric.title}"
        header = ["method", "val", "test", "depth", "trials", "s", "difference"]
        yield Table(title, header, rows, how * (places is boards[-1]) + list(caveats(results, alike)))
