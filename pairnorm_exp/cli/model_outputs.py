"""Writes what a user takes away from a run: the assessment, the saved model, and its predictions for the dataset."""

from pathlib import Path

from ..plan.config import Config
from ..report.spreadsheet import describe_escaping, write_table
from ..study.store.assessment import write_assessment
from ..study.store.outputs import MODEL_JSON, Outputs
from ..study.store.runfolder import MODEL, PREDICTIONS
from ..tabular.fitting import ChosenModel
from ..tabular.saved.model_files import model_files, write_model_files
from ..tabular.saved.saving import source_files
from ..train.machine import using_threads
from .messages import Messages


def write_chosen(
    chosen: ChosenModel, config: Config, folder: Path, earlier: set[str], messages: Messages
) -> Path | None:
    """Writes all that the config asks for, and returns the path of predictions.csv if that is among it.

    Args:
        earlier: the names of an earlier run's outputs in the folder. Each is taken out once it has been replaced.
    """
    write_assessment(folder, chosen.assessment)
    if config.keeps_model and chosen.obstacle:
        messages.warn(f"No model is saved{' or refitted' if config.refit else ''}: {chosen.obstacle}.")
    elif config.keeps_model:
        model = chosen.delivery.model
        outputs = Outputs(folder)
        outputs.claim([MODEL_JSON])  # another file may have appeared while the trials trained
        write_model_files(folder, model_files(model, source_files(model)))
        earlier.discard(MODEL)
        if not config.writes_predictions:  # those that are there belong to the model that has just been replaced
            outputs.remove(outputs.ours(PREDICTIONS))
            earlier.difference_update(PREDICTIONS)
    if not config.writes_predictions:
        return None

    with using_threads(config.threads):
        table = chosen.delivery.predictions(config.explain and not chosen.obstacle, messages.tell)
    Outputs(folder).claim(PREDICTIONS)
    for name in PREDICTIONS:
        write_table(table, folder / name)
    earlier.difference_update(PREDICTIONS)
    altered = describe_escaping(table)
    if altered:
        messages.warn(f"In predictions.csv, {altered}. predictions.parquet has the exact text, to join on.")
    return folder / PREDICTIONS[0]
