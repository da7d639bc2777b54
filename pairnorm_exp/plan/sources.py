"""The source files behind a plug-in: their hash is in its trials' keys, and a run folder keeps copies."""

import ast
import hashlib
import importlib.util
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from .component import Component
from .targets import foreign_targets, locate

_LIBRARIES = ("torch", "torch_geometric")  # a layer of theirs is known by its own file; imports would lead to all


class _File(NamedTuple):
    path: Path
    content: bytes


def source_hash(component: Component) -> str:
    """Returns a hash that changes with a plug-in's file, and with every file of the user's that it imports."""
    return "".join(_hash_of(locate(target), target) for target in foreign_targets(component))


def users_files(target: str) -> dict[str, bytes]:
    """Returns the files that importing the target reads outside the installed packages.

    Each is given by its path below a folder on `sys.path`.
    """
    copies = {}
    for module, (path, content) in _files(locate(target), target, with_packages=True).items():
        if not _is_installed(path) and module != "__main__":
            folders = _package_of(module, path).split(".")
            copies[PurePosixPath(*folders, path.name).as_posix()] = content
    return copies


@cache
def _hash_of(found: Any, target: str) -> str:
    home = sys.modules.get(getattr(found, "__module__", ""))
    if not getattr(home, "__file__", None):
        return uuid.uuid4().hex  # it was typed into a notebook, so there is no source to recognise later
    sources = {module: file.content for module, file in _files(found, target, with_packages=False).items()}
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


@cache  # for each loaded object, since a file that is edited after its import must not relabel the running code
def _files(found: Any, target: str, with_packages: bool) -> dict[str, _File]:
    """Returns, by module, the target's file and the user's files that it imports, directly or not.

    Args:
        found: the class or function that the target names.
        with_packages: whether to follow the `__init__.py` of each enclosing package too.
    """
    home = getattr(found, "__module__", "")
    files: dict[str, _File] = {}
    pending = [target.rpartition(".")[0], home]
    while pending:
        module = pending.pop()
        if not module or module in files:
            continue
        path = _path_of(module, own_package=home.partition(".")[0])
        if path is None:
            continue
        files[module] = _File(path, path.read_bytes())
        if path.suffix != ".py" or _in_library(module):
            continue
        imported = _imports(files[module].content, _package_of(module, path))
        pending += [name for name in imported if not _in_library(name)]
        if with_packages:
            names = module.split(".")
            pending += [".".join(names[:length]) for length in range(1, len(names))]
    return files


def _package_of(module: str, path: Path) -> str:
    return module if path.stem == "__init__" else module.rpartition(".")[0]


def _in_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _is_installed(path: Path) -> bool:
    is_package = "site-packages" in path.parts or "dist-packages" in path.parts
    return is_package or path.is_relative_to(sysconfig.get_path("stdlib"))


def _path_of(module: str, own_package: str) -> Path | None:
    """Returns the module's file, unless it is ours or that of an installed library other than the plug-in."""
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
    return None if _is_installed(Path(origin)) and top != own_package else Path(origin)


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Yields every name in the source's import statements that may be a module."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
