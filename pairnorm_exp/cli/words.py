"""Reads the arguments of the commands that take folders and settings, and do without Hydra."""

from collections.abc import Sequence
from pathlib import Path


def folders_and_settings(words: Sequence[str]) -> tuple[list[Path], dict[str, str]]:
    """Returns the folders, and the text of each KEY=VALUE by its key. A folder may have = in its name."""
    folders = []
    settings = {}
    for word in words:
        key, equals, text = word.partition("=")
        if equals and "/" not in key and not Path(word).exists():
            settings[key.lstrip("+")] = text
        else:
            folders.append(Path(word).expanduser())
    return folders, settings


def items_of(text: str) -> list[str]:
    """Returns the items of `a,b` or `[a,b]`, without any quotes."""
    items = text.strip().removeprefix("[").removesuffix("]").split(",")
    return [item.strip().strip("'\"") for item in items if item.strip()]
