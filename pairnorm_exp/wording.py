"""Words the users' own names for notes and refusals."""

from collections.abc import Sequence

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
