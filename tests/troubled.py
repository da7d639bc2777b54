"""Defines plug-ins that misbehave on request."""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

import torch
from torch import nn


class Model(nn.Module):
    """A linear model that, at depth `at`, has the given trouble. It notes each trial it starts."""

    def __init__(self, features, classes, depth, trouble=None, at=3):
        super().__init__()
        self.linear = nn.Linear(features, classes)
        self.depth = depth
        self.started = False
        self.trouble = trouble if depth == at else None

    def forward(self, x, graph):
        if not self.started:
            self.started = True
            with open("started.txt", "a") as file:
                file.write(f"{self.depth} {os.getpid()}\n")
            if self.training:
                with open("trained.txt", "a") as file:
                    file.write(f"{os.getpid()}\n")
            if Path("slow").exists():
                time.sleep(0.1)
        if self.trouble == "raise":
            raise RuntimeError("the user's own bug")
        if self.trouble == "allocate":
            torch.empty(2**60)
        if self.trouble == "hang":
            Path("hanging").touch()
            while not Path("release").exists():
                time.sleep(0.05)
        if self.trouble == "die" or (self.trouble == "die_once" and not Path("died").exists()):
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if self.trouble == "time_out":
            signal.raise_signal(signal.SIGUSR2)
        if self.trouble == "signal_becomes_error":
            with contextlib.suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            raise RuntimeError("no compiled object yet")
        if self.trouble == "signal_is_dropped":
            ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
            for _ in range(1000):
                time.sleep(0.05)
        for _ in range(self.depth):
            x = graph.propagate(x)
        logits = self.linear(nn.functional.dropout(x, 0.5, self.training))
        if self.trouble == "overflow":
            return logits * torch.nan
        return logits


def noisy_graph():
    """Returns another graph at every call, whatever has been seeded."""
    from pairnorm_exp.data.synthetic import citation_graph

    return citation_graph(250, seed=int.from_bytes(os.urandom(4)))
