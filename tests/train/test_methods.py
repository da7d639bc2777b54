import numpy as np
import pytest
import recording
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn import metrics as reference
from support import planned
from torch.testing import assert_close

from pairnorm_exp.app.api import compose_jobs
from pairnorm_exp.measures import scores as metrics
from pairnorm_exp.plan.config import Training
from pairnorm_exp.train.methods.classic import LabelPropagation
from pairnorm_exp.train.methods.deepwalk import random_walks
from pairnorm_exp.train.methods.dgi import DGI
from pairnorm_exp.train.methods.logistic import logistic_regression


def test_the_full_leaderboard_has_every_method_on_one_budget():
    jobs = compose_jobs(["experiment=leaderboard_full", "missing_rate=1"])
    assert sorted(job.names["method"] for job in jobs) == recording.METHODS
    assert all(len(job.config.depth) * len(job.config.scale) <= 4 and job.config.seed == (0, 1, 2) for job in jobs)


def test_label_propagation_equals_its_recurrence():
    graph = planned()[0].graph
    links = graph.links.multiply(torch.eye(250)) / (graph.degree[:, None] * graph.degree).sqrt()
    y = known = torch.zeros(250, 5).index_put((graph.train, graph.y[graph.train]), torch.tensor(1.0))
    for _ in range(8):
        y = 0.9 * links.nan_to_num() @ y + 0.1 * known
    fit = LabelPropagation(130, 5, 8, 0.9).fit(graph, None, "val_acc")
    assert_close(fit.logits.softmax(1), y / y.sum(1, keepdim=True), atol=1e-4, rtol=0)


def test_walks_follow_edges_in_proportion_to_their_weight():
    from dataclasses import replace

    edges = {"edge_index": torch.tensor([[0, 0, 1, 2], [1, 2, 0, 0]]), "edge_weight": torch.tensor([1.0, 3, 1, 3])}
    walks = random_walks(replace(planned()[0].graph, **edges), np.zeros(4000, int), 3, np.random.default_rng(0))
    assert (walks[:, 2] == 0).all() and set(walks[:, 1]) == {1, 2}
    assert (walks[:, 1] == 2).mean() == pytest.approx(0.75, abs=0.03)


def test_logistic_regression_equals_scikit_learns():
    graph = planned("dataset.feature_norm=none")[0].graph
    theirs = linear_model.LogisticRegression(tol=1e-8).fit(graph.x[graph.train], graph.y[graph.train])
    assert logistic_regression(graph.x, graph)(graph.x).softmax(1).numpy() == pytest.approx(
        theirs.predict_proba(graph.x), abs=5e-3
    )


@given(st.integers(2, 5), st.integers(0, 99))
def test_metrics_equal_scikit_learns_also_with_ties(classes, seed):
    torch.manual_seed(seed)
    logits, labels = torch.randn(6, classes).repeat(5, 1).double(), torch.randperm(30) % classes
    p = logits.softmax(1)
    assert metrics.accuracy(logits, labels) == pytest.approx(reference.accuracy_score(labels, p.argmax(1)))
    assert metrics.loss(logits, labels) == pytest.approx(reference.log_loss(labels, p))
    assert metrics.macro_f1(logits, labels) == pytest.approx(reference.f1_score(labels, p.argmax(1), average="macro"))
    assert metrics.roc_auc(logits, labels) == pytest.approx(reference.roc_auc_score(np.eye(classes)[labels], p))


def test_dgi_learns_to_tell_real_features_from_shuffled_ones():
    graph = planned("dataset.feature_norm=none")[0].graph
    model = DGI(130, 5, 1, hidden=64)
    model.fit(graph, Training(100, 0.01, 0, None), "val_acc")
    assert model.infomax.loss(*model.infomax(graph, None)) < 1  # guessing gives ln 4
