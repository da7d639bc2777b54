"""Words the overrides that a note or a refusal tells the user to type."""

import re
import shlex

OptionValue = str | bool | list[str]

# Hydra reads these back as they are: a word that is none of its keywords, or a whole number without leading zeros.
_NEEDS_NO_QUOTES = r"(?ai)(?!(true|false|null|nan|inf)$)[a-z_:/][\w:./-]*|0|-?[1-9]\d*"


def as_override(key: str, value: OptionValue) -> str:
    """Returns `dataset.KEY=VALUE` as it has to be typed for the shell and Hydra to leave the text alone."""
    if isinstance(value, bool):
        written = str(value).lower()
    elif isinstance(value, str):
        written = hydra_literal(value)
    else:
        written = "[" + ",".join(hydra_literal(item) for item in value) + "]"
    override = f"dataset.{key}={written}"
    return shlex.quote(override) if '"' in override else override


def hydra_literal(text: str) -> str:
    """Returns a user's text as Hydra has to be given it, to read it as text."""
    if re.fullmatch(_NEEDS_NO_QUOTES, text):
        return text
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    # Backslashes count only before an interpolation, before a quote and at the end, so only there are they doubled.
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    text = re.sub(r'(\\*)("|\Z)', _escape_quote, text)
    return f'"{text}"'


def _escape_quote(found: re.Match[str]) -> str:
    backslashes, quote = found.groups()
    escaped_quote = '\\"' if quote else ""
    return backslashes + backslashes + escaped_quote
