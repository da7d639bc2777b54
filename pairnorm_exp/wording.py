"""Words the users' own names for notes and refusals, and recognizes them as they are typed."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

_MOST_LISTED = 8


def printable(text: str) -> str:
    """Returns a user's text in a form that a terminal prints and does not obey."""
    return text if text.isprintable() else repr(text)


def short_list(names: Sequence[str]) -> str:
    """Returns the first few names with commas between them, and says how many more there are."""
    listed = ", ".join(printable(name) for name in names[:_MOST_LISTED])
    if len(names) > _MOST_LISTED:
        return f"{listed} and {len(names) - _MOST_LISTED:,} more"
    return listed


def loosely(value: object) -> str:
    """Returns a text that is equal for a setting and for the ways in which one writes it, such as "Coauthor CS"."""
    text = str(value).strip().casefold()
    if text in ("null", "nan"):
        return "none"
    try:
        return repr(float(text))
    except ValueError:
        return re.sub(r"[\W_]+", "", text)


def nearest_keys(key: str, known: Iterable[str]) -> list[str]:
    """Returns the known keys that a misspelt one most likely stands for. Its section may have been left out."""

    def likeness(other: str) -> float:
        names = [(key, other), (key.rpartition(".")[2], other.rpartition(".")[2])]
        whole, last_part = (SequenceMatcher(None, *pair).ratio() for pair in names)
        return max(whole, last_part - 0.01) if last_part >= 0.6 else 0

    scores = {other: likeness(other) for other in known}
    best = max(scores.values(), default=0)
    return sorted(other for other, score in scores.items() if score == best >= 0.7)
