"""Checks the methods that are no network against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
import recording
import torch
from sklearn import linear_model
from support import planned, small_data
from torch.testing import assert_close

from pairnorm_exp import load_run
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.plan.config import Training
from pairnorm_exp.train.methods.classic import LabelPropagation
from pairnorm_exp.train.methods.deepwalk import random_walks
from pairnorm_exp.train.methods.dgi import DGI
from pairnorm_exp.train.methods.logistic import logistic_regression


@pytest.mark.slow
def test_the_full_leaderboard_has_every_method_on_one_budget():
    jobs = compose_jobs(["experiment=leaderboard_full", "missing_rate=1"])
    untuned = [method for method in recording.METHODS if not method.startswith("tuned")]
    assert sorted(job.names["method"] for job in jobs) == untuned
    for job in jobs:
        assert len(job.config.depth) * len(job.config.scale) <= 4
        assert job.config.seed == (0, 1, 2)


def test_label_propagation_equals_its_recurrence():
    graph = planned()[0].graph
    links = graph.links.multiply(torch.eye(250)) / (graph.degree[:, None] * graph.degree).sqrt()
    known = torch.zeros(250, 5).index_put((graph.train, graph.y[graph.train]), torch.tensor(1.0))
    y = known
    for _ in range(8):
        y = 0.9 * links.nan_to_num() @ y + 0.1 * known
    fit = LabelPropagation(130, 5, 8, 0.9).fit(graph, None, "val_acc")
    assert_close(fit.logits.softmax(1), y / y.sum(1, keepdim=True), atol=1e-4, rtol=0)


def test_walks_follow_edges_in_proportion_to_their_weight():
    edges = {"edge_index": torch.tensor([[0, 0, 1, 2], [1, 2, 0, 0]]), "edge_weight": torch.tensor([1.0, 3, 1, 3])}
    graph = replace(planned()[0].graph, **edges)
    starts = np.zeros(4000, int)
    walks = random_walks(graph, starts, 3, np.random.default_rng(0))
    assert (walks[:, 2] == 0).all()
    assert set(walks[:, 1]) == {1, 2}
    assert (walks[:, 1] == 2).mean() == pytest.approx(0.75, abs=0.03)


def test_logistic_regression_equals_scikit_learns():
    graph = planned("dataset.feature_norm=none")[0].graph
    theirs = linear_model.LogisticRegression(tol=1e-8).fit(graph.x[graph.train], graph.y[graph.train])
    ours = logistic_regression(graph.x, graph)
    assert ours(graph.x).softmax(1).numpy() == pytest.approx(theirs.predict_proba(graph.x), abs=5e-3)


def test_dgi_learns_to_tell_real_features_from_shuffled_ones():
    graph = planned("dataset.feature_norm=none")[0].graph
    model = DGI(130, 5, 1, hidden=64)
    model.fit(graph, Training(100, 0.01, 0, None), "val_acc")
    assert model.infomax.loss(*model.infomax(graph, None)) < 1  # guessing gives ln 4


@pytest.mark.slow
def test_a_saved_dgi_with_running_statistics_predicts_the_same_as_a_torch_module(run):
    data = small_data()
    trials = run("model=dgi", "model.hidden=16", "norm=batchnorm", "depth=1", "save=true", data=data)
    saved = load_run(trials.attrs["folder"])
    as_module = saved.model(data.x, data.edge_index).argmax(1)
    assert as_module.tolist() == saved.predict(data=data).predicted.astype(int).tolist()
