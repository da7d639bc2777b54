"""What a config value may be. A rule returns the value, typed, or says what is allowed."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..errors import ConfigError

T = TypeVar("T")
Rule = Callable[[str, Any], T]


def _refuse(key: str, value: Any, allowed: str) -> ConfigError:
    return ConfigError(f"{key}={'null' if value is None else value} is not {allowed}.")


def _number(allowed: str, accepts: Callable[[float], bool]) -> Rule[float]:
    def rule(key: str, value: Any) -> float:
        if type(value) not in (int, float) or not abs(value) < 1e300 or math.isnan(value) or not accepts(value):
            raise _refuse(key, value, allowed)
        return float(value)

    return rule


positive = _number("a number above 0", lambda value: value > 0)
not_negative = _number("a number of 0 or more", lambda value: value >= 0)
below_one = _number("at least 0 and below 1", lambda value: 0 <= value < 1)


def share(key: str, value: Any) -> float:
    hint = f". For {value} %, write {key}={value / 100:g}" if type(value) in (int, float) and 1 < value <= 100 else ""
    return _number(f"between 0 and 1{hint}", lambda value: 0 <= value <= 1)(key, value)


def whole(least: int, most: int | None = None) -> Rule[int]:
    def rule(key: str, value: Any) -> int:
        if type(value) is not int or value < least or (most is not None and value > most):
            limits = f"of {least} or more" if most is None else f"from {least} to {most}"
            raise _refuse(key, value, f"a whole number {limits}")
        return value

    return rule


def choice(*options: str | None) -> Rule[Any]:
    def rule(key: str, value: Any) -> Any:
        if value not in options:
            raise _refuse(key, value, "one of " + ", ".join(option or "null" for option in options))
        return value

    return rule


def flag(key: str, value: Any) -> bool:
    if type(value) is not bool:
        raise _refuse(key, value, "true or false")
    return value


def text(key: str, value: Any) -> str:
    if type(value) not in (str, int) or value == "":
        raise _refuse(key, value, "a name")
    return str(value)


def folder(key: str, value: Any) -> Path:
    if type(value) not in (str, int) or value == "":
        raise _refuse(key, value, "a folder or null")
    return Path(str(value)).expanduser().absolute()


# Arguments of the built-in components, checked by name so that a mistake is found before torch loads.
OPTIONS: dict[str, Rule[Any]] = {
    **dict.fromkeys(("dropout", "attention_dropout", "drop_edge"), below_one),
    **dict.fromkeys(("hidden", "heads", "steps", "rounds", "walks", "negatives"), whole(1, 10**6)),
    "max_categories": whole(1),
    **dict.fromkeys(("walk_length", "num_nodes", "num_features", "num_classes"), whole(2)),
    **dict.fromkeys(("theta", "temperature", "power", "degree"), positive),
    **dict.fromkeys(("eps", "beta", "conv_weight_decay"), not_negative),
    "alpha": share,
    "residual": whole(0),
    "spare_train": flag,
    "jumping_knowledge": choice(None, "cat", "max", "lstm"),
    "decimal": choice(None, ".", ","),
}


class Section:
    """One level of the config. Reading a key removes it."""

    def __init__(self, prefix: str, values: Any, allowed: set[str] | None = None) -> None:
        if not isinstance(values, Mapping):
            raise _refuse(prefix[:-1], values, f"a section. Set its keys one by one, as {prefix}KEY=VALUE")
        self.prefix, self.values = prefix, dict(values)
        if allowed is not None:
            for key in sorted(self.values.keys() - allowed):
                raise ConfigError(f"{prefix}{key} is not a key. Allowed: {', '.join(sorted(allowed))}.")
            for key in sorted(allowed - self.values.keys()):
                raise ConfigError(f"{prefix}{key} cannot be removed. Give it a value.")

    def one(self, key: str, rule: Rule[T]) -> T:
        value = self.values.pop(key, None)
        if isinstance(value, list):
            listed = ",".join(map(str, value)) or "A,B"
            raise ConfigError(f"{self.prefix}{key} takes one value. To sweep it, write -m {self.prefix}{key}={listed}.")
        return rule(self.prefix + key, value)

    def optional(self, key: str, rule: Rule[T]) -> T | None:
        return None if self.values.get(key) is None else self.one(key, rule)

    def many(self, key: str, rule: Rule[T], may_be_empty: bool = False, unique: bool = True) -> tuple[T, ...]:
        value = self.values.pop(key, None)
        if value == [] and not may_be_empty:
            raise ConfigError(f"{self.prefix}{key}=[] is empty. Give one value or a list of at least one.")
        checked = [rule(self.prefix + key, one) for one in (value if isinstance(value, list) else [value])]
        return tuple(dict.fromkeys(checked) if unique else checked)
