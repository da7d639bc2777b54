"""Checks the path for wide layers against the model's own forward pass and against the plain loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import fast_path, fitted_on, planned
from torch.testing import assert_close

from pairnorm_exp import PairNormError
from pairnorm_exp.kernels import cores, thinned
from pairnorm_exp.kernels.masks import keep_mask
from pairnorm_exp.train.build import build_model
from pairnorm_exp.train.fast.wide import WidePath
from pairnorm_exp.train.fast.wide_network import WideNetwork, _in_squares


def assert_products_equal_torchs(rows, words, out_words, p, seed):
    rng = np.random.default_rng(seed)
    width = 64 * words
    x = rng.standard_normal((rows, width), np.float32)
    nodes = np.sort(rng.choice(2 * rows, rows, replace=False))
    picked = rng.permutation(rows)[: rng.integers(1, rows + 1)]
    weight = torch.tensor(rng.standard_normal((width, 64 * out_words), np.float32), requires_grad=True)
    grad = rng.standard_normal((len(picked), 64 * out_words), np.float32)

    inputs = torch.tensor(x, requires_grad=True)
    expected = (inputs.relu() * keep_mask(seed, (2 * rows, width), p)[nodes] / (1 - p))[picked] @ weight
    expected.backward(torch.from_numpy(grad))

    h = thinned.Thinned.empty(rows, width)
    thinned.activate(x, nodes, seed, p, out=h)
    squares = _in_squares(weight.detach()).numpy()
    out = np.full_like(grad, np.nan)
    thinned.multiply(h, picked, squares, out, add=False)
    thinned.multiply(h, picked, squares, out, add=True)
    grad_x = np.zeros_like(x)
    thinned.add_input_gradient(h, picked, squares, grad, 1 / (1 - p), out=grad_x)
    grad_squares = thinned.weight_gradient(h, picked, grad)
    for found, wanted in [(out, 2 * expected), (grad_x, inputs.grad), (grad_squares, _in_squares(weight.grad))]:
        assert_close(torch.from_numpy(found), wanted, rtol=0, atol=1e-4 * (1 + float(wanted.detach().abs().max())))
    return out, grad_x, grad_squares


@given(
    rows=st.integers(1, 150),
    words=st.integers(1, 3),
    out_words=st.integers(1, 3),
    p=st.sampled_from([0.0, 0.2, 0.9]),
    seed=st.integers(0, 2**62),
)
def test_the_thinned_products_and_their_gradients_equal_torchs(rows, words, out_words, p, seed):
    assert_products_equal_torchs(rows, words, out_words, p, seed)


def test_the_thinned_products_are_the_same_on_any_number_of_cores():
    alone = assert_products_equal_torchs(40_000, words=1, out_words=2, p=0.5, seed=4)
    with cores.using(2):
        shared = assert_products_equal_torchs(40_000, words=1, out_words=2, p=0.5, seed=4)
    assert all(map(np.array_equal, alone, shared))


CASES = [
    "model=tuned_gcn norm=none model.hidden=128 model.linear_residual=false dataset.num_nodes=2000",
    "model=tuned_sage norm=layernorm model.hidden=64 dataset.feature_norm=standardize dataset.num_nodes=2000",
    "model=tuned_gcn norm=batchnorm model.hidden=64 impute=mean missing_rate=0.5",
    *(
        pytest.param(case, marks=pytest.mark.slow)
        for case in [
            "model=tuned_sage norm=pairnorm model.hidden=128 model.input_dropout=0.3 depth=1",
            "model=tuned_gcn norm=graphnormv2 model.hidden=64 adjacency=sym",
            "model=gcn norm=nodenorm dataset.num_nodes=2000 impute=mean missing_rate=0.5",
            "model=gcn norm=pairnorm_si model.hidden=192 model.linear_residual=true",
            "model=gcn norm=none model.hidden=128 dataset.num_classes=70 dataset.num_nodes=3000",
        ]
    ),
]


@pytest.mark.parametrize("overrides", CASES)
def test_the_logits_and_gradients_are_the_models_own(overrides):
    problem, [trial] = planned("depth=3", *overrides.split())
    graph = replace(problem.graph, train=problem.graph.train.flip(0))
    assert isinstance(fast_path(graph, [trial]), WidePath)
    model = build_model(trial, graph.num_features, graph.num_classes, graph)
    network = WideNetwork(model, graph)
    with torch.no_grad():  # this also leaves the first layer's output for the next training pass
        assert_close(network.eval()(graph.x, graph)[graph.val], model(graph.x, graph)[graph.val], rtol=1e-3, atol=1e-4)

    results = []
    for module in (network.train(), model):
        torch.manual_seed(1)
        logits = module(graph.x, graph)[graph.train]
        gradients = torch.autograd.grad(logits.square().mean(), model.parameters())
        results.append((logits, torch.cat([gradient.flatten() for gradient in gradients])))
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, rtol=0, atol=1e-3 * float(expected.detach().abs().max()))


def test_without_a_norm_the_last_layers_work_on_few_rows():
    problem, [trial] = planned("model=tuned_gcn", "norm=none", "depth=3", "dataset.num_nodes=2000")
    graph = problem.graph
    network = WideNetwork(build_model(trial, graph.num_features, graph.num_classes), graph)
    *_, last_hidden, head = (len(reach.inputs) for reach in network.train_reach)
    assert head == len(graph.train) < last_hidden < graph.num_nodes / 2


@pytest.mark.parametrize(
    "norm", ["plug_ins.Warming", *(pytest.param(name, marks=pytest.mark.slow) for name in ("none", "pairnorm"))]
)
def test_training_gives_the_plain_loops_best_epoch_and_logits(norm):
    problem, [trial] = planned(
        "model=tuned_gcn", "model.hidden=64", f"norm={norm}", "depth=2", "train.epochs=15", "train.lr=0.03"
    )
    extras = {"state": True, "history": True, "representation": norm != "plug_ins.Warming"}
    fast, plain = (fitted_on(path, problem.graph, [trial], **extras)[trial] for path in (WidePath(), None))
    assert fast.best_epoch == plain.best_epoch < 15
    assert_close(fast.predict(), plain.predict(), rtol=0, atol=0.02 * float(plain.predict().abs().max()))
    assert_close(fast.history, plain.history, rtol=0.05, atol=0.02)
    assert fast.state.keys() == plain.state.keys()
    if extras["representation"]:
        assert_close(fast.representation, plain.representation, rtol=0.05, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    ["model.hidden=96", "model=tuned_gat", "+model.residual=1", "+model.drop_edge=0.1", "norm=plug_ins.WithNote"],
)
def test_what_it_does_not_compute_is_left_to_the_plain_loop(overrides):
    problem, [trial] = planned("model=tuned_gcn", "depth=2", overrides)
    assert fast_path(problem.graph, [trial]) is None


def test_a_norm_that_changes_the_width_is_refused():
    problem, [trial] = planned("model=gcn", "depth=2", "norm=plug_ins.EightColumns")
    error = fitted_on(WidePath(), problem.graph, [trial])[trial]
    assert isinstance(error, PairNormError)
    assert "EightColumns returned" in str(error)


def test_the_kept_state_has_the_running_statistics_of_the_best_epoch():
    problem, [trial] = planned("model=gcn", "norm=batchnorm", "depth=2", "train.epochs=30", "train.lr=0.1")
    graph = problem.graph
    fitted = fitted_on(WidePath(), graph, [trial], state=True)[trial]
    model = build_model(trial, graph.num_features, graph.num_classes)
    model.load_state_dict(fitted.state)
    assert fitted.best_epoch < 30
    assert_close(model.eval()(graph.x, graph).detach(), fitted.predict(), rtol=1e-3, atol=1e-3)
