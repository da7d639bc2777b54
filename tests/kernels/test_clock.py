"""A trial's seconds leave out the time that goes into compiling kernels."""

import itertools
import time

import numba
import pytest
from support import fast_path, fitted_on, planned

from pairnorm_exp.kernels import clock, cores

HOUR = 3600


@pytest.fixture
def compile_for_an_hour(monkeypatch):
    """Returns a function that compiles a kernel within a kernel, while the system's clock moves on by an hour."""
    real_clock = time.perf_counter
    hours = []
    monkeypatch.setattr(time, "perf_counter", lambda: real_clock() + HOUR * len(hours))

    def compile_():
        def inner():
            pass

        @numba.extending.overload(inner)
        def _():
            hours.append(1)
            return lambda: None

        numba.njit(lambda: inner())()

    return compile_


def test_the_clock_stands_still_while_a_kernel_compiles(compile_for_an_hour):
    began = clock.now()
    began_on_the_wall = time.perf_counter()
    compile_for_an_hour()
    assert time.perf_counter() - began_on_the_wall >= HOUR and 0 <= clock.now() - began < HOUR / 2


@pytest.mark.parametrize("overrides", ["model=sgc", "model=gcn", "model=gcn norm=batchnorm", "method=label_gnn"])
def test_no_path_counts_compiling_among_a_trials_seconds(compile_for_an_hour, monkeypatch, overrides):
    problem, [trial] = planned("depth=2", "train.epochs=2", *overrides.split())
    path = fast_path(problem.graph, [trial])
    calls = itertools.count()
    monkeypatch.setattr(cores, "check", lambda: next(calls) == 0 and compile_for_an_hour())  # every kernel calls it
    began = time.perf_counter()
    fitted = fitted_on(path, problem.graph, [trial])[trial]
    assert time.perf_counter() - began >= HOUR and 0 < fitted.seconds < HOUR / 2
