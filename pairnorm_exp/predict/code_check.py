"""Checks that a saved model's methods still have the numeric code that they were trained with."""

from ..plan import numerics
from ..store.model import SavedModel


def warning_about_code(model: SavedModel) -> str | None:
    """Returns a warning if the code has changed in a way that may change the model's predictions."""
    changes = []
    for member in model.members:
        method = member.trial.method
        targets = [component.versioned_as for component in (method.model, method.norm, method.impute)]
        changes += numerics.changes_since(member.trial.numerics, targets)
    if not changes:
        return None
    return (
        f"Warning: this model may not predict as it did when it was trained: {'; '.join(dict.fromkeys(changes))}. "
        "Use the code that it was trained with, or train it again."
    )
