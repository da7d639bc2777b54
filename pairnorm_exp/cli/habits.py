"""Rewrites the overrides that users of other Hydra apps are used to, so that they mean here what was meant."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError
from ..plan import GROUPS, within
from ..plan.component import Component
from .arguments import KEYS_THAT_TAKE_LISTS, quoted
from .words import items_of

_OUR_GROUPS = (*GROUPS, "method", "experiment")  # config.yaml lists them all, so none has to be added with +
_IN_PLACE_OF_NULL = {
    "dataset": "synthetic",
    "model": "sgc",
    "norm": "none",
    "impute": "zero",
    "missing_pattern": "outside_train",
    "hydra/launcher": "basic",
    "hydra/sweeper": "basic",
}
_PLAIN_OPTIONS = re.compile(r"\[[\w.,' -]+]|[\w.,-]+")
_NO_NAME = re.compile(r"[\d_.eE+-]+|true|false|inf|nan", re.IGNORECASE)  # Hydra reads it as a number or a flag


def group_line(override: Override) -> str:
    """Returns the choice of a group without a needless +, with brackets as a sweep, and with each option as a name."""
    line = str(override.input_line)
    if override.is_delete():
        return line
    key, _, text = line.partition("=")
    group = override.key_or_group
    if group in _OUR_GROUPS:
        key = key.lstrip("+")
    if not _PLAIN_OPTIONS.fullmatch(text):
        return f"{key}={text}"
    options = [_IN_PLACE_OF_NULL.get(group, name) if name == "null" else name for name in items_of(text)]
    if options == ["null"]:
        return f"~{group}"
    return f"{key}={','.join(quoted(name) if _NO_NAME.fullmatch(name) else name for name in options)}"


def may_be_a_sweep(override: Override) -> bool:
    """Says whether the override gives a list to a key that is not known to take one."""
    if override.is_sweep_override() or override.is_delete() or not isinstance(override.value(), list):
        return False
    key = override.get_key_element()
    return bool(override.value()) and not KEYS_THAT_TAKE_LISTS.fullmatch(key) and not within(key, ["impute"])


def with_brackets_as_a_sweep(override: Override, cfg: DictConfig) -> str:
    """Returns `key=[a,b]` as `key=a,b`, unless the config shows that the key may take a list."""
    line = str(override.input_line)
    key, _, text = line.partition("=")
    settings: Any = OmegaConf.to_container(cfg)
    *sections, name = key.split(".")
    for section in sections:
        settings = settings.get(section) if isinstance(settings.get(section), dict) else {}
    value = settings.get(name, "")
    target = settings.get("_target_")
    is_users_argument = isinstance(target, str) and not Component(target).built_in
    if isinstance(value, list) or (is_users_argument and value in (None, "???")):
        return line
    return f"{key}={text.strip()[1:-1]}"


def check_is_global(group: str, options: Sequence[str], folder: str) -> None:
    """Refuses a preset or a method of the user's that lacks the line without which Hydra would nest its keys."""
    for option in options:
        path = Path(folder, group, f"{option}.yaml")
        if path.is_file() and b"@package" not in path.read_bytes():
            raise not_global(str(path), group)


def not_global(file: str, group: str) -> ConfigError:
    return ConfigError(f"{file} lacks its first line, `# @package _global_`. Add it, or its keys land below `{group}`.")
