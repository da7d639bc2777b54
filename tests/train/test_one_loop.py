"""Checks that the networks that read labels take the options of the training loop, and how often SGC propagates."""

import own_training
import pytest
import torch
from support import SMALL, fitted_on, planned
from torch.testing import assert_close

from pairnorm_exp import PairNormError
from pairnorm_exp.data import Graph
from pairnorm_exp.nn.sgc import SGC

BASE = ["depth=2", "dataset.num_features=20", "dataset.split=random", "dataset.fractions=[0.4,0.2]"]
LABEL_GNN = "model=label_gnn train.epochs=10"
RELATION_MLP = "model=relation_mlp model.hidden=16 train.epochs=2"
each_model = pytest.mark.parametrize("model", [LABEL_GNN, f"{LABEL_GNN} train.batch_nodes=130", RELATION_MLP])


def fitted(model, *overrides):
    problem, [trial] = planned(*BASE, *model.split(), *overrides)
    return fitted_on(None, problem.graph, [trial])[trial]


@each_model
def test_a_loss_of_ones_own_takes_the_place_of_the_cross_entropy(model):
    usual = fitted(model).predict()
    assert_close(fitted(model, "train.loss._target_=own_training.cross_entropy").predict(), usual)
    assert not torch.allclose(fitted(model, "train.loss._target_=torch.nn.MultiMarginLoss").predict(), usual)
    assert "check own_training.not_a_number" in str(fitted(model, "train.loss._target_=own_training.not_a_number"))


@pytest.mark.parametrize("model", [f"{LABEL_GNN} train.epochs=40", f"{RELATION_MLP} train.epochs=20 train.lr=0.01"])
def test_class_weights_raise_the_probability_of_a_rare_class(model):
    def mean_probability(*overrides):
        problem, [trial] = planned(*BASE, *model.split(), "select_by=val_loss", *overrides)
        graph = problem.graph
        graph.y[graph.train[graph.y[graph.train] == 0][3:]] = 1
        return fitted_on(None, graph, [trial])[trial].predict().softmax(1)[:, 0].mean()

    assert mean_probability("train.class_weight=balanced") > 1.2 * mean_probability()


@pytest.mark.parametrize("model", [LABEL_GNN, RELATION_MLP])
@pytest.mark.parametrize(
    "option",
    [
        "train.label_smoothing=0.2",
        "train.clip_norm=1e-7",
        "train.optimizer._target_=torch.optim.SGD",
        "train.schedule._target_=torch.optim.lr_scheduler.CosineAnnealingLR",
    ],
)
def test_each_further_option_of_the_loop_changes_what_is_learned(model, option):
    assert not torch.allclose(fitted(model, option).predict(), fitted(model).predict(), atol=1e-3)


def test_label_gnn_is_asked_only_for_the_hidden_share_of_the_labels():
    own_training.SEEN.clear()
    fitted(LABEL_GNN, "train.loss._target_=own_training.cross_entropy", "model.hide_labels=0.3")
    assert [shape for shape, _ in own_training.SEEN] == [(30, 5)] * 10


@pytest.mark.parametrize("model", [LABEL_GNN, RELATION_MLP])
def test_the_command_takes_class_weights_and_refuses_a_penalty(run, model):
    command = [*SMALL, *BASE, *model.split()]
    assert list(run(*command, "train.class_weight=balanced").status) == ["ok"]
    with pytest.raises(PairNormError, match=r"without train\.penalty"):
        run(*command, "train.penalty._target_=pairnorm_exp.train.penalties.dirichlet_energy")


@pytest.mark.parametrize(
    ("setting", "passes"),
    [("norm=pairnorm", 1), ("norm=pairnorm_si", 1), ("norm=batchnorm", 8), ("model.norm_on=logits", 8)],
)
def test_the_plain_sgc_propagates_once_if_nothing_before_its_head_is_trained(setting, passes, monkeypatch):
    steps = []
    propagate = Graph.propagate
    monkeypatch.setattr(Graph, "propagate", lambda graph, x: steps.append(x) or propagate(graph, x))
    logits = fitted("model=sgc depth=3 train.epochs=4", setting).predict()
    assert len(steps) == 3 * passes

    monkeypatch.setattr(SGC, "propagate_once", lambda *_: None)
    assert torch.equal(fitted("model=sgc depth=3 train.epochs=4", setting).predict(), logits)
