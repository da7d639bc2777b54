import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.train.best_epoch import BestEpoch

SCORES = st.lists(st.sampled_from([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, math.nan]), min_size=1, max_size=30)
PATIENCE = st.none() | st.integers(1, 6)


def plainly(scores, patience):
    """Returns the best epoch, the last that counts, and the one in which training diverged."""
    best_epoch = 0
    for epoch, score in enumerate(scores, 1):
        if math.isnan(score):
            return best_epoch, epoch - 1, epoch
        best_epoch = scores.index(max(scores[:epoch])) + 1
        if epoch - best_epoch == patience:
            break
    return best_epoch, epoch, None


@given(SCORES, PATIENCE)
def test_the_first_best_epoch_wins_whether_scores_are_read_at_once_or_later_as_on_a_gpu(scores, patience):
    at_once = BestEpoch(patience)
    later = BestEpoch(patience)
    for epoch, score in enumerate(scores, 1):
        at_once.offer(epoch, score, keep=lambda epoch=epoch: f"epoch {epoch}")
        later.offer_later(epoch, torch.tensor(score, dtype=torch.float64), f"epoch {epoch}")
    later.catch_up()
    for best in (at_once, later):
        assert (best.epoch, best.last_epoch, best.diverged_at) == plainly(scores, patience)
        assert best.has_failed == math.isnan(scores[0])
        assert best.epoch == 0 or best.kept == f"epoch {best.epoch}"
