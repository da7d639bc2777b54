"""Checks that screening finds the very epoch that scoring every epoch does."""

import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.measures.scores import accuracy
from pairnorm_exp.train.fast.screening import Screen, logits_by_epoch


def wandering_head(seed, classes, epochs, step):
    """Returns rows, labels, and each epoch's weights. They are small whole numbers, so sums are exact and may tie."""
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randint(-3, 4, (200, 6), generator=generator).float()
    truth = torch.randint(-9, 10, (classes, 7), generator=generator).float()
    labels = logits_by_epoch(rows, 1.0, truth[None])[0].argmax(1)
    noise = torch.randint(-step, step + 1, (epochs, classes, 7), generator=generator)
    return rows, labels, truth + noise.cumsum(0).flip(0) // 2


@given(seed=st.integers(0, 2**32), classes=st.integers(2, 6), chunk=st.integers(1, 40), step=st.integers(0, 3))
def test_the_first_best_epoch_is_found_with_its_true_accuracy(seed, classes, chunk, step):
    rows, labels, weights = wandering_head(seed, classes, epochs=60, step=step)
    true = accuracy(logits_by_epoch(rows, 2.0, weights), labels)
    screen = Screen(rows, 2.0, labels)
    found = torch.cat([screen.accuracies(some) for some in weights.split(chunk)])
    assert found.argmax() == true.argmax()
    is_scored = found > -math.inf
    assert torch.equal(found[is_scored], true[is_scored])


def test_a_head_that_stands_still_is_scored_in_its_first_chunk_only():
    rows, labels, weights = wandering_head(0, classes=4, epochs=1, step=3)
    screen = Screen(rows, 1.0, labels.roll(1))
    still = (weights + torch.rand(weights.shape)).expand(10, -1, -1)
    assert screen.accuracies(still)[0] > 0
    assert (screen.accuracies(still) == -math.inf).all()


def test_weights_that_are_not_finite_give_nan():
    rows, labels, weights = wandering_head(0, classes=4, epochs=10, step=3)
    screen = Screen(rows, 1.0, labels.roll(1))
    screen.accuracies(weights)
    weights[5:] = torch.nan
    assert screen.accuracies(weights)[5:].isnan().all()
