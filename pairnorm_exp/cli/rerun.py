"""Repeats the sweep of a run folder, for `--rerun`."""

import math
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import ConfigError, DataError
from ..plan import PLUG_IN_PATH, key_of
from ..plan.records import Record
from ..plan.trust import FolderCode, our_loaders
from ..study.store.manifest import Manifest, PlannedJob, Rerun, read_manifest
from ..study.store.runfolder import Records
from .arguments import RUN_DIRS, Command, parse_command, quoted
from .recipe import PYTHON_COPIES, YAML_COPIES
from .vetting import check_recorded

if TYPE_CHECKING:
    from ..study.planning import PlannedTrial

_NEW_FOLDER = {"hydra.run.dir": "outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}", "hydra.sweep.dir": "${hydra.run.dir}"}


@dataclass(frozen=True)
class Original:
    """The run that `--rerun` repeats."""

    folder: Path
    manifest: Manifest
    directory: Path  # what its relative paths start from
    typed: list[str]  # the overrides that are given beside --rerun
    code: FolderCode

    @property
    def overridden(self) -> list[str]:
        return [key_of(line) for line in self.typed]

    def check_data(self, trials: Sequence["PlannedTrial"]) -> None:
        """Refuses data that is not the original run's."""
        known = {digest for job in self.manifest.jobs for digest in (job.data.fingerprint, job.data.source)}
        for planned in trials:
            name, data = planned.job.names["dataset"], planned.data
            if not known & {data.fingerprint, data.source}:
                raise DataError(
                    f"The data of dataset={name} has changed since {self.folder} was made: its fingerprint is now "
                    f"{data.fingerprint[:16]}. Restore the data, or name where it is now, as in dataset.nodes=FILE. "
                    "To train on new data, run the command that is in its report.html, into another folder."
                )

    def changes(self, now: Sequence[PlannedJob]) -> Iterator[str]:
        """Warns of settings that come out differently now, as they may after an upgrade."""
        from ..study.select.columns import comparable, decides_results

        def values(jobs: Sequence[PlannedJob], key: str) -> set[str]:
            found = [job.settings.get(key) for job in jobs]
            return {comparable(str(value) if isinstance(value, list) else value) for value in found}

        then = [job for job in self.manifest.jobs if not job.is_ensemble]
        keys = dict.fromkeys(key for job in then for key in job.settings if decides_results(key))
        changed = [key for key in keys if values(now, key) != values(then, key)]
        if changed and not any(map(decides_results, self.overridden)):
            yield f"Warning: these differ from the original run, so the numbers may too: {', '.join(changed)}."

    def verdict(self, trained: Mapping[str, Record], new_folder: Path) -> str:
        """Says whether the trials that were trained again have scored as they did in the original run."""
        if not trained:
            return "All trials came from the store, so none was checked. To train them again, add store=null."
        earlier = Records(self.folder, self.manifest.format)
        columns = {trial.key: f"test_{job.metric.name}" for job in self.manifest.jobs for trial in job.trials}
        gaps = [_gap(record, earlier[key], columns[key]) for key, record in trained.items() if key in earlier]
        differing = [gap for gap in gaps if gap]
        if len(gaps) == len(trained) and not differing:
            return f"Every trial that was trained again scored as it did ({len(gaps)} of {len(gaps)})."
        sentences = []
        if gaps:
            sentences.append(f"{len(differing)} of the {len(gaps)} trials trained again scored differently.")
        if differing and max(differing) < math.inf:
            sentences.append(f"Their test scores differ by up to {max(differing):.2g}.")
        if len(gaps) < len(trained):
            sentences.append(f"Unchecked, as their settings or code are new: {len(trained) - len(gaps)}.")
        command = shlex.join(["pairnorm-runs", "--diff", str(self.folder), str(new_folder)])
        return " ".join([*sentences, f"To see more, run: {command}"])


def _gap(now: Record, then: Record, column: str) -> float:
    """Returns by how much a trial's score has changed. That is infinite if it failed in just one of the two runs."""
    if now.result is None or then.result is None:
        return 0 if now.result is then.result else math.inf
    return abs((now.result.scores.get(column) or 0) - (then.result.scores.get(column) or 0))


@contextmanager
def repeating(command: Command, data_given: bool) -> Iterator[tuple[Command, Original]]:
    """Yields the original command, with the folder's copies in place of the user's files. Further overrides win."""
    if command.config_flags():
        raise ConfigError("--rerun takes its YAML from the run folder. Leave out the --config flags.")
    folder = Path(str(command.rerun)).expanduser().resolve()
    manifest = _read_original(folder, str(command.rerun), data_given)
    # Format 1 has only the command as it was typed.
    recorded = manifest.rerun or Rerun(shlex.split(manifest.command)[1:], os.getcwd())
    directory = Path(recorded.directory) if Path(recorded.directory).is_dir() else Path.cwd()
    typed_targets = [match[0] for line in command.overrides for match in PLUG_IN_PATH.finditer(line.partition("=")[2])]
    code = FolderCode(
        folder=folder,
        python_folder=PYTHON_COPIES,
        listed=[
            name.removeprefix(f"{PYTHON_COPIES}/") for name in manifest.copies if name.startswith(f"{PYTHON_COPIES}/")
        ],
        trusted=command.trust_code,
        also_allowed={*our_loaders(), *typed_targets},
    )
    original = Original(folder=folder, manifest=manifest, directory=directory, typed=command.overrides, code=code)
    old = _recorded_command(recorded, original)
    if not code.trusted:
        check_recorded(code, old)
    with code.running():
        yield _repeated(command, old, original), original


def _read_original(folder: Path, as_typed: str, data_given: bool) -> Manifest:
    """Returns the folder's manifest, or refuses a folder that cannot be repeated."""
    if not (folder / "run.json").exists():
        for parent in folder.parents[:2]:
            if (parent / "run.json").exists():
                raise ConfigError(
                    f"{as_typed} is part of a run folder. Write pairnorm --rerun {shlex.quote(str(parent))}."
                )
    manifest = read_manifest(folder)
    if manifest.jobs[0].settings["dataset"] == "data" and not data_given:
        raise ConfigError(f"That run was given a Data object. Write run(['--rerun', {str(folder)!r}], data=...).")
    for name in manifest.copies:
        if not (folder / name).is_file():
            raise DataError(f"{folder} lacks its copy {name}. Restore it, or copy the whole folder again.")
    return manifest


def _recorded_command(recorded: Rerun, original: Original) -> Command:
    """Returns the recorded command with the folder's own YAML, and without the overrides that are to be replaced."""
    old = parse_command(recorded.arguments)
    copied_yaml = str(original.folder / YAML_COPIES) if (original.folder / YAML_COPIES).is_dir() else None
    return Command(
        overrides=[line for line in old.overrides if key_of(line) not in (*RUN_DIRS, *original.overridden)],
        multirun=old.multirun,
        config_name=old.config_name,
        config_dir=old.config_dir or (None if recorded.own_primary else copied_yaml),
        config_path=old.config_path or (copied_yaml if recorded.own_primary else None),
    )


def _repeated(command: Command, old: Command, original: Original) -> Command:
    """Joins the recorded command with the present one. Unless that says otherwise, it writes to a new folder."""
    overrides = list(old.overrides)
    if "hydra.sweep.dir" not in original.overridden:
        overrides += [f"{key}={quoted(value)}" for key, value in _NEW_FOLDER.items() if key not in original.overridden]
    overrides += [_with_absolute_paths(line) for line in command.overrides]
    return replace(
        command,
        overrides=overrides,
        multirun=old.multirun or command.multirun,
        config_name=old.config_name,
        config_dir=old.config_dir,
        config_path=old.config_path,
    )


def _with_absolute_paths(line: str) -> str:
    """Makes a path that is given now start from the current directory. Recorded ones start from the original's."""
    key, _, value = line.partition("=")
    if not key.lstrip("+").startswith(("dataset.", "data_root")):
        return line
    is_list = key == "dataset.nodes" and value.startswith("[")
    items = value[1:-1].split(",") if is_list else [value]
    paths = [item.strip(" '\"") for item in items]
    if not all(map(os.path.exists, paths)):
        return line
    absolute = ",".join(quoted(os.path.abspath(path)) for path in paths)
    return f"{key}=[{absolute}]" if is_list else f"{key}={absolute}"
