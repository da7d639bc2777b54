"""Checks the fast path of GCN and GAT, which does without autograd, against their modules."""

import copy

import pytest
import torch
import torch.nn.functional as F
from support import fast_path, fitted_on, planned
from torch.testing import assert_close

from pairnorm_exp.kernels import cores, layer
from pairnorm_exp.train.build import build_model
from pairnorm_exp.train.fast.passes import Passes
from pairnorm_exp.train.fast.stack import StackPath

CASES = [
    "model=gcn depth=1",
    "model=gcn depth=2 norm=none missing_rate=1 dataset.num_nodes=900",
    "model=gcn depth=4 norm=pairnorm adjacency=sym missing_rate=0.5 impute=mean",
    "model=gcn depth=6 norm=pairnorm_si model.residual=2",
    "model=gcn depth=3 norm=none model.dropout=0 model.residual=1 dataset.num_nodes=900",
    "model=gcn depth=3 norm=none model.input_dropout=0 missing_rate=0.5 impute=mean",
    "model=gcn depth=4 norm=pairnorm model.hidden=16",
    "model=gat depth=3 model.dropout=0 model.input_dropout=0.3",
    "model=gat depth=2 norm=none dataset.num_nodes=900",
    "model=gat depth=4 norm=pairnorm_si missing_rate=1 model.residual=1",
    "model=gat depth=3 norm=pairnorm model.attention_dropout=0 missing_rate=0.5 impute=mean",
]


def graph_model_and_trial(overrides):
    problem, [trial] = planned(*overrides.split())
    return problem.graph, build_model(trial, 130, 5), trial


@pytest.mark.parametrize("overrides", CASES)
def test_the_passes_give_the_logits_and_gradients_of_the_module_in_float64(overrides):
    graph, model, trial = graph_model_and_trial(overrides)
    assert isinstance(fast_path(graph, [trial]), StackPath)
    passes = Passes(model, graph)
    plain = copy.deepcopy(model).double()
    train = graph.train
    reach = passes.reach(train)
    torch.manual_seed(1)
    logits = torch.from_numpy(passes.forward(reach, True))[train, :5]
    loss = passes.backward(reach, train.numpy(), graph.y[train].numpy())
    torch.manual_seed(1)
    expected = plain(graph.x.double(), graph)[train]
    expected_loss = F.cross_entropy(expected, graph.y[train])
    expected_loss.backward()
    assert_close(logits.double(), expected, rtol=1e-4, atol=1e-4)
    assert loss == pytest.approx(expected_loss.item(), rel=1e-4)

    evaluated = torch.from_numpy(passes.forward(passes.reach(graph.val), False))[graph.val, :5]
    assert_close(evaluated.double(), plain.eval()(graph.x.double(), graph)[graph.val], rtol=1e-4, atol=1e-4)

    passes.flat[:] = passes.grad
    passes.update_model()
    size = max(float(parameter.grad.abs().max()) for parameter in plain.parameters())
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        assert_close(ours.double(), theirs.grad, rtol=0, atol=1e-4 * size)


def test_without_input_dropout_the_first_product_follows_the_weights():
    graph, _, trial = graph_model_and_trial("model=gcn depth=3 model.input_dropout=0 train.epochs=8 select_by=val_loss")
    fast = fitted_on(StackPath(), graph, [trial])[trial]
    plain = fitted_on(None, graph, [trial])[trial]
    assert fast.best_epoch == plain.best_epoch > 2
    assert_close(fast.predict(), plain.predict(), rtol=1e-2, atol=1e-2)


def test_a_shallow_model_skips_most_rows():
    graph, model, _ = graph_model_and_trial("model=gcn depth=2 norm=none dataset.num_nodes=3000")
    first, last = (len(reach.edges.rows) for reach in Passes(model, graph).reach(graph.train))
    assert last < first < len(graph.adjacency.rows) / 2


@pytest.mark.parametrize("overrides", ["model=gcn", "model=gat"])
def test_any_number_of_cores_gives_the_very_same_numbers(overrides, monkeypatch):
    monkeypatch.setattr(cores, "_WORTH_A_CORE", cores.BLOCK)
    graph, _, trial = graph_model_and_trial(
        f"{overrides} depth=4 model.residual=1 norm=pairnorm train.epochs=3 dataset.num_nodes=1700"
    )
    found = []
    for count, fused_bytes in ((1, 0), (3, 0), (1, 2**21)):
        monkeypatch.setattr(layer, "SMALL_LAYER_BYTES", fused_bytes)
        with cores.using(count):
            fitted = fitted_on(StackPath(), graph, [trial])[trial]
        found.append(fitted.predict())
    one_core, three_cores, fused = found
    assert torch.equal(one_core, three_cores)
    assert_close(fused, one_core)


@pytest.mark.parametrize("option", ["model.heads=2", "model.drop_edge=0.1", "model.hidden=20", "norm=batchnorm"])
def test_other_stacks_are_left_to_autograd(option):
    graph, _, trial = graph_model_and_trial(f"model=gat depth=3 {option}")
    assert fast_path(graph, [trial]) is None
