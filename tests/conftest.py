"""Sets up every test with a scratch folder, one thread and a fixed seed."""

import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from support import QUICK, ROOT

import pairnorm_exp

settings.register_profile(
    "quick", max_examples=20, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
gc.freeze()  # Hydra makes much garbage, and each full collection would walk all of torch
gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the tests themselves run side by side
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def run():
    """Returns `pairnorm_exp.run` with few epochs and no figures, unless the overrides say otherwise."""

    def run_quickly(*overrides, **options):
        return pairnorm_exp.run([*QUICK, *overrides], **options)

    return run_quickly


@pytest.fixture(scope="session")
def real_data():
    """Returns the folder of the public datasets, or skips the test if there is none."""
    if "PAIRNORM_DATA" in os.environ:
        return Path(os.environ["PAIRNORM_DATA"])
    if not (ROOT.parent / "shared" / "data").is_dir():
        pytest.skip("no real data; set PAIRNORM_DATA")
    return ROOT.parent / "shared" / "data"
