"""Imports the copies of a user's source files that a run folder or a saved model keeps."""

import importlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


@contextmanager
def importing_from(folder: Path, files: Iterable[str]) -> Iterator[None]:
    """Inside the block, the modules of these files in this folder take the place of any others with the same names.

    Python imports each name only once. So the modules that have those names are set aside, and are put back afterwards.
    Two folders may then each have their own `mine.py`, beside the one that the program itself has imported.
    """
    names = {Path(file).parts[0].partition(".")[0] for file in files}
    set_aside = _take_modules(names)
    wrote_no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # the folder stays as it is
    search_path = list(sys.path)
    # A relative entry would lead to other modules while a rerun reads its data in the directory that run.json names.
    sys.path[:] = [os.path.abspath(entry) for entry in search_path]
    if names:
        sys.path.insert(0, os.path.abspath(folder))
    importlib.invalidate_caches()  # the folder may have been replaced since it was last read
    try:
        yield
    finally:
        sys.path[:] = search_path
        sys.dont_write_bytecode = wrote_no_bytecode
        _take_modules(names)
        sys.modules.update(set_aside)


def _take_modules(names: set[str]) -> dict[str, ModuleType]:
    """Removes the modules with these names from `sys.modules`, with their submodules, and returns them."""
    taken = [name for name in sys.modules if name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in taken}
