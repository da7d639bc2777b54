"""Keeps the arguments and YAML files of someone else's run folder from running code through Hydra.

`plan/trust.py` guards the targets that we call. Hydra itself imports search paths, calls resolvers, and builds the
launcher, the sweeper, the callbacks and the logging from its own part of the config.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError, DataError
from ..plan import PLUG_IN_PATH, flat, key_of
from ..plan.targets import named_in
from ..plan.trust import FolderCode
from ..study.store.disk import stays_inside
from .arguments import Command
from .composition import Composer
from .explain import short_config_errors
from .isolation import own_hydra

if TYPE_CHECKING:
    from .rerun import Original

_RESOLVERS = ("now", "hydra", "oc.select", "pairnorm.sqrt")  # they only compute, and read nothing outside the config
_INNERMOST_INTERPOLATION = re.compile(r"\$\{(?:(?!\$\{)[^}])*\}")
_PLAIN_OVERRIDE = re.compile(r"\+*[\w.]+=[\w.,'\[\] -]*")
# Hydra fills these in itself, or `--rerun` replaces them.
_FILLED_IN_KEYS = ("runtime.", "overrides.", "job.override_dirname", "job.config_name", "run.dir", "sweep.dir")
# These may hold anything but an interpolation, since their targets are checked and their sweeps composed.
_KEYS_CHECKED_ELSEWHERE = ("callbacks.", "sweeper.params.", "sweeper.search_space.", "sweeper.custom_search_space")
# These may hold a number or one plain word, such as a number of workers or the name of a partition.
_KEYS_FOR_ONE_WORD = ("launcher.", "sweeper.", "mode", "verbose", "job.chdir", "job.name")


def check_recorded(code: FolderCode, recorded: Command) -> None:
    """Refuses a search path or a resolver in the recorded command and its YAML. Composing would already run those."""
    if recorded.config_name and not stays_inside(recorded.config_name):
        raise code.refusal(f"--config-name={recorded.config_name}")
    for line in recorded.overrides:
        _check_text(code, line, where="run.json")
    for folder in filter(None, [recorded.config_dir, recorded.config_path]):
        if not Path(folder).is_dir() or any(path.is_symlink() for path in Path(folder).rglob("*")):
            raise code.refusal(f"the YAML of {folder}, which is no plain folder")
        for path in Path(folder).rglob("*.y*ml"):
            try:
                texts = list(_keys_and_values(OmegaConf.to_container(OmegaConf.load(path))))
            except Exception as error:  # the parser has many kinds
                raise DataError(f"{path} is damaged. Restore it, or copy the whole folder again.") from error
            for text in texts:
                _check_text(code, text, where=str(path))


def check_saved_overrides(code: FolderCode, overrides: Sequence[str]) -> None:
    """Refuses the overrides of a saved estimator, which its next `fit` would run, unless they are plain settings."""
    if code.trusted:
        return
    targets = []
    for line in overrides:
        if key_of(line) in ("data_root", "store") and "${" not in line:  # a path runs nothing
            continue
        if not _PLAIN_OVERRIDE.fullmatch(line) or key_of(line).startswith("hydra"):
            raise code.refusal(f"the override {line}")
        words = re.findall(r"[\w.-]+", line.partition("=")[2])
        names_a_target = key_of(line).endswith("_target_")
        targets += [word for word in words if PLUG_IN_PATH.fullmatch(word) or (names_a_target and word != "null")]
    with code.running():
        code.check(targets)


def _keys_and_values(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _keys_and_values(item)
    else:
        yield str(value)


def _check_text(code: FolderCode, text: str, where: str) -> None:
    rest = text.replace("\\", "")  # an override may hide either behind escapes
    if "searchpath" in rest:
        raise code.refusal(f"hydra.searchpath in {where}")
    while match := _INNERMOST_INTERPOLATION.search(rest):
        resolver, colon, _ = match[0][2:].partition(":")
        if colon and resolver.strip() not in _RESOLVERS:
            raise code.refusal(f"the resolver of {text} in {where}")
        rest = rest.replace(match[0], "?")


class VettingComposer(Composer):
    """Composes as `Composer` does, and refuses a config in which Hydra's own part could run the folder's code.

    What the user has typed beside `--rerun` needs no trust.
    """

    def __init__(self, loader: ConfigLoader, command: Command, data_option: str | None, original: "Original") -> None:
        self.code = original.code
        self._typed = [line for line in original.typed if key_of(line).startswith(("hydra.", "hydra/"))]
        self._stock_nodes: dict[tuple[str, ...], dict[str, Any]] = {}
        super().__init__(loader, command, data_option)
        self.load_job(self.space.first)  # with some flags, Hydra is entered before any job is composed

    def load(self, lines: Sequence[str]) -> DictConfig:
        cfg = super().load(lines)
        node: Any = OmegaConf.to_container(cfg.hydra)
        stock = self._stock_node(node["runtime"]["choices"])
        settings = flat(node)
        stock_settings = flat(stock)
        for key, value in settings.items():
            is_stock = key in stock_settings and value == stock_settings[key]
            if not (is_stock or key.startswith(_FILLED_IN_KEYS) or _is_harmless(key, value, key in stock_settings)):
                raise self.code.refusal(f"hydra.{key}={value}")
        self.code.check([target for target in _targets_of(node) if target not in _targets_of(stock)])
        return cfg

    def _stock_node(self, choices: dict[str, Any]) -> dict[str, Any]:
        """Returns Hydra's part of the config with the same launcher and sweeper, but without the folder's YAML."""
        lines = tuple(
            sorted(f"{group}={option}" for group, option in choices.items() if group.startswith("hydra/") and option)
        )
        if lines not in self._stock_nodes:
            if not all(re.fullmatch(r"[\w/]+=\w+", line) for line in lines):
                raise self.code.refusal(" ".join(lines))
            try:
                with own_hydra(Command(), warnings.warn) as loader, short_config_errors(loader):
                    cfg = loader.load_configuration("config", [*lines, *self._typed], RunMode.RUN)
            except ConfigError as error:
                raise self.code.refusal(f"its own options among {' '.join(lines)}") from error
            node: Any = OmegaConf.to_container(cfg.hydra)
            self._stock_nodes[lines] = node
        return self._stock_nodes[lines]


def _is_harmless(key: str, value: Any, is_known: bool) -> bool:
    if key.startswith(_KEYS_CHECKED_ELSEWHERE):
        return "${" not in str(value)
    if key == "launcher.python":  # submitit's newer releases run this program
        return False
    return is_known and key.startswith(_KEYS_FOR_ONE_WORD) and bool(re.fullmatch(r"\w[\w.-]*|-\d+", str(value)))


def _targets_of(node: dict[str, Any]) -> list[str]:
    search_space = node["sweeper"].get("custom_search_space")
    return [*named_in(node), *filter(None, [search_space])]
