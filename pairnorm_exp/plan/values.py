"""Types of config values. The config and the built-in components' signatures are annotated with them."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    WrapValidator,
)

from ..errors import ConfigError, UnknownKey
from . import GROUPS, PLUG_IN_PATH

T = TypeVar("T")


def _described_as(allowed: str) -> WrapValidator:
    """Gives all the ways in which a value can be wrong one message, which says what is allowed."""

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(allowed) from None

    return WrapValidator(check)


def _number(**bounds: Any) -> Any:
    return Field(strict=True, allow_inf_nan=False, **bounds)


def _whole(least: int, most: int | None = None) -> Any:
    limits = f"of {least} or more" if most is None else f"from {least} to {most}"
    bounded = Annotated[int, Field(strict=True, ge=least, le=most), _described_as(f"a whole number {limits}")]
    return GetPydanticSchema(lambda _, schema_of: schema_of(bounded))


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_texts(value: Any) -> list[str]:
    return [] if value is None else [str(item) for item in _as_list(value)]


Number = Annotated[float, _number(), _described_as("a number")]
Positive = Annotated[float, _number(gt=0), _described_as("a number above 0")]
NotNegative = Annotated[float, _number(ge=0), _described_as("a number of 0 or more")]
BelowOne = Annotated[float, _number(ge=0, lt=1), _described_as("at least 0 and below 1")]
Share = Annotated[float, _number(ge=0, le=1), _described_as("between 0 and 1")]
Whole = Annotated[int, _whole(0)]
Count = Annotated[int, _whole(1)]
Several = Annotated[int, _whole(2)]
SampleSize = Annotated[int, _whole(10)]  # fewer labels could leave the validation score undefined
Size = Annotated[int, _whole(1, 10**6)]
Depth = Annotated[int, _whole(0, 10_000)]
Epochs = Annotated[int, _whole(0, 10**7)]
Seed = Annotated[int, _whole(0, 2**32 - 1)]
Decimals = Annotated[int, _whole(0, 8)]
Threads = Annotated[int, _whole(1, 1024)]
Flag = Annotated[bool, Field(strict=True), _described_as("true or false")]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_text), _described_as("a name")]
Folder = Annotated[
    Path,
    AfterValidator(Path.expanduser),
    BeforeValidator(lambda value: _as_text(value) or None),
    _described_as("a folder or null"),
]
# One value or a list. Repeated values count once.
Many = Annotated[
    tuple[T, ...],
    BeforeValidator(_as_list),
    AfterValidator(lambda values: tuple(dict.fromkeys(values))),
]
# Any number of names. null means none.
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
# One name, or a list of them.
Names = Annotated[
    str | tuple[str, ...],
    BeforeValidator(lambda given: list(map(str, given)) if isinstance(given, list) else _as_text(given)),
    Field(min_length=1),
    _described_as("a name or a list of names"),
]
# As `Many`, but not empty.
Some = Annotated[Many[T], Field(min_length=1)]


def one_of_or_plug_in(names: Collection[str]) -> BeforeValidator:
    """Allows these names, and a `module.name`."""

    def check(value: Any) -> Any:
        if not isinstance(value, str) or not (value in names or PLUG_IN_PATH.fullmatch(value)):
            raise ValueError(f"one of {', '.join(names)}, or a function of your own as module.name")
        return value

    return BeforeValidator(check)


def checked(adapter: TypeAdapter[T], value: Any, prefix: str = "") -> T:
    """Returns the value in its type, or raises an error that names the key, what was given and what is allowed."""
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in (prefix, *first["loc"]) if part and isinstance(part, str))
        if first["type"] == "unexpected_keyword_argument":
            raise UnknownKey(key) from None
        raise ConfigError(_explain(key, first)) from None


def _explain(key: str, error: Any) -> str:
    """Turns one of pydantic's errors into a sentence for the user."""
    given = error["input"]
    kind = error["type"]
    details = error.get("ctx", {})
    if isinstance(details.get("error"), ConfigError):
        return str(details["error"])
    if kind == "missing":
        return f"{key} cannot be removed. Give it a value."
    if kind == "too_short":
        return f"{key}=[] is empty. Give one value or a list of at least one."
    if kind == "dict_type" and key in GROUPS:
        return f"{key}={given} is not a section. In a YAML file, put `- override /{key}: {given}` under `defaults:`."
    if kind in ("dataclass_type", "dict_type"):
        return f"{key}={given} is not a section. Set its keys one by one, as {key}.KEY=VALUE."
    if isinstance(given, list):
        return f"{key} takes one value. To sweep it, write {key}={','.join(map(str, given)) or 'A,B'} as an argument."
    if kind == "literal_error":
        allowed = "one of " + details["expected"].replace("'", "").replace(" or ", ", ").replace("None", "null")
    else:
        allowed = str(details.get("error", f"allowed. {error['msg']}"))
    if allowed == "between 0 and 1" and type(given) in (int, float) and 1 < given <= 100:
        allowed += f". For {given} %, write {key}={given / 100:g}"
    return f"{key}={'null' if given is None else given} is not {allowed}."
