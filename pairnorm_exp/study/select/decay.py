"""Fits the factor by which a measure of smoothness shrinks from layer to layer (Rusch, Bronstein and Mishra, 2023)."""

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from ...plan.records import Diagnosis, LayerRecord

# The ranks tend to 1 and not to 0, so they have no such factor.
DECAYING = ("dirichlet_energy", "unscaled_energy", "tpsd", "mean_average_distance", "row_diff", "col_diff")
_FEWEST_SKIPPED = 4
_FEWEST_LAYERS = 3


def decay_factors(diagnosis: Diagnosis) -> dict[str, float]:
    """Returns the factor of each measure that was taken before training, or NaN if too few layers have one."""
    layers = [layer for layer in diagnosis.layers if layer.stage == "start"]
    taken = [measure for measure in DECAYING if any(measure in layer.values for layer in layers)]
    return {measure: _factor(layers[:-1], measure) for measure in taken}  # the last layer may be the logits


def _factor(layers: Sequence[LayerRecord], measure: str) -> float:
    """Returns e to the slope of a line through the logarithms of the values before the floor.

    The first of those layers are left out, since faster components still die away in them.
    """
    above_floor = takewhile(lambda layer: layer.values.get(measure) and measure not in (layer.at_floor or []), layers)
    values = np.array([layer.values[measure] for layer in above_floor], float)
    fitted = values[max(_FEWEST_SKIPPED, len(values) // 4) :]
    if len(fitted) < _FEWEST_LAYERS:
        return math.nan
    slope, _ = np.polyfit(np.arange(len(fitted)), np.log(fitted), deg=1)
    return math.exp(slope)
