"""Norms, layers and models, as plain torch modules.

The models load on first use, so that a norm can be imported without numba. Those that need torch_geometric, which is
slower still to import, are in `geometric` and `dgn`.
"""

from importlib import import_module
from typing import Any

from .norms import NodeNorm as NodeNorm
from .norms import NoNorm as NoNorm
from .norms import PairNorm as PairNorm
from .norms import PairNormSCS as PairNormSCS
from .norms import PairNormSI as PairNormSI


def __getattr__(name: str) -> Any:
    if not name[0].isupper():  # the import system asks for submodules here first
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".sgc" if name == "SGC" else ".models", __name__), name)
