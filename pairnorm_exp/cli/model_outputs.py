"""Writes what a user takes away from a run: the assessment, the saved model, and its predictions for the dataset."""

from collections.abc import Iterator
from pathlib import Path

from ..plan.config import Config
from ..report.spreadsheet import describe_escaping, write_table
from ..study.store.assessment import write_assessment
from ..study.store.outputs import MODEL_JSON, Outputs
from ..study.store.replacing import keep_updated_rows, line_on_kept_rows, replace_model
from ..study.store.runfolder import MODEL, PREDICTIONS, REMEMBERED
from ..tabular.fitting import ChosenModel
from ..tabular.saved.memory import Memory
from ..tabular.saved.memory_files import memory_files
from ..tabular.saved.model_files import model_files
from ..tabular.saved.saving import memory_of, source_files
from ..train.machine import using_threads
from .messages import Messages


def write_chosen(
    chosen: ChosenModel, config: Config, folder: Path, earlier: set[str], messages: Messages
) -> Iterator[str]:
    """Writes all that the config asks for, and yields a line for the user on each thing that it has written.

    Args:
        earlier: the names of an earlier run's outputs in the folder. Each is taken out once it has been replaced.
    """
    write_assessment(folder, chosen.assessment)
    if config.keeps_model and chosen.obstacle:
        messages.warn(f"No model is saved{' or refitted' if config.refit else ''}: {chosen.obstacle}.")
    elif config.keeps_model:
        model = chosen.delivery.model
        memory = memory_of(chosen.delivery.dataset, chosen.delivery.split, messages.tell)
        outputs = Outputs(folder)
        outputs.claim([MODEL_JSON])  # another file may have appeared while the trials trained
        if copy := keep_updated_rows(folder, memory.updates):
            yield line_on_kept_rows(copy)
        replace_model(folder, model_files(model, source_files(model)), memory_files(memory, model))
        earlier.discard(MODEL)
        yield from _lines_on_saved_model(folder, memory)
        if not config.writes_predictions:  # those that are there belong to the model that has just been replaced
            outputs.remove(outputs.ours(PREDICTIONS))
            earlier.difference_update(PREDICTIONS)
    if not config.writes_predictions:
        return

    with using_threads(config.threads):
        table = chosen.delivery.predictions(config.explain and not chosen.obstacle, messages.tell)
    Outputs(folder).claim(PREDICTIONS)
    for name in PREDICTIONS:
        write_table(table, folder / name)
    earlier.difference_update(PREDICTIONS)
    altered = describe_escaping(table)
    if altered:
        messages.warn(f"In predictions.csv, {altered}. predictions.parquet has the exact text, to join on.")
    yield f"Predictions are in {folder / PREDICTIONS[0]}"


def _lines_on_saved_model(folder: Path, memory: Memory) -> Iterator[str]:
    remembered = "rows, edges and labels" if memory.tables else "ids and labels"
    yield f"The model is in {folder / MODEL}. It holds no rows, but it does hold category names and vocabulary."
    yield f"The {remembered} that it was trained on are in {folder / REMEMBERED}. Share that as you would your data."
