"""Takes a folder for a run, or refuses before anything in it is changed."""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ...errors import StorageError
from ...plan.config import Config
from .disk import writing_to
from .locking import locked
from .outputs import FIGURES, MODEL_JSON, REPORT_FILES, Outputs
from .replacing import REMEMBERED_INDEX, listed_files, refuse_to_replace
from .runfolder import HANDOVER_PREFIX, JOURNALS, MODEL, PREDICTIONS, REMEMBERED

_KEPT_UNTIL_REPLACED = (MODEL_JSON, *PREDICTIONS)
_MODEL_FILES = ("*.safetensors", "[0-9]*.txt", "text[0-9]*.json", "python/**/*.py")
_REMEMBERED_FILES = ("nodes.json", "rows.parquet", "edges[0-9]*.parquet")


@contextmanager
def claiming(
    folder: Path, configs: Sequence[Config], other_outputs: Collection[str], inputs: Collection[Path]
) -> Iterator[None]:
    """Holds the folder for a run. It refuses one in which the run would replace an input, or what is not ours.

    Args:
        configs: those of the run's jobs.
        other_outputs: glob patterns for what is written beside the tables and the model, such as the logs.
        inputs: the files that the run reads.
    """
    with locked(folder):
        outputs = Outputs(folder)
        patterns = {name for config in configs for name in _names_for(config)}.union(other_outputs)
        _check_inputs(outputs, inputs, replaces_model=MODEL_JSON in patterns)
        if MODEL_JSON in patterns:
            refuse_to_replace(folder, [*_in_the_way_of_a_model(outputs), *_in_the_way_of_its_rows(folder)])
        outputs.claim(patterns)
        try:
            yield
        finally:
            with suppress(StorageError):  # claims that stay open do no harm
                Outputs(folder).settle()


def clear(folder: Path, just_written: Collection[str]) -> set[str]:
    """Removes what an earlier run wrote here, except for its model and predictions, whose names it returns.

    Those stay until this run has complete ones to put in their place.
    """
    outputs = Outputs(folder)
    ours = outputs.ours()
    outputs.remove(name for name in ours if name not in (*_KEPT_UNTIL_REPLACED, *just_written))
    with writing_to(folder):
        for handover in folder.glob(f"{HANDOVER_PREFIX}*"):
            shutil.rmtree(handover)
        (folder / JOURNALS).parent.mkdir(exist_ok=True)
    return {Path(name).parts[0] for name in ours if name in _KEPT_UNTIL_REPLACED}


def _names_for(config: Config) -> list[str]:
    """Returns what a run with this config may write. Under any other name, the user may have a file."""
    optional = {
        "assessment.json": config.keeps_model or config.ensemble,
        "comparisons.csv": config.report.baseline is not None,
        "history.csv": config.diagnose,
        "importance.csv": config.explain,
        "layers.csv": config.diagnose,
        "leaderboard.csv": config.report.layout == "leaderboard",
        MODEL_JSON: config.keeps_model,
        **dict.fromkeys(PREDICTIONS, config.writes_predictions),
        **dict.fromkeys(FIGURES, config.report.figures or config.report.x is not None),
    }
    always = [name for name in (*REPORT_FILES, "run.json", JOURNALS) if name not in optional]
    return always + [name for name, is_wanted in optional.items() if is_wanted]


def _check_inputs(outputs: Outputs, inputs: Collection[Path], replaces_model: bool) -> None:
    """Refuses an input that an earlier run wrote, if this one would replace or remove it."""
    folder = outputs.folder
    to_be_replaced = [folder / name for name in outputs.ours() if replaces_model or name not in _KEPT_UNTIL_REPLACED]
    if replaces_model:
        to_be_replaced += [folder / MODEL / name for name in listed_files(folder / MODEL)]
        to_be_replaced += [folder / REMEMBERED / name for name in listed_files(folder / REMEMBERED, REMEMBERED_INDEX)]
    for path in filter(Path.exists, to_be_replaced):
        if any(map(path.samefile, inputs)):
            raise StorageError(
                f"{path} is an input of this run, which would replace it. Move it, or choose another hydra.run.dir."
            )


def _in_the_way_of_a_model(outputs: Outputs) -> list[str]:
    """Returns the files in `model/` that saving might replace. Beside a model of ours, the user may keep others."""
    model = outputs.folder / MODEL
    if not outputs.ours([MODEL_JSON]):
        is_free = not os.path.lexists(model) or (model.is_dir() and not any(model.iterdir()))
        return [] if is_free else [MODEL]
    found = {path.relative_to(model) for pattern in _MODEL_FILES for path in model.glob(pattern)}
    return [f"{MODEL}/{name.as_posix()}" for name in found - listed_files(model)]


def _in_the_way_of_its_rows(folder: Path) -> list[str]:
    """Does the same for `remembered/`."""
    rows = folder / REMEMBERED
    listed = listed_files(rows, REMEMBERED_INDEX)
    if not listed:
        is_free = not os.path.lexists(rows) or (rows.is_dir() and not any(rows.iterdir()))
        return [] if is_free else [REMEMBERED]
    found = {path.relative_to(rows) for pattern in _REMEMBERED_FILES for path in rows.glob(pattern)}
    return [f"{REMEMBERED}/{name.as_posix()}" for name in found - listed]
