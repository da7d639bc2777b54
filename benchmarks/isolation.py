"""Runs a measurement in a process of its own, so that its peak memory is its own."""

import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pandas as pd

from pairnorm_exp import run


def isolated(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """The function's result, and the peak resident memory in GiB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *args).result()


def _with_peak(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    result = function(*args)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


def quietly(overrides: Sequence[str], data: Any = None) -> pd.DataFrame:
    """`run`, leaving no output and no file."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        trials = run([*overrides, "store=null", "report.figures=false", f"hydra.run.dir='{folder}'"], data=data)
    assert (trials.status == "ok").all(), overrides
    return trials
