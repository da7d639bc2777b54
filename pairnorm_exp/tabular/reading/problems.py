"""Collects all that is wrong with the tables, so that the user need not find it out one run at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from ...errors import DataError
from .advice import OptionValue, as_override
from .options import Options

_MOST_PROBLEMS_SHOWN = 20

Result = TypeVar("Result")


class Refusal(DataError):
    """Lists one or more problems, and the overrides that would probably mend them."""

    def __init__(self, *lines: str, **guesses: OptionValue) -> None:
        super().__init__(*lines)
        self.lines = lines
        self.guesses = guesses

    def __str__(self) -> str:
        count = len(self.lines)
        if count > 1:
            message = [f"There are {count:,} problems:"]
            message += [f"  {line}" for line in self.lines[:_MOST_PROBLEMS_SHOWN]]
            if count > _MOST_PROBLEMS_SHOWN:
                message.append(f"  and {count - _MOST_PROBLEMS_SHOWN:,} more.")
        else:
            message = list(self.lines)
        if self.guesses:
            overrides = [as_override(key, value) for key, value in self.guesses.items()]
            message.append(f"Try: {' '.join(overrides)}")
        return "\n".join(message)


class Problems:
    """Holds the problems that were found so far, until they are raised as one `Refusal`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.guesses: dict[str, Any] = {}  # by the option's name: a value that would mend some of the problems

    def add(self, *lines: str, **guesses: OptionValue) -> None:
        """Adds problems, and values of options that may mend them. A list extends an earlier guess for its option."""
        self.lines += lines
        for key, value in guesses.items():
            if isinstance(value, list):
                combined = self.guesses.get(key, []) + value
                self.guesses[key] = _without_repeats(combined)
            else:
                self.guesses[key] = value

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Turns a `DataError` in the block into a problem. The rest of the block is skipped, and reading goes on."""
        try:
            yield
        except Refusal as refusal:
            self.add(*refusal.lines, **refusal.guesses)
        except DataError as error:
            self.add(str(error))

    def raise_if_any(self) -> None:
        """Raises the refusal if there is any problem."""
        if self.lines:
            raise self.refusal()

    def refusal(self) -> Refusal:
        """Returns the error that lists each problem once."""
        return Refusal(*_without_repeats(self.lines), **self.guesses)


def read_or_refuse_with_guesses(read: Callable[[Options], Result], options: Options) -> Result:
    """Returns `read(options)`, or raises one refusal that also has the problems hidden behind the first ones.

    After a refusal it reads again with the overrides that it would suggest, until they bring no new guess to light.
    """
    problems = Problems()
    with problems.collecting():
        return read(options)

    tried_guesses: list[dict[str, Any]] = [{}]
    while problems.guesses not in tried_guesses:
        tried_guesses.append(dict(problems.guesses))
        with problems.collecting():
            read(replace(options, **problems.guesses))
    raise problems.refusal()


def _without_repeats(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))
