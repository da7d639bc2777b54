"""Finds, calls and fingerprints the code that a `_target_` names."""

import ast
import hashlib
import importlib.util
import inspect
import pkgutil
import sys
import sysconfig
import uuid
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from .config import Component

_INSTALLED = tuple({Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")})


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


def parameters(component: Component) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(locate(component.target)).parameters)


def check_call(group: str, component: Component, *args: Any, **kwargs: Any) -> None:
    signature = inspect.signature(locate(component.target))
    try:
        signature.bind(*args, **kwargs, **component.options)
    except TypeError as error:
        raise ConfigError(
            f"{group}={component.name} cannot be built: {error}. "
            f"{component.target} takes: {', '.join(signature.parameters) or 'no arguments'}."
        ) from error


def call(component: Component, *args: Any, **kwargs: Any) -> Any:
    return locate(component.target)(*args, **kwargs, **_built(component.options))


def _built(value: Any) -> Any:
    """Arguments may hold `_target_`s of their own, such as a dataset's transform."""
    if isinstance(value, list):
        return [_built(one) for one in value]
    if not isinstance(value, dict):
        return value
    options = {key: _built(one) for key, one in value.items() if key != "_target_"}
    return locate(value["_target_"])(**options) if "_target_" in value else options


def source_hash(component: Component) -> str:
    """Changes with a plug-in's file and with every file of the user's that it imports."""
    targets = [] if component.built_in else [component.target]
    return "".join(_hash_of(locate(target), target) for target in [*targets, *_nested(component.options)])


def _nested(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if "_target_" in value:
            yield value["_target_"]
        value = list(value.values())
    if isinstance(value, list):
        for one in value:
            yield from _nested(one)


@cache  # per loaded object: a file edited after its import must not relabel the code that is running
def _hash_of(found: Any, target: str) -> str:
    home = getattr(found, "__module__", "")
    if not getattr(sys.modules.get(home), "__file__", None):
        return uuid.uuid4().hex  # typed into a notebook: there is no source to recognise later
    sources: dict[str, bytes] = {}
    pending = [target.rpartition(".")[0], home]
    while pending:
        name = pending.pop()
        file = None if name in sources else _users_file(name, home.partition(".")[0])
        if file is not None:
            sources[name] = file.read_bytes()
            if file.suffix == ".py":
                pending += _imports(sources[name], name if file.stem == "__init__" else name.rpartition(".")[0])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


def _users_file(module: str, own_package: str) -> Path | None:
    """The module's file, unless it belongs to this package or to an installed library other than the plug-in."""
    top = module.partition(".")[0]
    if top == "pairnorm_exp" or (top in ("torch", "torch_geometric") and module not in sys.modules):
        return None
    try:
        origin = getattr(sys.modules.get(module), "__file__", None)
        origin = origin or getattr(importlib.util.find_spec(module), "origin", None)
    except (ImportError, ValueError):  # `from module import name`, where the name is not a module
        return None
    if not origin or not Path(origin).is_file():
        return None
    installed = any(Path(origin).is_relative_to(folder) for folder in _INSTALLED)
    return None if installed and top != own_package else Path(origin)


def _imports(source: bytes, package: str) -> Iterator[str]:
    if package.partition(".")[0] in ("torch", "torch_geometric"):
        return  # their own layers are identified by their file; following imports would read the whole library
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
