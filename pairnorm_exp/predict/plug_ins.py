"""The user's own code that a saved model needs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..plan.sources import foreign_targets
from ..plan.task import Method
from ..store.model import PYTHON


def plug_ins_of(method: Method) -> list[str]:
    """Returns the `_target_`s of the user's that scoring a new graph calls."""
    return [target for component in (method.model, method.norm, method.impute) for target in foreign_targets(component)]


@contextmanager
def importing_from(model_folder: Path) -> Iterator[None]:
    """Makes the source files that were saved with a model importable."""
    folder = str(model_folder / PYTHON)
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)
