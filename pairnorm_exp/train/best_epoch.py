"""Keeps the best epoch and decides when to stop, for every method and every path."""

import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from .interface import Fit

T = TypeVar("T")

GPU_LAG = 8  # the epochs for which a GPU runs on before their scores are read


class BestEpoch(Generic[T]):
    """Tracks the best epoch, and decides when training stops.

    The first epoch with the highest score wins. Training is over after `patience` epochs without a better one.

    A score of NaN says that training has diverged, which ends it too, and the best epoch before that stands. Scores
    that are offered after the end are ignored, so a caller may train some epochs ahead. With `keep_last`, each epoch
    wins over those before it.
    """

    def __init__(self, patience: int | None, keep_last: bool = False) -> None:
        self.patience = patience
        self.keep_last = keep_last
        self.epoch = 0
        self.score = -math.inf
        self.last_epoch = 0  # the last that counted
        self.diverged_at: int | None = None
        self.is_over = False
        self._kept: T | None = None
        self._unread: list[tuple[int, Tensor, T]] = []

    def offer(self, epoch: int, score: float, keep: Callable[[], T] | None = None) -> None:
        """Judges an epoch. If it is the best so far, `keep` is called, and its result becomes `kept`."""
        if self.is_over:
            return
        if math.isnan(score):
            self.diverged_at = epoch
            self.is_over = True
            return
        self.last_epoch = epoch
        if score > self.score or self.keep_last:
            self.epoch = epoch
            self.score = score
            self._kept = keep() if keep else None
        elif self.patience is not None and epoch - self.epoch >= self.patience:
            self.is_over = True

    def offer_tensor(self, epoch: int, score: Tensor, keep: Callable[[], T]) -> None:
        """Does what `offer` does, without waiting for a GPU in every epoch. Call `catch_up` after the last one."""
        if score.is_cpu:
            self.offer(epoch, float(score), keep)
        else:
            self.offer_later(epoch, score, keep())

    def offer_later(self, epoch: int, score: Tensor, kept: T) -> None:
        """Sets an epoch aside, and judges `GPU_LAG` of them at a time."""
        self._unread.append((epoch, score, kept))
        if len(self._unread) == GPU_LAG:
            self.catch_up()

    def catch_up(self) -> None:
        """Judges the epochs that were set aside."""
        if not self._unread:
            return
        epochs, scores, candidates = zip(*self._unread, strict=True)
        self._unread = []
        for epoch, score, kept in zip(epochs, torch.stack(scores).tolist(), candidates, strict=True):
            self.offer(epoch, score)
            if self.epoch == epoch:
                self._kept = kept

    @property
    def has_failed(self) -> bool:
        """Whether training diverged and left no epoch to keep. With `keep_last`, any divergence is a failure."""
        return self.diverged_at is not None and (self.epoch == 0 or self.keep_last)

    def to_fit(self, logits: Tensor, **further: Any) -> Fit:
        """Returns the `Fit` of the best epoch, given its logits and any further fields."""
        epochs = self.diverged_at or self.last_epoch
        return Fit(logits, self.epoch, epochs=epochs, diverged_at=self.diverged_at, **further)

    @property
    def kept(self) -> T:
        """What was kept of the best epoch."""
        assert self._kept is not None, "no epoch has been kept"
        return self._kept


def nan_unless_finite(score: Tensor, witness: Tensor) -> Tensor:
    """Returns the score, or NaN where the witness, such as a loss, shows that training has diverged."""
    return score.detach().where(witness.isfinite(), torch.nan)
