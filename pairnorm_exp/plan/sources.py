"""The source files behind a plug-in: their hash is in its trials' keys, and a run folder keeps copies."""

import ast
import hashlib
import importlib.util
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .config import Component
from .targets import locate, named_in

_LIBRARIES = ("torch", "torch_geometric")  # a layer of theirs is known by its own file; imports would lead to all


class _File(NamedTuple):
    path: Path
    content: bytes


def source_hash(component: Component) -> str:
    """Changes with a plug-in's file and with every file of the user's that it imports."""
    targets = [] if component.built_in else [component.target]
    return "".join(_hash_of(locate(target), target) for target in [*targets, *named_in(component.options)])


def users_files(target: str) -> dict[str, bytes]:
    """What importing the target reads outside the installed packages, by path below a folder on `sys.path`."""
    copies = {}
    for module, (path, content) in _files(locate(target), target, True).items():
        if not _installed(path) and module != "__main__":
            folders = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
            copies["/".join([*folders, path.name])] = content
    return copies


@cache
def _hash_of(found: Any, target: str) -> str:
    if not getattr(sys.modules.get(getattr(found, "__module__", "")), "__file__", None):
        return uuid.uuid4().hex  # typed into a notebook: there is no source to recognise later
    sources = {module: file.content for module, file in _files(found, target, False).items()}
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


@cache  # per loaded object: a file edited after its import must not relabel the code that is running
def _files(found: Any, target: str, with_packages: bool) -> dict[str, _File]:
    home = getattr(found, "__module__", "")
    files: dict[str, _File] = {}
    pending = [target.rpartition(".")[0], home]
    while pending:
        module = pending.pop()
        path = None if module in files or not module else _path_of(module, home.partition(".")[0])
        if path is not None:
            files[module] = _File(path, path.read_bytes())
            parent = module.rpartition(".")[0]
            if path.suffix == ".py" and not _in_library(module):
                imported = _imports(files[module].content, module if path.stem == "__init__" else parent)
                pending += [name for name in imported if not _in_library(name)]
                pending += [".".join(module.split(".")[:n]) for n in range(module.count(".") + 1) if with_packages]
    return files


def _in_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or path.is_relative_to(sysconfig.get_path("stdlib"))


def _path_of(module: str, own_package: str) -> Path | None:
    """The module's file, unless it belongs to this package or to an installed library other than the plug-in."""
    top = module.partition(".")[0]
    if top == "pairnorm_exp":
        return None
    try:
        origin = getattr(sys.modules.get(module), "__file__", None)
        origin = origin or getattr(importlib.util.find_spec(module), "origin", None)
    except (ImportError, ValueError):  # `from module import name`, where the name is not a module
        return None
    if not origin or not Path(origin).is_file():
        return None
    return None if _installed(Path(origin)) and top != own_package else Path(origin)


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
