"""Finds, checks and calls the code that a `_target_` names."""

import inspect
import json
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from ..errors import ConfigError
from .config import Component
from .values import checked


def locate(target: str) -> Callable[..., Any]:
    try:
        found = pkgutil.resolve_name(target)
    except Exception as error:  # importing a user's file can raise anything
        raise ConfigError(
            f"_target_={target} cannot be imported ({type(error).__name__}: {error}). "
            "Write it as module.Class, with the module installed or in the current folder."
        ) from error
    if not callable(found):
        raise ConfigError(f"_target_={target} is not a class or function. Write it as module.Class.")
    return found


def naming(function: Callable[..., Any], options: Mapping[str, Any]) -> Component:
    return Component(f"{function.__module__}.{function.__name__}", json.dumps(dict(options), default=str))


def parameters(component: Component) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(locate(component.target)).parameters)


def typed(group: str, component: Component) -> Component:
    """A built-in component's options, checked against its annotations; so `dropout=0` and `0.0` share a key.

    A plug-in's annotations are its own business.
    """
    if not component.built_in:
        return component
    options = {
        name: checked(adapter, value, f"{group}.{name}") if (adapter := _adapter(component.target, name)) else value
        for name, value in component.options.items()
    }
    return replace(component, arguments=json.dumps(options, sort_keys=True))


@cache
def _adapter(target: str, option: str) -> TypeAdapter[Any] | None:
    """A class that takes **kwargs passes them on to its bases."""
    found = locate(target)
    for owner in getattr(found, "__mro__", [found, object])[:-1]:
        parameter = inspect.signature(owner).parameters.get(option)
        if parameter and parameter.annotation is not parameter.empty:
            return TypeAdapter(parameter.annotation, config=ConfigDict(arbitrary_types_allowed=True))
    return None


def check_call(group: str, component: Component, *args: Any, **kwargs: Any) -> None:
    signature = inspect.signature(locate(component.target))
    try:
        signature.bind(*args, **kwargs, **component.options)
    except TypeError as error:
        absent = re.fullmatch(r"missing a required .*argument: '(\w+)'", str(error))
        fix = f"Add +{group}.{absent[1]}=VALUE. " if absent else ""
        raise ConfigError(
            f"{group}={component.name} cannot be built: {error}. {fix}"
            f"{component.target} takes: {', '.join(signature.parameters) or 'no arguments'}."
        ) from error


def call(component: Component, *args: Any, **kwargs: Any) -> Any:
    return locate(component.target)(*args, **kwargs, **_built(component.options))


def deferred(section: dict[str, Any]) -> partial[Any]:
    """A nested `_target_` with its arguments, for its owner to complete."""
    return partial(locate(section["_target_"]), **_built({k: v for k, v in section.items() if k != "_target_"}))


def _built(value: Any) -> Any:
    """Arguments may hold `_target_`s of their own, such as a dataset's transform."""
    if isinstance(value, list):
        return [_built(one) for one in value]
    if not isinstance(value, dict):
        return value
    options = {key: _built(one) for key, one in value.items() if key != "_target_"}
    return locate(value["_target_"])(**options) if "_target_" in value else options


def named_in(value: Any) -> Iterator[str]:
    """Every `_target_` in a config."""
    if isinstance(value, dict):
        if value.get("_target_"):
            yield value["_target_"]
        value = list(value.values())
    if isinstance(value, list):
        for one in value:
            yield from named_in(one)
