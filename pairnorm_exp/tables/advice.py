"""How the readers word their notes and refusals."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from ..errors import DataError
from .options import Options

_MOST_PROBLEMS = 20

T = TypeVar("T")
Guess = str | bool | list[str]


def shown(text: str) -> str:
    """A user's text, in a form that a terminal prints and does not obey."""
    return text if text.isprintable() else repr(text)


def short_list(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names[:8])) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def as_override(key: str, value: Guess) -> str:
    """`dataset.KEY=VALUE` as it has to be typed for the shell and Hydra to leave the text alone."""
    if isinstance(value, bool):
        return f"dataset.{key}={str(value).lower()}"
    written = _literal(value) if isinstance(value, str) else f"[{','.join(map(_literal, value))}]"
    line = f"dataset.{key}={written}"
    return shlex.quote(line) if '"' in line else line


def _literal(text: str) -> str:
    if re.fullmatch(r"(?ai)(?!(true|false|null|nan|inf)$)[a-z_:/][\w:./-]*|0|-?[1-9]\d*", text):
        return text
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    # Backslashes count only before a quote or an interpolation, and at the end.
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + (found[2] and '\\"'), text) + '"'


class Problems:
    """All that is wrong, so that the user need not find it out one run at a time."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.guesses: dict[str, Any] = {}  # by key: a value that would mend some of it

    def add(self, *lines: str, **guesses: Guess) -> None:
        self.lines += lines
        for key, value in guesses.items():
            self.guesses[key] = [*dict.fromkeys(self.guesses.get(key, []) + value)] if type(value) is list else value

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.add(*refusal.lines, **refusal.guesses)
        except DataError as error:
            self.add(str(error))

    def raise_if_any(self) -> None:
        if self.lines:
            raise self.refusal()

    def refusal(self) -> "Refusal":
        return Refusal(*dict.fromkeys(self.lines), **self.guesses)


class Refusal(DataError):
    def __init__(self, *lines: str, **guesses: Guess) -> None:
        super().__init__(*lines)
        self.lines, self.guesses = lines, guesses

    def __str__(self) -> str:
        lines = list(self.lines)
        if len(lines) > 1:
            more = [f"and {len(lines) - _MOST_PROBLEMS:,} more."] * (len(lines) > _MOST_PROBLEMS)
            lines = [f"There are {len(lines):,} problems:", *(f"  {line}" for line in lines[:_MOST_PROBLEMS] + more)]
        if self.guesses:
            lines.append(f"Try: {' '.join(as_override(key, value) for key, value in self.guesses.items())}")
        return "\n".join(lines)


def read_or_refuse_with_guesses(read: Callable[[Options], T], options: Options) -> T:
    """Before a refusal, reads on with the keys that it would suggest, for what they would bring to light."""
    problems = Problems()
    with problems.collecting():
        return read(options)
    tried: list[dict[str, Any]] = [{}]
    while problems.guesses not in tried:
        tried.append(dict(problems.guesses))
        with problems.collecting():
            read(replace(options, **problems.guesses))
    raise problems.refusal()
