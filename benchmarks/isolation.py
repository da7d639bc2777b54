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


def run_isolated(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """Calls the function in a new process, and returns its result and that process's peak resident memory in GiB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *args).result()


def _with_peak(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    result = function(*args)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    units_per_gib = 2**30 if sys.platform == "darwin" else 2**20  # macOS counts bytes, and Linux KiB
    return result, peak / units_per_gib


def run_quietly(overrides: Sequence[str], data: Any = None) -> pd.DataFrame:
    """Runs these overrides without leaving any output or file, and returns the trials. All of them must succeed."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        trials = run([*overrides, "store=null", "report.figures=false", f"hydra.run.dir='{folder}'"], data=data)
    assert (trials.status == "ok").all(), overrides
    return trials
