"""The command line, or run()'s dict → flags, and overrides that Hydra's grammar reads as they were meant."""

import argparse
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from ..errors import ConfigError
from ..plan import key_of

RUN_DIRS = ("hydra.run.dir", "hydra.sweep.dir")
_TEXTS = ("report.title", "report.baseline")
_TAKE_LISTS = re.compile(
    r"\+.*|hydra\..*|depth|seed|select_over|norm\.scale|.*\.ignores"
    r"|dataset\.(split_seed|folds|fractions|metrics|ignore|categorical|missing_values|nodes)"
)
_GRAMMAR = re.compile(r"[\[{]|\$\{|(choice|range|interval|glob|tag|sort|shuffle|int|float|str|bool)\(")


@dataclass
class Command:
    """Hydra's flags, and --rerun."""

    overrides: list[str] = field(default_factory=list)
    multirun: bool = False
    run: bool = False
    config_dir: str | None = None
    config_path: str | None = None
    config_name: str | None = None
    rerun: str | None = None
    help: bool = False
    cfg: str | None = None
    resolve: bool = False
    package: str | None = None
    for_hydra: list[str] = field(default_factory=list)  # flags that print something of Hydra's

    def config_flags(self) -> list[str]:
        flags = {"dir": self.config_dir, "path": self.config_path, "name": self.config_name}
        return [f"--config-{name}={value}" for name, value in flags.items() if value]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. See pairnorm --help.")


def parse_command(arguments: Sequence[str]) -> Command:
    """Flags may stand anywhere among the overrides."""
    parser = _Parser(prog="pairnorm", add_help=False)
    parser.add_argument("overrides", nargs="*")
    for names in ("--multirun -m", "--run -r", "--help -h", "--resolve"):
        parser.add_argument(*names.split(), action="store_true")
    for names in ("--config-dir -cd", "--config-path -cp", "--config-name -cn", "--rerun", "--package -p"):
        parser.add_argument(*names.split())
    for names in ("--hydra-help", "--version", "--shell-completion -sc"):
        parser.add_argument(*names.split(), dest="for_hydra", action="append_const", const=names.split()[0], default=[])
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--info", "-i", nargs="?", const="all")
    parser.add_argument("--experimental-rerun")
    found = vars(parser.parse_intermixed_args(list(arguments)))
    if found.pop("experimental_rerun"):
        raise ConfigError("--experimental-rerun would repeat one job only. Write pairnorm --rerun RUN_FOLDER.")
    if info := found.pop("info"):
        found["for_hydra"] = [*found["for_hydra"], f"--info={info}"]
    command = Command(**found)
    if (command.package and not command.cfg) or (command.resolve and not (command.cfg or command.help)):
        raise ConfigError("--package and --resolve only change what --cfg prints. Add --cfg job, or leave them out.")
    if command.cfg and command.for_hydra:
        raise ConfigError(f"--cfg and {command.for_hydra[0]} each print something else. Give one of them.")
    if "--shell-completion" not in command.for_hydra:
        command.overrides = [_as_meant(line) for line in _whole(command.overrides, arguments)]
    return command


def _whole(words: list[str], arguments: Sequence[str]) -> list[str]:
    """A shell cuts an unquoted value at its spaces. For a title or a row's name the meaning is plain."""
    lines: list[str] = []
    stray = None
    for word in words:
        if "=" in word or word.startswith("~"):
            lines.append(word)
        elif not lines:
            raise ConfigError(f"Cannot read '{word}'. Write key=value, a list as key=[1,2], and a sweep as key=1,2.")
        else:
            stray = stray or (None if key_of(lines[-1]) in _TEXTS else word)
            lines[-1] += f" {word}"
    if stray:
        command = shlex.join(["pairnorm", *(flag for flag in arguments if flag not in words), *lines])
        raise ConfigError(f"'{stray}' is not key=value. If it belongs to the value before it, quote that:\n  {command}")
    return lines


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parsed(line: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([line])[0]
    except HydraException:
        return None


def _as_meant(line: str) -> str:
    """Quotes what Hydra would refuse or split, unless it is an attempt at Hydra's own grammar."""
    key, _, value = line.partition("=")
    override = _parsed(line)
    single = override.value() if override and not override.is_sweep_override() else ...
    if key in RUN_DIRS and (text := single if isinstance(single, str) else value).startswith("~"):
        return f"{key}={quoted(os.path.expanduser(text))}"
    is_file = key.startswith(("dataset.", "data_root")) and os.path.exists(os.path.expanduser(value))
    if is_file and "${" in value:
        return key + "=" + quoted(value.replace("${", "\\${"))
    if single is not ... and not (key in _TEXTS and isinstance(single, list | dict | bool | float)):
        return line
    if key in (*_TEXTS, *RUN_DIRS) or is_file:
        return f"{key}={quoted(value)}"
    if override:
        return line
    if found := re.fullmatch(r"\[([^][]*)\]", value):
        return f"{key}=[{_items(found[1])}]"
    return line if _GRAMMAR.match(value) else f"{key}={_items(value)}"


def _items(text: str) -> str:
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        return quoted(text)
    return ",".join(item if _parsed(f"key={item}") else quoted(item) for item in items)


def from_mapping(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """A string is read as on the command line. A list is a list for the keys that take one, and else a sweep."""
    for name, value in values.items():
        key = f"{prefix}{name}"
        value = value.tolist() if hasattr(value, "tolist") else value  # numpy's numbers and arrays
        if isinstance(value, Mapping):
            yield from from_mapping(value, f"{key}.")
        elif isinstance(value, str):
            yield f"{key}={value}"
        elif isinstance(value, Sequence) and value and not _TAKE_LISTS.fullmatch(key):
            yield f"{key}={','.join(map(literal, value))}"
        else:
            yield f"{key}={literal(value)}"


def literal(value: Any) -> str:
    """A Python value in Hydra's grammar."""
    if isinstance(value, str | Path):
        return quoted(str(value))
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{literal(one)}" for key, one in value.items()) + "}"
    if isinstance(value, Sequence):
        return f"[{','.join(map(literal, value))}]"
    return "null" if value is None else str(value)
