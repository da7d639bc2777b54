"""Turns the command line, or run()'s dict, into flags and into overrides that Hydra reads as they were meant."""

import argparse
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NoReturn

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from ..errors import ConfigError
from ..plan import key_of
from .words import items_of

RUN_DIRS = ("hydra.run.dir", "hydra.sweep.dir")
_FREE_TEXT_KEYS = ("report.title", "report.baseline", "report.against")
_NAMES = "report.names"
_ONLY = "report.only"
KEYS_THAT_TAKE_LISTS = re.compile(
    r"\+.*|hydra\..*|depth|seed|select_over|norm\.scale|.*\.ignores|for_large_graphs\.overrides\..*|report\.rows"
    r"|dataset\.(split_seed|folds|fractions|metrics|ignore|categorical|numeric|dates|missing_values|link_by|text)"
    r"|dataset\.(nodes|edges)"
)
# How a value starts if it is meant as a list, a dict, an interpolation or one of Hydra's functions.
_HYDRA_SYNTAX = re.compile(r"[\[{]|\$\{|(choice|range|interval|glob|tag|sort|shuffle|int|float|str|bool)\(")
_FLAT_LIST = re.compile(r"\[([^][]*)\]")
# How \\server\share, C:\data and ..\data start. Backslashes that are already doubled for Hydra do not match.
_WINDOWS_PATH = re.compile(r"(\\|[A-Za-z]:|\.\.?)\\[^\\]")
_LIST_OR_CHOICE = re.compile(r"(\[|choice\()(.*)([])])")
_ITEM = re.compile(r""" *('[^']*'|"[^"]*"|[^,]+)""")  # one of several that commas separate


@dataclass
class Command:
    """Holds a command's overrides and its flags, which are Hydra's, --rerun and --trust-code."""

    overrides: list[str] = field(default_factory=list)
    multirun: bool = False
    run: bool = False
    config_dir: str | None = None
    config_path: str | None = None
    config_name: str | None = None
    rerun: str | None = None
    trust_code: bool = False
    help: bool = False
    version: bool = False
    cfg: str | None = None
    resolve: bool = False
    package: str | None = None
    for_hydra: list[str] = field(default_factory=list)  # flags that print something of Hydra's

    def config_flags(self) -> list[str]:
        """Returns the flags that say where the config is, as they would be typed."""
        flags = {"dir": self.config_dir, "path": self.config_path, "name": self.config_name}
        return [f"--config-{name}={value}" for name, value in flags.items() if value]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. See pairnorm --help.")


def _make_parser() -> _Parser:
    parser = _Parser(prog="pairnorm", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--run", "-r", action="store_true")
    parser.add_argument("--help", "-h", action="store_true")
    parser.add_argument("--version", action="store_true")
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--config-path", "-cp")
    parser.add_argument("--config-name", "-cn")
    parser.add_argument("--rerun")
    parser.add_argument("--trust-code", action="store_true")
    parser.add_argument("--package", "-p")
    for names in (["--hydra-help"], ["--shell-completion", "-sc"]):
        parser.add_argument(*names, dest="for_hydra", action="append_const", const=names[0], default=[])
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--info", "-i", nargs="?", const="all")
    parser.add_argument("--experimental-rerun")
    return parser


def parse_command(arguments: Sequence[str]) -> Command:
    """Returns the command that these arguments stand for. Flags may stand anywhere among the overrides."""
    fields = vars(_make_parser().parse_intermixed_args(list(arguments)))
    if fields.pop("experimental_rerun"):
        raise ConfigError("--experimental-rerun would repeat one job only. Write pairnorm --rerun RUN_FOLDER.")
    info = fields.pop("info")
    command = Command(**fields)
    if info:
        command.for_hydra = [*command.for_hydra, f"--info={info}"]

    stray_package = command.package and not command.cfg
    stray_resolve = command.resolve and not (command.cfg or command.help)
    if stray_package or stray_resolve:
        raise ConfigError("--package and --resolve only change what --cfg prints. Add --cfg job, or leave them out.")
    if command.cfg and command.for_hydra:
        raise ConfigError(f"--cfg and {command.for_hydra[0]} each print something else. Give one of them.")
    if "--shell-completion" not in command.for_hydra:
        lines = _rejoin_words(command.overrides, arguments)
        lines = _with_report_lists(lines)
        command.overrides = [_quote_as_meant(line) for line in _with_names_gathered(lines)]
    return command


def _rejoin_words(words: list[str], arguments: Sequence[str]) -> list[str]:
    """Joins the words of a title or a row's name, which a shell cuts at its spaces unless it is quoted.

    After any other key the meaning of a stray word is not plain, so the error shows the command with quotes.
    """
    lines: list[str] = []
    stray = None
    for word in words:
        if "=" in word or word.startswith("~"):
            lines.append(word)
        elif not lines:
            raise ConfigError(f"Cannot read '{word}'. Write key=value, a list as key=[1,2], and a sweep as key=1,2.")
        else:
            key = key_of(lines[-1])
            if not stray and key not in _FREE_TEXT_KEYS and not key.startswith(f"{_NAMES}."):
                stray = word
            lines[-1] += f" {word}"
    if stray:
        flags = [argument for argument in arguments if argument not in words]
        command = shlex.join(["pairnorm", *flags, *lines])
        raise ConfigError(f"'{stray}' is not key=value. If it belongs to the value before it, quote that:\n  {command}")
    return lines


def _with_report_lists(lines: list[str]) -> list[str]:
    """Reads commas as a list in `report.rows`, and gathers all `report.only.KEY` in a dict that keeps their dots."""
    others = []
    only = {}
    for line in lines:
        key, (_, equals, text) = key_of(line), line.partition("=")
        if equals and key.startswith(f"{_ONLY}."):
            only[key.removeprefix(f"{_ONLY}.")] = items_of(text)
        elif equals and key == "report.rows" and text != "null":
            others.append(f"{key}={literal(items_of(text))}")
        else:
            others.append(line)
    return [*others, f"++{_ONLY}={literal(only)}"] if only else others


def _with_names_gathered(lines: list[str]) -> list[str]:
    """Turns all `report.names.NAME=TEXT` into one dict that adds to the config's. Both parts may then be any text."""
    others = []
    entries = []
    for line in lines:
        key = key_of(line)
        if key.startswith(f"{_NAMES}.") and "=" in line:
            _, _, text = line.partition("=")
            typed = re.sub(r"[\\()\[\]{}:=, \t]", r"\\\g<0>", key.removeprefix(f"{_NAMES}."))
            entries.append(f"{typed}:{quoted(text)}")
        elif line.startswith(f"{_NAMES}={{"):
            others.append(f"++{line}")
        else:
            others.append(line)
    return [*others, f"++{_NAMES}={{{','.join(entries)}}}"] if entries else others


def quoted(text: str) -> str:
    """Returns the text in quotes, so that Hydra reads it as one string."""
    return QuotedString(text, Quote.single).with_quotes()


def _try_to_parse(line: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([line])[0]
    except HydraException:
        return None


def _quote_as_meant(line: str) -> str:
    """Quotes what Hydra would refuse or split, unless it is an attempt at Hydra's own grammar."""
    key, _, value = line.partition("=")
    override = _try_to_parse(line)
    is_one_value = override is not None and not override.is_sweep_override()
    parsed_value = override.value() if override and is_one_value else None

    if key_of(line).startswith("space.") and not line.startswith("~"):  # a range stays text until tune reads it
        return f"++{key_of(line)}={value if is_one_value else quoted(value)}"

    if key in RUN_DIRS:
        folder = parsed_value if isinstance(parsed_value, str) else value
        if folder.startswith("~"):
            return f"{key}={quoted(os.path.expanduser(folder))}"

    is_file = key.startswith(("dataset.", "data_root")) and os.path.exists(os.path.expanduser(value))
    if is_file and "${" in value:
        without_interpolation = value.replace("${", "\\${")
        return f"{key}={quoted(without_interpolation)}"

    # Outside quotes, Hydra takes a backslash before another, a bracket or a space for an escape, and drops it.
    if _WINDOWS_PATH.match(value) and (key in RUN_DIRS or is_file or "${" in value):
        return f"{key}={quoted(value)}"
    with_quoted_paths = _quote_windows_paths(value)
    if with_quoted_paths != value and key not in _FREE_TEXT_KEYS:
        return _quote_as_meant(f"{key}={with_quoted_paths}")

    is_misread_text = key in _FREE_TEXT_KEYS and isinstance(parsed_value, list | dict | bool | float)
    if is_one_value and not is_misread_text:
        return line
    if key in _FREE_TEXT_KEYS or key in RUN_DIRS or is_file:
        return f"{key}={quoted(value)}"
    if override:  # a sweep
        return line

    # Hydra cannot read the line as it is.
    flat_list = _FLAT_LIST.fullmatch(value)
    if flat_list:
        return f"{key}=[{_quote_items(flat_list[1])}]"
    if _HYDRA_SYNTAX.match(value):
        return line
    return f"{key}={_quote_items(value)}"


def _quote_windows_paths(value: str) -> str:
    """Quotes each Windows path in a single value, a sweep or a list."""

    def quote_if_path(item: re.Match[str]) -> str:
        return quoted(item[1].rstrip()) if _WINDOWS_PATH.match(item[1]) else item[0]

    bracketed = _LIST_OR_CHOICE.fullmatch(value)
    if bracketed:
        opening, items, closing = bracketed.groups()
        return opening + _ITEM.sub(quote_if_path, items) + closing
    if _HYDRA_SYNTAX.match(value):
        return value
    return _ITEM.sub(quote_if_path, value)


def _quote_items(text: str) -> str:
    """Quotes those of the comma-separated items that Hydra cannot read, or the whole text if an item is empty."""
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        return quoted(text)
    return ",".join(item if _try_to_parse(f"key={item}") else quoted(item) for item in items)


def from_mapping(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yields the overrides that a dict stands for, which may be nested.

    A string is read as on the command line. A list is a list for the keys that take one, and else a sweep.
    """
    for name, value in values.items():
        key = f"{prefix}{name}"
        if hasattr(value, "tolist"):  # numpy's numbers and arrays
            value = value.tolist()
        if isinstance(value, Mapping):
            yield from from_mapping(value, f"{key}.")
        elif isinstance(value, str):
            yield f"{key}={value}"
        elif isinstance(value, Sequence) and value and not KEYS_THAT_TAKE_LISTS.fullmatch(key):
            yield f"{key}={','.join(map(literal, value))}"
        else:
            yield f"{key}={literal(value)}"


def literal(value: Any) -> str:
    """Returns a Python value as it is written in Hydra's grammar."""
    if value is None:
        return "null"
    if isinstance(value, str | PurePath):
        return quoted(str(value))
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Sequence):
        return "[" + ",".join(literal(item) for item in value) + "]"
    return str(value)
