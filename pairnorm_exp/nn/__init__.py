"""Plain torch modules. The models load on first use, so that a norm can be imported without numba.

Those that need torch_geometric are in `geometric`, which is slower still to import.
"""

from importlib import import_module
from typing import Any

from .norms import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if not name[0].isupper():  # the import system asks for submodules here first
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".models", __name__), name)
