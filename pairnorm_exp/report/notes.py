"""Writes the notes below a table, which say what its reader has to know."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..plan.metrics import Metric
from ..study.select.cells import Cell, rank
from ..study.select.comparisons import is_still_rising, no_better_than_guessing, without_effect
from ..study.select.results import Results
from .hidden_nodes import hidden_node_notes
from .naming import label, missing_text, panel_of, value_text

GAP = "gap"  # stands for the score of a cell in which no candidate is complete
DIFFERING = "*"  # marks a cell whose splits did not all choose the same
_MOST_CHOICES_SHOWN = 3
PLAIN_PATH = "‡"  # marks seconds that were spent on the plain path


def caveats(results: Results, cells: list[Cell]) -> Iterator[str]:
    """Yields the notes and warnings for the cells of one panel."""
    finished = [cell for cell in cells if len(cell.chosen)]
    if any(cell.choices_differ and not cell.is_tuned for cell in finished):
        yield "A depth with * is the most frequent choice. choices.csv has each split's settings."
    yield from dict.fromkeys(_chosen_values(results, finished))
    yield from _incomplete_trials(results, cells)
    yield from _diverged_trials(results, cells)
    yield from _unfair_joins(results, finished)
    yield from _settings_without_effect(results, finished)
    yield from _doubtful_choices(results, finished)
    yield from _undefined_scores(results, finished)
    yield from absent_measure_notes(results, cells)
    yield from hidden_node_notes(results, finished)


def _cell_name(cell: Cell, results: Results) -> str:
    name = label(cell.fixed, results)
    if results.frame.missing_rate.nunique() > 1:
        name += f" at {missing_text(cell)}"
    return name


def _cell_names(cells: list[Cell], results: Results) -> str:
    return ", ".join(_cell_name(cell, results) for cell in cells)


def _chosen_values(results: Results, finished: list[Cell]) -> Iterator[str]:
    for cell in finished:
        if cell.is_tuned and (cell.choices_differ or len(results.cells) > _MOST_CHOICES_SHOWN):
            yield "choices.csv has the settings that tune chose, and a command for each."
            continue
        tuned = [key for key in results.tuned if key in cell.varied or key in results.searched]
        values = cell.usual_choice[tuned].dropna().to_dict()
        if values:
            settings = ", ".join(f"{key}={value_text(value)}" for key, value in values.items())
            splits = f", on {cell.splits_with_usual_choice} of {len(cell.splits)} splits" if cell.choices_differ else ""
            yield f"Chosen for {_cell_name(cell, results)}{splits}: {settings}"


def _incomplete_trials(results: Results, cells: list[Cell]) -> Iterator[str]:
    gaps = sum(cell.gaps for cell in cells)
    if gaps:
        yield " ".join([f"Partial: {gaps} trials failed or are unfinished.", *gap_notes(cells)])
        if results.damaged:
            yield f"Warning: {results.damaged} damaged lines in trials/ were left out. Run the sweep's command again."
    short = [cell for cell in cells if cell.short]
    if short:
        yield (
            "Warning: candidates that were not run with all of their row's seeds do not compete, in "
            f"{_cell_names(short, results)}. Give the joined runs the same seeds."
        )


def _diverged_trials(results: Results, cells: list[Cell]) -> Iterator[str]:
    places = []
    for cell in cells:
        depths = sorted(set(cell.trials.depth[cell.trials.diverged_at.notna()]))
        if depths:
            places.append(f"{_cell_name(cell, results)} (depth {', '.join(map(str, depths))})")
    for note in divergence_notes(cells):
        yield f"{note} See diverged_at in results.csv, for {', '.join(places)}."


def _unfair_joins(results: Results, finished: list[Cell]) -> Iterator[str]:
    # Cells that differ in a key of the dataset, such as the number of labels, are meant to have different splits.
    splits_by_dataset: dict[object, set[frozenset[tuple[int, ...]]]] = {}
    for cell in finished:
        splits_by_dataset.setdefault(cell.task.dataset, set()).add(frozenset(cell.splits))
    if any(len(splits) > 1 for splits in splits_by_dataset.values()):
        yield (
            "Warning: these rows were scored on different splits. "
            "Give their runs the same dataset.split_seed and dataset.folds."
        )


def _settings_without_effect(results: Results, finished: list[Cell]) -> Iterator[str]:
    for key in ["norm", "adjacency", *results.extra]:
        # Most methods differ in other columns too, so a tie of two says nothing about the rest.
        if key in results.swept and key != "method" and without_effect(finished, key):
            yield f"Warning: {key} changed nothing here: all its values gave the same results."


def _doubtful_choices(results: Results, finished: list[Cell]) -> Iterator[str]:
    judged = finished
    if results.has_ensembles:  # an ensemble's members are allowed to be weak, so only the best is judged
        judged = sorted(finished, key=lambda cell: rank(cell.chosen))[:1]
    for column, config_key in (("depth", "depth"), ("scale", "norm.scale")):
        if config_key in results.searched:
            continue
        at_top = [cell for cell in judged if not cell.is_tuned and is_still_rising(cell, column)]
        if at_top:
            names = _cell_names(at_top, results)
            yield f"Warning: the chosen {column} still gains at the top of its grid, for {names}. Try larger ones."
    guessing = [cell for cell in judged if no_better_than_guessing(cell)]
    if guessing:
        names = _cell_names(guessing, results)
        guess = guessing[0].metric.kind.guess
        yield f"Warning: no better on the test nodes than always naming {guess}: {names}."


def _undefined_scores(results: Results, finished: list[Cell]) -> Iterator[str]:
    for score in results.scores:
        part, _, metric_name = score.partition("_")
        metric = results.metrics.get(metric_name)
        if part == "test" and not results.has_test_nodes:
            continue
        if metric and any(cell.chosen[score].isna().any() for cell in finished if _can_have(cell, metric)):
            cause = f"the {part} nodes are all of one class"
            if not metric.built_in:
                cause = f"{metric.function} gave no number or is not among a job's dataset.metrics"
            yield f"Warning: {score} is undefined, and left empty, where {cause}."


def _can_have(cell: Cell, metric: Metric) -> bool:
    """Says whether the metric is for the cell's kind of task. Joined runs may have both kinds."""
    return not metric.built_in or metric.name in cell.metric.kind.metrics


def absent_measure_notes(results: Results, cells: list[Cell]) -> Iterator[str]:
    trials = pd.concat([cell.trials for cell in cells])
    measured_without_rank = trials.row_diff.notna() & trials.effective_rank.isna()
    if measured_without_rank.any() and "effective_rank" in results.scores:
        yield "effective_rank is empty for trials that were stored without it. store=null trains them again."

    diagnosed = trials[trials.diagnosis.notna()]
    obstacles = []
    for model, diagnosis in zip(diagnosed.model, diagnosed.diagnosis, strict=True):
        if diagnosis.obstacle:
            obstacles.append((model, diagnosis.obstacle))
    for model, obstacle in dict.fromkeys(obstacles):
        yield f"Warning: the diagnosis of model={model} is incomplete or absent: {obstacle}."


def filter_notes(results: Results) -> Iterator[str]:
    """Yields what `report.only` has kept, if it is set."""
    clauses = [f"{key} {' or '.join(values)}" for key, values in results.report.only.items()]
    if clauses:
        yield f"Only the trials with {' and with '.join(clauses)} count."


def different_splits_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields a sentence for a caption if, within some panel, these cells were not all scored on the same splits."""
    splits_by_panel: dict[str, set[frozenset[tuple[int, ...]]]] = {}
    for cell in cells:
        if len(cell.chosen):
            splits_by_panel.setdefault(panel_of(cell), set()).add(frozenset(cell.splits))
    if any(len(splits) > 1 for splits in splits_by_panel.values()):
        yield "The scores are not all from the same splits."


def own_missing_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields the meaning of "own", if the missing rate of any of these cells is written with it."""
    if any(cell.trials.own_missing.iloc[0] for cell in cells):
        yield "'Own' marks the share of nodes that have no features in the data itself."


def plain_path_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields the meaning of the mark beside the seconds, if any of these cells has it."""
    if any(cell.on_plain_path for cell in cells):
        yield f"{PLAIN_PATH} ran on the plain path, so its seconds are not comparable with those of the fast paths."


def differing_choice_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields the meaning of the mark for splits that chose differently, if any of these cells has it."""
    if any(cell.choices_differ for cell in cells):
        yield f"{DIFFERING} The splits chose differently, and each is scored with its own choice."


def gap_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields the meaning of each mark that these cells have for unfinished trials."""
    if any(cell.gaps and len(cell.chosen) for cell in cells):
        yield "† marks a choice among the finished trials."
    if any(cell.chosen.empty for cell in cells):
        yield f"'{GAP}': no candidate has all its runs."


def divergence_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields how many of these cells' trials diverged, if any did, and how many of those are in the scores shown."""
    diverged = sum(cell.trials.diverged_at.count() for cell in cells)
    chosen = sum(cell.chosen.diverged_at.count() for cell in cells)
    if diverged == 1:
        choice = "chose it" if chosen else "did not choose it"
        yield f"One trial diverged, and counts with its best epoch before that. Validation {choice}."
    elif diverged:
        yield (
            f"{diverged} trials diverged, and count with their best epoch before that. "
            f"Validation chose {chosen or 'none'} of them."
        )
