"""Checks that a saved model runs only code that is trusted, and the numeric code that it was trained with."""

from pathlib import Path

from ...errors import PairNormWarning
from ...plan import numerics
from ...plan.targets import named_in
from ...plan.trust import FolderCode
from ...study.store.replacing import listed_files
from .model import SavedModel
from .model_files import PYTHON


def checked_code(model: SavedModel, folder: Path, trust_code: bool) -> FolderCode:
    """Returns the code of the model that is saved in this folder, or refuses it if scoring would need more trust."""
    copies = [path.relative_to(PYTHON).as_posix() for path in listed_files(folder) if Path(PYTHON) in path.parents]
    code = FolderCode(folder=folder.absolute(), python_folder=PYTHON, listed=sorted(copies), trusted=trust_code)
    methods = [member.trial.method for member in model.members]
    components = [component for method in methods for component in (method.model, method.norm, method.impute)]
    with code.running():
        code.check(target for component in components for target in (component.target, *named_in(component.options)))
    return code


def warning_about_code(model: SavedModel) -> PairNormWarning | None:
    """Returns a warning if the code has changed in a way that may change the model's predictions."""
    changes = []
    for member in model.members:
        method = member.trial.method
        targets = [component.versioned_as for component in (method.model, method.norm, method.impute)]
        changes += numerics.changes_since(member.trial.numerics, targets)
    if not changes:
        return None
    return PairNormWarning(
        f"this model may not predict as it did when it was trained: {'; '.join(dict.fromkeys(changes))}. "
        "Use the code that it was trained with, or train it again."
    )
