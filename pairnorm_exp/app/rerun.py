"""What a run folder keeps so that its sweep can be repeated, and `--rerun`."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError, DataError
from ..plan import key_of
from ..plan.job import Job, flat
from ..plan.records import DataSummary
from ..plan.sources import users_files
from ..plan.targets import named_in
from ..plan.trial import ENSEMBLE
from ..store.manifest import Manifest, PlannedJob, Rerun, read_manifest
from ..store.runfolder import COPIES
from .arguments import RUN_DIRS, Command, literal, parse_command, quoted
from .composition import Composer, without_hydra

if TYPE_CHECKING:
    from ..runner.planning import Planned

_PYTHON, _CONF = f"{COPIES}/python", f"{COPIES}/conf"
_NEW_FOLDER = {"hydra.run.dir": "outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}", "hydra.sweep.dir": "${hydra.run.dir}"}


def recipe(composer: Composer, first: Job, directory: Path) -> Rerun:
    """A preset's sweep and the values of environment variables are spelled out."""
    command, space = composer.command, composer.space
    raw: Any = OmegaConf.to_container(without_hydra(composer.load(space.first)))
    from_environment = [key for key, value in flat(raw).items() if "${oc.env:" in str(value) and key not in space.swept]
    lines = [str(one.input_line) for one in space.overrides if one.key_or_group not in from_environment]
    lines += [f"++{key}={literal(first.settings[key])}" for key in from_environment if key in first.settings]
    lines += [line for line in composer.own if key_of(line) not in (*RUN_DIRS, "hydra.searchpath")]
    flags = replace(command, config_dir=None, config_path=None).config_flags()
    return Rerun(
        [*flags, *(["--multirun"] if command.multirun else []), *lines], str(directory), bool(command.config_path)
    )


def copies(composer: Composer, cfg: DictConfig, jobs: Sequence[Job]) -> dict[str, bytes]:
    """The user's own YAML and Python behind these jobs, by path in the run folder."""
    callbacks = OmegaConf.to_container(cfg.hydra.callbacks)
    targets = {*named_in([callbacks, *(job.resolved for job in jobs)]), cfg.hydra.sweeper.get("custom_search_space")}
    files = {f"{_CONF}/{name}": content for name, content in composer.users_yaml.items()}
    for target in filter(None, targets):
        if not target.startswith(("pairnorm_exp.", "torch.", "torch_geometric.")):
            files |= {f"{_PYTHON}/{name}": content for name, content in users_files(target).items()}
    return files


@dataclass(frozen=True)
class Original:
    folder: Path
    manifest: Manifest
    directory: Path
    overridden: list[str]  # the keys given beside --rerun

    def check_data(self, summaries: Mapping[tuple[str, str], DataSummary]) -> None:
        known = {one for job in self.manifest.jobs for one in (job.data.fingerprint, job.data.source)}
        for (name, _), data in summaries.items():
            if not known & {data.fingerprint, data.source}:
                raise DataError(
                    f"The data of dataset={name} has changed since {self.folder} was made: its fingerprint is now "
                    f"{data.fingerprint[:16]}. Restore the data, or name where it is now, as in dataset.nodes=FILE. "
                    "To train on new data, run the command that is in its report.html, into another folder."
                )

    def changes(self, planned: Sequence["Planned"]) -> Iterator[str]:
        """Settings that come out differently now, as after an upgrade."""
        from ..select.columns import comparable, decides_results

        def values(jobs: Sequence[PlannedJob], key: str) -> set[str]:
            return {comparable(str(v) if isinstance(v := job.settings.get(key), list) else v) for job in jobs}

        now = [PlannedJob.of(part.job, part.data, part.trials) for one in planned for part in one.parts]
        then = [job for job in self.manifest.jobs if job.settings["model"] != ENSEMBLE]
        keys = dict.fromkeys(key for job in then for key in job.settings if decides_results(key))
        changed = [key for key in keys if values(now, key) != values(then, key)]
        if changed and not any(map(decides_results, self.overridden)):
            yield f"Warning: these differ from the original run, so the numbers may too: {', '.join(changed)}."


@contextmanager
def repeating(command: Command, data_given: bool) -> Iterator[tuple[Command, Original]]:
    """The original command, with the folder's copies in place of the user's files. Further overrides win."""
    folder = Path(str(command.rerun)).expanduser().resolve()
    if command.config_flags():
        raise ConfigError("--rerun takes its YAML from the run folder. Leave out the --config flags.")
    if not (folder / "run.json").exists() and (top := [p for p in folder.parents[:2] if (p / "run.json").exists()]):
        raise ConfigError(
            f"{command.rerun} is part of a run folder. Write pairnorm --rerun {shlex.quote(str(top[0]))}."
        )
    manifest = read_manifest(folder)
    if manifest.jobs[0].settings["dataset"] == "data" and not data_given:
        raise ConfigError(f"That run was given a Data object. Write run(['--rerun', {str(folder)!r}], data=...).")
    if absent := [name for name in manifest.copies if not (folder / name).is_file()]:
        raise DataError(f"{folder} lacks its copy {absent[0]}. Restore it, or copy the whole folder again.")
    # Format 1 has only the command as it was typed.
    recorded = manifest.rerun or Rerun(shlex.split(manifest.command)[1:], os.getcwd())
    old, keys = parse_command(recorded.arguments), [key_of(line) for line in command.overrides]
    kept = [line for line in old.overrides if key_of(line) not in (*RUN_DIRS, *keys)]
    dirs = [f"{key}={quoted(value)}" for key, value in _NEW_FOLDER.items() if {key, RUN_DIRS[1]}.isdisjoint(keys)]
    conf = str(folder / _CONF) if (folder / _CONF).is_dir() else None
    repeated = replace(
        command,
        overrides=[*kept, *dirs, *map(_from_here, command.overrides)],
        multirun=old.multirun or command.multirun,
        config_name=old.config_name,
        config_dir=old.config_dir or (None if recorded.own_primary else conf),
        config_path=old.config_path or (conf if recorded.own_primary else None),
    )
    directory = Path(recorded.directory) if Path(recorded.directory).is_dir() else Path.cwd()
    sys.path.insert(0, str(folder / _PYTHON))
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield repeated, Original(folder, manifest, directory, keys)
    finally:
        sys.path.remove(str(folder / _PYTHON))
        sys.dont_write_bytecode = writes_bytecode


def _from_here(line: str) -> str:
    """The recorded paths start from the original's directory; one given now starts from the current."""
    key, _, value = line.partition("=")
    listed = value.startswith("[") and key == "dataset.nodes"
    paths = [one.strip(" '\"") for one in (value[1:-1].split(",") if listed else [value])]
    if not (key.lstrip("+").startswith(("dataset.", "data_root")) and all(map(os.path.exists, paths))):
        return line
    whole = ",".join(quoted(os.path.abspath(path)) for path in paths)
    return f"{key}=[{whole}]" if listed else f"{key}={whole}"
