"""Rankings → tables."""

from collections.abc import Iterator

from ..select.cells import Cell
from ..select.ranking import References, rankings
from ..select.results import Results
from .naming import label, missing_text, score_text, unit
from .notes import caveats, coverage, gap_marks
from .tables import GAP, Entry, Table, depth_text, mean_text


def leaderboard_tables(
    results: Results, panel: str, cells: list[Cell], references: References | None
) -> Iterator[Table]:
    boards = rankings(cells, references)
    differences = [place.difference for places in boards for place in places if place.difference]
    how = ["Ranked by validation. s: seconds for all of a method's trials."]
    if differences:
        interval = " ± half its 95 % interval" if any(one.pairs > 1 for one in differences) else "; one seed: no claim"
        how[0] += f" Last column: the paired difference from {results.report.baseline or 'sgc_pairnorm'}{interval}."
    how += ["The ensemble's validation score is cross-fitted."] * results.has_ensembles
    for places in boards:
        rows: list[list[Entry]] = []
        metric, alike = places[0].cell.metric, [place.cell for place in places]
        for cell, one in places:
            against = score_text(one.mean, results, metric, "+") if one else ""
            against += f"±{score_text(one.high - one.mean, results, metric)}" if one and one.pairs > 1 else ""
            val = score_text(cell.chosen[f"val_{metric.name}"].mean(), results, metric) if len(cell.chosen) else GAP
            counts = [depth_text(cell), f"{len(cell.trials) - cell.gaps}", f"{cell.trials.seconds.sum():.0f}"]
            scores = Entry(val, best=not rows and val != GAP), Entry(mean_text(cell, results, f"test_{metric.name}"))
            rows.append(
                [Entry(label(cell.fixed, results)), *scores, *map(Entry, counts + [against] * bool(differences))]
            )
        title = f"{results.title or 'Leaderboard'}: {panel}, {missing_text(alike[0])} missing, {metric.title}"
        header = ["method", "val", "test", "depth", "trials", "s", *["difference"] * bool(differences)]
        notes = [*how, *coverage(differences)] * (places is boards[-1]) + list(caveats(results, alike))
        yield Table(title + unit(results, metric), header, rows, notes, caption=" ".join([how[0], *gap_marks(alike)]))
