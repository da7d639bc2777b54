"""Checks the plain path and the fast paths against a loop that is written out with torch.optim.Adam."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import fast_path, fitted_on, planned
from torch.testing import assert_close

from pairnorm_exp.kernels import cores
from pairnorm_exp.kernels.masks import keep_mask
from pairnorm_exp.measures.scores import validation_score
from pairnorm_exp.train.build import build_model
from pairnorm_exp.train.fast import heads, sgc
from pairnorm_exp.train.fast.sgc import SGCPath
from pairnorm_exp.train.interface import NotFinite


def plain_loop(model, train_logits, all_logits, graph, trial):
    """Trains the model, and returns its best epoch and all nodes' logits at that epoch."""
    settings = trial.method.train
    best_score = -torch.inf
    best_epoch = 0
    best_logits = None
    optimizer = torch.optim.Adam(model.parameters(), lr=settings.lr, weight_decay=settings.weight_decay)
    for epoch in range(1, settings.epochs + 1):
        optimizer.zero_grad()
        F.cross_entropy(train_logits(epoch), graph.y[graph.train]).backward()
        optimizer.step()
        logits = all_logits().detach()
        score = validation_score(trial.task.select_by, logits[graph.val], graph.y[graph.val])
        if score > best_score:
            best_score = score
            best_epoch = epoch
            best_logits = logits
        if epoch - best_epoch == settings.patience:
            break
    return best_epoch, best_logits


def plain_sgc(graph, trial):
    """Trains SGC on a dense adjacency, and returns its best epoch, its logits and the propagated features."""
    torch.manual_seed(trial.inputs.seed)
    model = build_model(trial, graph.x.shape[1], graph.num_classes)
    adjacency = graph.adjacency.to_torch().to_dense()
    h = model.norms[0](graph.x)
    for norm in model.norms[1:]:
        h = norm(adjacency @ h)
    keys = np.random.default_rng([trial.repeat.seed, 1]).integers(2**63 - 1, size=trial.method.train.epochs).tolist()
    rows = h[graph.train]
    p = model.dropout

    def train_logits(epoch):
        return model.head(rows * keep_mask(keys[epoch - 1], rows.shape, p) / (1 - p))

    best_epoch, logits = plain_loop(model, train_logits, all_logits=lambda: model.head(h), graph=graph, trial=trial)
    return best_epoch, logits, h


def assert_equals_plain_sgc(path, graph, trials):
    with cores.using(2):
        fits = fitted_on(path, graph, trials, representation=True)
    assert fits.keys() == set(trials)
    for trial, fit in fits.items():
        epoch, logits, h = plain_sgc(graph, trial)
        assert fit.best_epoch == epoch, trial
        assert_close(fit.predict(), logits, rtol=0, atol=2e-3 * float(logits.abs().max()))
        assert_close(fit.representation, h, rtol=0, atol=1e-3 * float(h.abs().max()))


@pytest.mark.parametrize(
    "overrides",
    [
        "norm=none",
        "norm=pairnorm norm.scale=[0.001,1,10] adjacency=sym",  # at 0.001, ε matters
        "norm=pairnorm missing_rate=1 select_by=val_loss seed=3",
        "norm=pairnorm_si norm.scale=[1,10] missing_rate=0.5 train.patience=4",
        "norm=pairnorm_scs select_by=val_macro_f1",
        "norm=meannorm select_by=val_roc_auc model.dropout=0",
        "dataset.num_classes=15 dataset.num_nodes=600 dataset.num_features=128",
    ],
)
def test_batched_heads_equal_one_adam_loop_each(overrides):
    problem, trials = planned("dataset.num_features=600", "depth=[0,2,9,30]", "train.epochs=40", *overrides.split())
    assert_equals_plain_sgc(SGCPath(), problem.graph, trials)


def test_sgc_on_the_plain_path_draws_the_masks_of_the_batched_heads():
    problem, trials = planned("depth=[0,3]", "train.epochs=40", "seed=5")
    assert_equals_plain_sgc(None, problem.graph, trials)


def test_the_grid_above_takes_both_ways_to_validate():
    problem, trials = planned("dataset.num_features=600", "depth=[0,2,9,30]", "select_by=val_loss")
    batches = sgc.batches(problem.graph, trials, linear=True, size=8)
    assert {batch.project_first for batch in batches} == {True, False}


def test_the_heads_that_a_gpu_would_use_equal_the_loop_too(monkeypatch):
    for module in ("sgc", "batch"):
        monkeypatch.setattr(f"pairnorm_exp.train.fast.{module}.has_kernel", lambda _: False)
    problem, trials = planned("depth=[1,5]", "norm.scale=[1,10]", "train.epochs=40")
    assert_equals_plain_sgc(SGCPath(), problem.graph, trials)


@pytest.mark.parametrize("setting", ["norm=pairnorm", "norm=pairnorm_si", "select_by=val_loss"])
def test_a_head_is_exactly_the_same_in_any_batch(setting):
    problem, trials = planned(
        setting, "dataset.num_features=600", "depth=[1,2,3,20,30]", "norm.scale=[1,10,50]", "train.epochs=40"
    )
    together = fitted_on(SGCPath(), problem.graph, trials)
    for trial in trials[::2]:
        alone = fitted_on(SGCPath(), problem.graph, [trial], memory=0)[trial]
        assert torch.equal(alone.predict(), together[trial].predict())


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["select_by=val_acc", "select_by=val_loss", "dataset.num_classes=21"])
def test_heads_that_share_their_rows_are_exactly_those_that_do_not(setting, monkeypatch):
    sizes = ["dataset.num_nodes=900", "dataset.num_features=640"]
    problem, trials = planned(setting, *sizes, "depth=[1,2,30]", "norm.scale=[0.1,1,10,50,100]", "train.epochs=40")
    apart = fitted_on(SGCPath(), problem.graph, trials)
    monkeypatch.setattr(heads, "_CACHE_BYTES", 0)
    assert [len(batch.trials) for batch in sgc.batches(problem.graph, trials, linear=True, size=8)] == [5, 5, 5]
    shared = fitted_on(SGCPath(), problem.graph, trials)
    for trial in trials:
        assert torch.equal(shared[trial].predict(), apart[trial].predict())


@pytest.mark.parametrize("overrides", ["model=gcn", "model=gat select_by=val_loss", "model=gcn train.patience=3"])
@pytest.mark.parametrize("is_fast", [True, False])
def test_both_paths_of_a_stack_equal_the_loop(overrides, is_fast):
    problem, [trial] = planned("depth=3", "train.epochs=20", *overrides.split())
    graph = problem.graph
    path = fast_path(graph, [trial]) if is_fast else None
    fit = fitted_on(path, graph, [trial], representation=True)[trial]
    torch.manual_seed(0)
    model = build_model(trial, 130, 5)
    epoch, logits = plain_loop(
        model,
        train_logits=lambda _: model.train()(graph.x, graph)[graph.train],
        all_logits=lambda: model.eval()(graph.x, graph),
        graph=graph,
        trial=trial,
    )
    assert fit.best_epoch == epoch
    assert fit.representation.shape == (250, 64)
    assert_close(fit.predict(), logits, rtol=1e-2, atol=1e-2)


def test_a_head_that_overflows_fails_alone():
    problem, [trial] = planned("depth=2", "train.epochs=5")
    huge = replace(trial, method=replace(trial.method, scale=1e300))
    fits = fitted_on(SGCPath(), problem.graph, [trial, huge])
    assert isinstance(fits[huge], NotFinite)
    assert fits[trial].predict().isfinite().all()


@pytest.mark.parametrize(("norm", "is_fast"), [("nodenorm", True), ("batchnorm", False), ("dgn", False)])
def test_a_norm_with_parameters_under_sgc_takes_the_plain_path(norm, is_fast):
    problem, [trial] = planned("depth=2", f"norm={norm}")
    assert isinstance(fast_path(problem.graph, [trial]), SGCPath) == is_fast


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("model", ["sgc", "gcn", "gat"])
def test_gpu_agrees_with_cpu(run, model):
    sweep = [f"model={model}", "depth=[2,4]", "store=null", "measure=true"]
    cpu = run(*sweep, "device=cpu")
    gpu = run(*sweep, "device=cuda")
    assert gpu.test_acc.tolist() == pytest.approx(cpu.test_acc.tolist(), abs=0.01)
    assert gpu.val_loss.tolist() == pytest.approx(cpu.val_loss.tolist(), rel=0.01)
