"""Checks the scores against scikit-learn's."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from pairnorm_exp.measures import scores


@given(st.integers(2, 5), st.integers(0, 99))
def test_metrics_equal_scikit_learns_also_with_ties(classes, seed):
    torch.manual_seed(seed)
    logits = torch.randn(6, classes).repeat(5, 1).double()
    labels = torch.randperm(30) % classes
    p = logits.softmax(1)
    assert scores.accuracy(logits, labels) == pytest.approx(reference.accuracy_score(labels, p.argmax(1)))
    assert scores.loss(logits, labels) == pytest.approx(reference.log_loss(labels, p))
    assert scores.macro_f1(logits, labels) == pytest.approx(reference.f1_score(labels, p.argmax(1), average="macro"))
    assert scores.roc_auc(logits, labels) == pytest.approx(reference.roc_auc_score(np.eye(classes)[labels], p))


@given(st.integers(2, 5), st.integers(0, 99))
def test_average_precision_is_scikit_learns_for_the_rarer_of_two_classes_or_over_more(classes, seed):
    torch.manual_seed(seed)
    logits = torch.randn(3, 8, classes).repeat(1, 5, 1).double()  # three models, whose scores have ties
    labels = torch.cat([torch.arange(classes), torch.randint(classes, (40 - classes,))])
    counted = [int(labels.sum() <= 20)] if classes == 2 else range(classes)
    expected = [
        np.mean([reference.average_precision_score(labels == label, p[:, label]) for label in counted])
        for p in logits.softmax(2)
    ]
    assert scores.average_precision(logits, labels).tolist() == pytest.approx(expected)


def test_the_sums_of_precisions_for_a_gpu_equal_those_for_a_cpu():
    ranked = torch.randn(2, 3, 10).repeat(1, 1, 4).double()
    in_class = torch.randint(3, (40,)) == torch.arange(3)[:, None]
    assert torch.allclose(scores._precision_sums(ranked, in_class), scores._precision_sums_on_cpu(ranked, in_class))
