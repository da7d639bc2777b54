"""Hydra's state belongs to the process. run() may be called from another Hydra app, so it is put back afterwards."""

import copy
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobRuntime
from hydra.version import VersionBase

from ..errors import ConfigError, PairNormWarning
from ..plan import CONF, GROUPS
from .arguments import Command
from .context import CONFIG_DIR

# Hydra 1.3 warns without a version_base, and 1.4 with one.
OLD_HYDRA = hydra.__version__.startswith("1.3.")
VERSION_BASE: dict[str, Any] = {"version_base": "1.3"} if OLD_HYDRA else {}


@contextmanager
def own_hydra(command: Command, warn: Callable[[PairNormWarning], None]) -> Iterator[ConfigLoader]:
    """Yields a loader with the command's search path, and afterwards puts Hydra's state and the logging back."""
    _check_config_dir(command.config_dir, warn)
    with ExitStack() as undo:
        for singleton in (GlobalHydra.instance(), HydraConfig.instance(), VersionBase.instance()):
            undo.callback(vars(singleton).update, dict(vars(singleton)))
        undo.callback(setattr, JobRuntime(), "conf", copy.deepcopy(JobRuntime().conf))
        undo.callback(setattr, logging.root, "handlers", list(logging.root.handlers))
        undo.callback(logging.root.setLevel, logging.root.level)
        options = ConfigStore.instance().repo  # a plug-in that is named as a group's option is added to these
        for group in GROUPS:
            undo.callback(_restore_group, group, dict(options.get(group, {})))
        token = CONFIG_DIR.set(os.path.abspath(command.config_dir) if command.config_dir else None)
        undo.callback(CONFIG_DIR.reset, token)
        GlobalHydra.instance().clear()
        hydra.initialize_config_dir(os.path.abspath(command.config_path or CONF), "pairnorm", **VERSION_BASE)
        loader = GlobalHydra.instance().config_loader()
        GlobalHydra.instance().clear()  # @hydra.main makes its own
        yield loader


def _restore_group(group: str, earlier: dict[str, Any]) -> None:
    options = ConfigStore.instance().repo  # a launcher may have replaced the store in the meantime
    options.pop(group, None)
    if earlier:
        options[group] = earlier


@contextmanager
def finding_plug_ins() -> Iterator[None]:
    """Lets modules be imported from the current folder inside the block, as `python -m` does."""
    folder = os.getcwd()
    is_added = folder not in sys.path
    if is_added:
        sys.path.append(folder)
    try:
        yield
    finally:
        if is_added and folder in sys.path:
            sys.path.remove(folder)


@contextmanager
def command_line(arguments: list[str]) -> Iterator[None]:
    """Sets what @hydra.main reads. With HYDRA_FULL_ERROR it raises its errors, so that we can explain them."""
    argv = sys.argv
    was_set = "HYDRA_FULL_ERROR" in os.environ
    sys.argv = ["pairnorm", *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        yield
    finally:
        sys.argv = argv
        if not was_set:
            del os.environ["HYDRA_FULL_ERROR"]


def _check_config_dir(given: str | None, warn: Callable[[PairNormWarning], None]) -> None:
    if given is None:
        return
    folder = Path(given)
    if not folder.is_dir():
        raise ConfigError(f"--config-dir {given} is not a folder.")
    if (folder / "hydra.yaml").is_file() and (folder / "overrides.yaml").is_file():
        raise ConfigError(
            f"{given} is a job's saved config, which --config-dir cannot use. Write --config-path {shlex.quote(given)} "
            "for that job alone, or --rerun RUN_FOLDER for the whole sweep."
        )
    for file in (*folder.glob("*.yaml"), *folder.glob("*/*.yaml")):
        if (CONF / file.relative_to(folder)).exists() and folder.resolve() != CONF.resolve():
            warn(PairNormWarning(f"{file} is ignored, because a built-in file has its name. Rename it."))
