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
