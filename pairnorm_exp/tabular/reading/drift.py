"""Compares the columns of a table that is to be scored with those that the model was trained on."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...errors import DataWarning, Note
from ...wording import short_list
from .features import FeatureBlock

_FEWEST_ROWS = 10  # a few new rows may well lack what all the old ones had
_LARGE_RISE = 0.25
_STANDARD_ERRORS_BEYOND_CHANCE = 3


def notes_on_emptier_columns(blocks: Sequence[FeatureBlock]) -> list[Note]:
    """Warns of the columns that have far more empty or unseen values than they had in training."""
    names_by_change = defaultdict(list)
    for block in blocks:
        trained_share = block.feature.empty_share
        if trained_share is None or not _is_far_above(block.missing_share, trained_share, rows=len(block.values)):
            continue
        state = "empty" if block.feature.categories is None else "empty or of an unseen category"
        change = f"{state} in {_in_words(block.missing_share)}, against {_in_words(trained_share)} in training"
        names_by_change[change].append(repr(block.feature.name))

    notes: list[Note] = []
    for change, names in names_by_change.items():
        subject = f"column {names[0]} is" if len(names) == 1 else f"the columns {short_list(names)} are"
        notes.append(
            DataWarning(
                f"{subject} now {change}. The predictions may be wrong, however confident. "
                "Check the export, or train again on tables like this one."
            )
        )
    return notes


def notes_on_unseen_words(text_blocks: Sequence[FeatureBlock]) -> list[Note]:
    """Warns of each text column in which most texts have no word that the model knows."""
    notes: list[Note] = []
    for block in text_blocks:
        with_text = block.values[~np.isnan(block.values[:, 0])]
        unknown = int((~with_text.any(1)).sum())
        if 2 * unknown > len(with_text):
            notes.append(
                DataWarning(
                    f"{unknown:,} of the {len(with_text):,} texts in column {block.feature.name!r} have no word "
                    "that the model knows. Check the export, or train again on tables like this one."
                )
            )
    return notes


def _is_far_above(share: float, trained_share: float, rows: int) -> bool:
    """Says whether the share rose by much or half of the values are gone, and so few rows do not explain it."""
    rise = share - trained_share
    is_large = rise >= min(_LARGE_RISE, (1 - trained_share) / 2)
    standard_error = math.sqrt(trained_share * (1 - trained_share) / rows)
    return rows >= _FEWEST_ROWS and is_large and rise > _STANDARD_ERRORS_BEYOND_CHANCE * standard_error


def _in_words(share: float) -> str:
    if share == 0:
        return "none"
    if share == 1:
        return "all rows"
    return f"{share:.1%} of the rows"
