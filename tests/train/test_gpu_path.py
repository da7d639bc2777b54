"""Checks, without a GPU, the code that a GPU would run and the checks that come before it."""

import json
from dataclasses import replace

import pytest
import recording
import torch
from support import SMALL, planned

from pairnorm_exp import PairNormError
from pairnorm_exp.kernels.simd import has_kernel
from pairnorm_exp.train import machine, memory
from pairnorm_exp.train.build import build_model
from pairnorm_exp.train.fast.sgc import shape_of
from pairnorm_exp.train.fast.stack import StackPath


@pytest.fixture
def no_kernels(monkeypatch):
    """Makes every operation take its plain torch form, as it does on a GPU."""
    monkeypatch.setattr(has_kernel, "__code__", (lambda x: False).__code__)  # wherever it has been imported
    monkeypatch.setattr(StackPath, "computes", lambda *_: False)


@pytest.fixture
def gpu(monkeypatch):
    """Makes torch say that this machine has a GPU."""
    if torch.cuda.is_available():
        pytest.skip("a real GPU is here")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr(machine, "_failure_on_gpu", machine._failure_on_gpu.__wrapped__)


@pytest.mark.slow
@pytest.mark.parametrize("method", recording.METHODS)
def test_torch_without_any_kernel_gives_every_methods_recorded_numbers(no_kernels, method):
    scores, _ = recording.Case(method).retrain()
    recorded = json.loads(recording.NUMBERS.read_text())[method]["numbers"]
    assert recording.agree(scores, recorded, tolerance=0.05)


@pytest.mark.parametrize("overrides", ["model=gcn", "model=gat", "model=gat model.heads=4 dataset.degree=30"])
def test_the_gpu_forecast_covers_what_autograd_keeps_without_kernels(no_kernels, overrides):
    problem, [trial] = planned("depth=10", "norm=pairnorm_si", *overrides.split())
    model = build_model(trial, 130, 5)
    kept = {}

    def note_size(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note_size, lambda tensor: tensor):
        logits = model(problem.graph.x, problem.graph)
    sample = build_model(replace(trial, method=replace(trial.method, depth=2)), 130, 5)
    forecast = memory.of_training(shape_of(problem.graph), trial.method, sample, on_gpu=True)
    assert logits.requires_grad
    assert 1 < forecast / sum(kept.values()) < 2.5


def test_a_gpu_that_torch_cannot_use_is_noticed_at_the_start(run, gpu, monkeypatch):
    with pytest.raises(PairNormError, match=r"device=cuda, but torch .* cannot use the GPU"):
        run(*SMALL, "device=cuda")
    assert "so this runs on the CPU" in run(*SMALL, "model=appnp", "dry_run=true", quiet=True).attrs["log"]
    assert not machine.can_use_gpu("auto")


@pytest.mark.parametrize("words", ["out of memory", "CUDA-capable device(s) is/are busy or unavailable"])
def test_a_gpu_that_is_taken_is_an_error_and_no_reason_to_use_the_cpu(run, gpu, monkeypatch, words):
    def refuse(*_, **__):
        raise RuntimeError(f"CUDA error: {words}")

    with monkeypatch.context() as patch:
        patch.setattr("torch.ones", refuse)
        assert machine._failure_on_gpu() is None
    monkeypatch.setattr(machine, "_failure_on_gpu", lambda: None)
    monkeypatch.setattr("pairnorm_exp.train.forecast.total_gpu_memory", lambda: 2**36)
    monkeypatch.setattr("torch.cuda.mem_get_info", refuse)
    with pytest.raises(PairNormError, match=r"GPU is busy.*device=cpu"):
        run(*SMALL, "model=appnp")
