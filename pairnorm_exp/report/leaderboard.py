"""Turns rankings into tables."""

from collections.abc import Iterator

from ..plan.metrics import Metric
from ..study.select.cells import Cell
from ..study.select.differences import Difference, References
from ..study.select.ranking import Place, rankings
from ..study.select.results import Results
from .budgets import budget_notes
from .differences import interval_notes
from .naming import label, missing_phrase, score_text, shown, unit
from .notes import (
    GAP,
    PLAIN_PATH,
    caveats,
    different_splits_notes,
    differing_choice_notes,
    divergence_notes,
    filter_notes,
    gap_notes,
    plain_path_notes,
)
from .tables import Entry, Table, depth_text, in_bold, mean_text


def leaderboard_tables(
    results: Results, panel: str, cells: list[Cell], references: References | None
) -> Iterator[Table]:
    """Yields a table for each ranking of one panel's cells. The last one carries the notes that they all share."""
    all_rankings = rankings(cells, references)
    differences = [place.difference for ranking in all_rankings for place in ranking if place.difference]
    explanation = _explanation(results, differences)
    shared_notes = [explanation]
    if results.has_ensembles:
        shared_notes.append(
            "The ensemble's val is cross-validated, since its weights are fitted on the validation nodes."
        )
    shared_notes += interval_notes(differences)
    header = ["method", "val", "test", "depth", "trials", "seconds"]
    if differences:
        header.append("difference")

    for ranking in all_rankings:
        ranked_cells = [place.cell for place in ranking]
        metric = ranked_cells[0].metric
        marked = in_bold(ranked_cells, results)
        rows = []
        for place in ranking:
            row = _row(results, place, metric, is_bold=place.cell in marked)
            if differences:
                row.append(Entry(_difference_text(place.difference, results, metric)))
            rows.append(row)
        marks = [*plain_path_notes(ranked_cells), *differing_choice_notes(ranked_cells)]
        marks += budget_notes(results, ranked_cells)
        notes = [*marks, *caveats(results, ranked_cells)]
        caption = [explanation, *marks]
        caption += interval_notes([place.difference for place in ranking if place.difference])
        caption += different_splits_notes(ranked_cells)
        caption += gap_notes(ranked_cells)
        caption += divergence_notes(ranked_cells)
        if ranking is all_rankings[-1]:
            notes = shared_notes + notes
        subject = f"{panel}, {missing_phrase(ranked_cells[0])}, {metric.title}{unit(results, metric)}"
        yield Table(
            title=f"{results.title or 'Leaderboard'}: {subject}",
            header=header,
            rows=rows,
            notes=notes,
            caption=" ".join(caption),
            bold=results.report.bold,
        )


def _explanation(results: Results, differences: list[Difference]) -> str:
    sentences = ["The rows are ranked by validation score (val). Seconds are summed over a row's trials."]
    sentences += filter_notes(results)
    if differences:
        baseline = shown(results.report.baseline or "sgc_pairnorm", results)
        sentences.append(f"The difference is a row's test score minus that of {baseline} in the same runs.")
    if any(difference.has_interval for difference in differences):
        sentences.append("Its ± gives the 95 % interval, which is not corrected for multiple tests.")
    if any(difference.pairs == 1 for difference in differences):
        sentences.append("A difference from a single run may be chance.")
    return " ".join(sentences)


def _row(results: Results, place: Place, metric: Metric, is_bold: bool) -> list[Entry]:
    """Returns a method's row, without its difference from the baseline."""
    cell = place.cell
    validation = score_text(cell.chosen[f"val_{metric.name}"].mean(), results, metric) if cell.choices else GAP
    seconds = f"{cell.trials.seconds.sum():.0f}"
    if cell.on_plain_path:
        seconds += PLAIN_PATH
    return [
        Entry(label(cell.fixed, results)),
        Entry(validation, best=is_bold and results.report.bold == "validation"),
        Entry(mean_text(cell, results, f"test_{metric.name}"), best=is_bold and results.report.bold == "test"),
        Entry(depth_text(cell)),
        Entry(f"{len(cell.trials) - cell.gaps}"),
        Entry(seconds),
    ]


def _difference_text(difference: Difference | None, results: Results, metric: Metric) -> str:
    if difference is None:
        return ""
    text = score_text(difference.mean, results, metric, sign="+")
    if difference.pairs == 1:
        return text
    if not difference.has_interval:
        return f"{text} (no spread)"
    half_width = score_text(difference.high - difference.mean, results, metric)
    if float(half_width) == 0:  # it is too small for these digits, so "0.000" becomes "<0.001"
        half_width = f"<{half_width[:-1]}1"
    return f"{text}±{half_width}"
