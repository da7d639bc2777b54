"""How jobs and saved models behave beside a GPU. The GPU is simulated, so these tests run anywhere."""

import json
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, entries, fitted_on, planned, small_data
from torch.overrides import TorchFunctionMode

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data import Graph
from pairnorm_exp.kernels.simd import has_kernel
from pairnorm_exp.measures import scores
from pairnorm_exp.plan.costs import GIB, Budget
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.train import machine
from pairnorm_exp.train.best_epoch import GPU_LAG, BestEpoch
from pairnorm_exp.train.forecast import forecast
from pairnorm_exp.train.methods import dgi
from pairnorm_exp.train.methods.logistic import Linear


@pytest.fixture
def gpu(monkeypatch):
    """The program believes in a GPU with 80 GiB. Anything that really moves there fails."""
    if torch.cuda.is_available():
        pytest.skip("a real GPU is here")
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    monkeypatch.setattr(machine, "gpu_obstacle", lambda: None)
    monkeypatch.setattr("pairnorm_exp.train.forecast.total_gpu_memory", lambda: 80 * GIB)
    monkeypatch.setattr("pairnorm_exp.train.forecast.free_gpu_memory", lambda: 80 * GIB)


def devices(*overrides):
    """Returns the kind of device that each depth of a job is planned for."""
    [job] = compose_jobs([*SMALL, *overrides])
    dataset = Datasets().get(job.config)
    trials = job.trials("", folds=1)
    expected = forecast(job.config, dataset, trials, Budget(1000 * GIB, limit="", remedy=""))
    return [expected.device(trial).type for trial in trials]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("model=sgc", "cpu"),
        ("model=gcn", "cpu"),
        ("model=gat", "cpu"),
        ("model=trees", "cpu"),
        ("model=appnp", "cuda"),
        ("model=gat train.batch_nodes=100", "cuda"),
        ("model=gcn device=cuda", "cuda"),
        ("model=appnp device=cpu", "cpu"),
    ],
)
def test_auto_uses_the_gpu_only_for_what_no_fast_path_takes(gpu, overrides, expected):
    assert devices("depth=2", *overrides.split()) == [expected]


def test_a_trial_that_is_too_large_for_the_gpu_trains_on_the_cpu_unless_the_gpu_is_demanded(gpu, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.train.forecast.total_gpu_memory", lambda: 2**26)
    assert devices("model=gcnii", "depth=[2,2000]") == ["cuda", "cpu"]
    with pytest.raises(PairNormError, match=r"depth=2000 needs about .* on the GPU, which has 0.1 GiB.*device=cpu"):
        devices("model=gcnii", "depth=[2,2000]", "device=cuda")


def test_a_busy_gpu_does_not_touch_a_job_on_a_fast_path(run, gpu, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.train.forecast.free_gpu_memory", lambda: 0)
    assert run(*SMALL, "depth=2").status.tolist() == ["ok"]


def test_a_busy_gpu_refuses_an_ensemble_before_it_trains_and_drops_no_member(run, gpu, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.train.forecast.free_gpu_memory", lambda: 0)
    sweep = [*SMALL, "method=sgc,sgc_pairnorm,appnp", "depth=2", "ensemble=true"]
    with pytest.raises(PairNormError, match=r"GPU is busy.*model=appnp.*device=cpu"):
        run(*sweep)
    assert not entries()
    run(*sweep, "device=cpu")
    assert "0 to compute" in run(*sweep, quiet=True).attrs["log"]  # stored trials need no GPU


def test_a_gpu_that_fills_up_during_training_ends_the_run_and_drops_no_member(run, gpu, monkeypatch):
    was_deterministic = []

    def move(graph, device):
        if device.type == "cpu":
            return graph
        was_deterministic.append(torch.are_deterministic_algorithms_enabled())
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB.")

    monkeypatch.setattr(Graph, "to", move)
    with pytest.raises(PairNormError, match=r"GPU is busy.*out of memory.*device=cpu"):
        run(*SMALL, "method=sgc,sgc_pairnorm,appnp", "depth=2", "ensemble=true", "hydra.run.dir=run")
    assert load_run("run").trials.status.tolist() == ["ok", "ok", "unfinished"]
    assert was_deterministic == [True]
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.slow
def test_methods_that_need_the_cpu_are_cpu_jobs_whatever_the_gpu_has_free(run, gpu, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.train.forecast.free_gpu_memory", lambda: 0)
    trials = run(*SMALL, "method=trees,label_gnn", "depth=2", "device=cuda")
    embedded = run(*SMALL, "method=deepwalk", "model.walks=1", "depth=2", "device=cuda")
    assert {*trials.status, *embedded.status} == {"ok"}
    assert {json.loads(path.read_text())["environment"]["device"] for path in entries()} == {"cpu"}


def test_main_memory_does_not_limit_what_trains_on_the_gpu(run, gpu, monkeypatch):
    monkeypatch.setattr("pairnorm_exp.study.timing.measure_seconds", lambda *_: 1.0)
    deep = [*SMALL, "model=gcn", "depth=10000", "memory_gb=1", "dry_run=true"]
    assert "1 to compute" in run(*deep, "device=cuda", quiet=True).attrs["log"]
    with pytest.raises(PairNormError, match="memory_gb=1"):
        run(*deep, "device=cpu")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["trees", "label_gnn"])
def test_a_saved_cpu_method_takes_a_graph_on_another_device_and_answers_there(run, method):
    data = small_data()
    module = load_run(run(f"method={method}", "depth=2", "save=true", data=data).attrs["folder"]).model
    graph = planned("dataset.feature_norm=none")[0].graph
    elsewhere = SimpleNamespace(device=torch.device("meta"), to={torch.device("cpu"): graph}.get)
    logits = module.forward(None, elsewhere)
    assert logits.is_meta and logits.shape == (250, 5)


class CountingWaits(TorchFunctionMode):
    """Counts the calls that would wait for a GPU: those that read a value, or whose result's shape depends on one."""

    WAITING = frozenset(
        {"item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "nonzero", "bincount", "unique"}
    )

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        is_masked_read = name == "__getitem__" and getattr(args[1], "dtype", None) == torch.bool
        if name in self.WAITING or is_masked_read:
            self.counts[name] += 1
        return function(*args, **(kwargs or {}))


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        "model=gcn",
        "model=gat select_by=val_roc_auc",
        "model=gcnii select_by=val_macro_f1",
        "model=sgc norm=batchnorm select_by=val_loss",
        "model=dgi model.hidden=8 train.patience=null",
        "model=gmnn",
    ],
)
def test_training_waits_for_a_gpu_only_every_few_epochs_and_gives_the_same_numbers(monkeypatch, overrides):
    problem, [trial] = planned("depth=2", *overrides.split())
    # A GPU would run plain torch on dense features. Dropout keys are drawn on the CPU, and are no waits.
    monkeypatch.setattr(has_kernel, "__code__", (lambda x: False).__code__)
    monkeypatch.setattr(scores, "_doubled_rank_sums_on_cpu", scores._doubled_rank_sums)
    monkeypatch.setattr("pairnorm_exp.kernels.masks.draw_key", lambda: 7)
    # DGI's linear head is fitted once, after the epochs, with a number of steps that varies.
    monkeypatch.setattr(dgi, "logistic_regression", lambda x, graph: Linear(torch.eye(8, 5), torch.zeros(5)))

    def train(epochs):
        longer = replace(trial, method=replace(trial.method, train=replace(trial.method.train, epochs=epochs)))
        with CountingWaits() as waits:
            fitted = fitted_on(None, replace(problem.graph, features=problem.graph.x), [longer], state=True)[longer]
        return fitted, waits.counts

    expected, _ = train(3 * GPU_LAG)
    monkeypatch.setattr(
        BestEpoch, "offer_tensor", lambda best, epoch, score, keep: best.offer_later(epoch, score, keep())
    )
    _, few = train(GPU_LAG)
    fitted, many = train(3 * GPU_LAG)
    assert torch.equal(fitted.predict(), expected.predict()) and fitted.best_epoch == expected.best_epoch
    phases = 2 if "gmnn" in overrides else 1
    assert many - few == {"tolist": 2 * phases}


@given(st.integers(2, 5), st.integers(0, 99))
def test_the_ranks_that_need_no_waiting_equal_those_on_the_cpu(classes, seed):
    torch.manual_seed(seed)
    values = torch.randn(3, classes, 20).round(decimals=1)
    in_class = torch.randint(classes, (20,)) == torch.arange(classes)[:, None]
    assert torch.equal(scores._doubled_rank_sums(values, in_class), scores._doubled_rank_sums_on_cpu(values, in_class))
