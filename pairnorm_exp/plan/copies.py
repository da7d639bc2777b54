"""Imports the copies of a user's source files that a run folder or a saved model keeps."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Inside the block, the modules in this folder take the place of any others with the same names.

    Python imports each name only once. So the modules that have those names are set aside, and are put back afterwards.
    Two folders may then each have their own `mine.py`, beside the one that the program itself has imported.
    """
    names = {path.name.partition(".")[0] for path in folder.glob("*")}
    set_aside = _take_modules(names)
    wrote_no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # the folder stays as it is
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()  # the folder may have been replaced since it was last read
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote_no_bytecode
        _take_modules(names)
        sys.modules.update(set_aside)


def _take_modules(names: set[str]) -> dict[str, ModuleType]:
    """Removes the modules with these names from `sys.modules`, with their submodules, and returns them."""
    taken = [name for name in sys.modules if name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in taken}
