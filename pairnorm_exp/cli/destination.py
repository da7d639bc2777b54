"""Says which files Hydra writes in a run folder, and which files a command reads."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from ..plan.job import Job
from ..study.store.disk import stays_inside
from ..study.store.outputs import job_files
from ..study.store.runfolder import LOG
from .composition import Composer

_MOST_DIGITS = 5  # of a job's number. A glob cannot say "one or more digits", so each length gets a pattern


def hydras_files(cfg: DictConfig, multirun: bool, searching: bool) -> list[str]:
    """Returns glob patterns for the jobs' logs, and for all that Hydra and its sweeper write."""
    hydra_folder = cfg.hydra.output_subdir and glob.escape(cfg.hydra.output_subdir)
    if multirun:
        sweep: Any = OmegaConf.to_container(cfg.hydra.sweep)
        subdir = glob.escape(str(sweep["subdir"]))
        numbered = [subdir.replace("${hydra.job.num}", "[0-9]" * digits) for digits in range(1, _MOST_DIGITS + 1)]
        job_folders = {re.sub(r"\$\{.*\}", "*", folder) for folder in numbered}
        patterns = ["multirun.yaml", LOG, *(name for job in job_folders for name in job_files(job, hydra_folder))]
    else:
        patterns = job_files(".", hydra_folder)
    if searching:
        patterns.append("optimization_results.yaml")
    return list(filter(stays_inside, patterns))


def input_files(composer: Composer, jobs: Sequence[Job], directory: Path) -> set[Path]:
    """Returns the user's YAML, and every file that a setting names. Relative paths start from `directory`."""
    paths = {directory / os.path.expanduser(text) for job in jobs for text in _texts_in(job.resolved)}
    for folder in filter(None, [composer.command.config_dir, composer.command.config_path]):
        paths |= {Path(folder, name) for name in composer.users_yaml}
    return set(filter(os.path.isfile, paths))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
