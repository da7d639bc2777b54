"""Trains skip-gram with negative sampling (Mikolov et al., 2013) over random walks, on one thread."""

import numpy as np

from .simd import reordered


@reordered
def train_skipgram(
    walks: np.ndarray,
    windows: np.ndarray,
    noise: np.ndarray,
    negatives: int,
    rate: float,
    embedding: np.ndarray,
    context: np.ndarray,
    change: np.ndarray,
) -> None:
    """Updates `embedding` and `context` in place, in one pass over the walks.

    Args:
        walks: (walks, length), the nodes visited.
        windows: (walks, length), how far each position looks to either side.
        noise: Nodes drawn from the noise distribution, which are used in turn.
        negatives: The number of noise nodes for each true pair.
        rate: The learning rate.
        change: (width,), to be overwritten.
    """
    drawn = 0
    length = walks.shape[1]
    for walk in range(len(walks)):
        for i in range(length):
            centre = walks[walk, i]
            for j in range(max(0, i - windows[walk, i]), min(length, i + windows[walk, i] + 1)):
                if j == i:
                    continue
                vector = embedding[walks[walk, j]]
                change.fill(0)
                # Sample 0 is the true pair, and the others are noise.
                for sample in range(negatives + 1):
                    drawn = drawn + 1 if drawn + 1 < len(noise) else 0
                    if sample and noise[drawn] == centre:
                        continue
                    partner = context[noise[drawn] if sample else centre]
                    score = np.float32(0)
                    for k in range(len(vector)):
                        score += vector[k] * partner[k]
                    label = np.float32(sample == 0)
                    probability = np.float32(1) / (np.float32(1) + np.exp(-score))
                    step = np.float32(rate) * (label - probability)
                    for k in range(len(vector)):
                        change[k] += step * partner[k]
                        partner[k] += step * vector[k]
                for k in range(len(vector)):
                    vector[k] += change[k]
