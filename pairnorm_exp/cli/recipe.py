"""Gathers what a run folder keeps so that `--rerun` can repeat its sweep."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from ..plan import flat, key_of
from ..plan.job import Job
from ..plan.targets import named_in
from ..study.store.manifest import Rerun
from ..study.store.runfolder import COPIES
from .arguments import RUN_DIRS, literal
from .composition import Composer, without_hydra

PYTHON_COPIES = f"{COPIES}/python"
YAML_COPIES = f"{COPIES}/conf"


def recipe(composer: Composer, first: Job, directory: Path) -> Rerun:
    """Returns what `--rerun` needs. A preset's sweep and the values of environment variables are spelled out."""
    command = composer.command
    space = composer.space
    unresolved: Any = OmegaConf.to_container(without_hydra(composer.load(space.first)))
    from_environment = [
        key for key, value in flat(unresolved).items() if "${oc.env:" in str(value) and key not in space.swept
    ]
    arguments = replace(command, config_dir=None, config_path=None).config_flags()
    if command.multirun:
        arguments.append("--multirun")
    arguments += [str(line.input_line) for line in space.overrides if line.key_or_group not in from_environment]
    arguments += [f"++{key}={literal(first.settings[key])}" for key in from_environment if key in first.settings]
    arguments += [line for line in composer.hydra_overrides if key_of(line) not in (*RUN_DIRS, "hydra.searchpath")]
    return Rerun(arguments, str(directory), own_primary=bool(command.config_path))


def copies(composer: Composer, cfg: DictConfig, jobs: Sequence[Job]) -> dict[str, bytes]:
    """Returns the user's own YAML and Python files behind these jobs, by their path in the run folder."""
    callbacks = OmegaConf.to_container(cfg.hydra.callbacks)
    targets = {*named_in(callbacks), cfg.hydra.sweeper.get("custom_search_space")}
    targets.update(target for job in jobs for target in job.targets)
    files = {f"{YAML_COPIES}/{name}": content for name, content in composer.users_yaml.items()}
    for target in filter(None, targets):
        if not target.startswith(("pairnorm_exp.", "torch.", "torch_geometric.")):
            from ..plan.sources import users_files

            files |= {f"{PYTHON_COPIES}/{name}": content for name, content in users_files(target).items()}
    return files
