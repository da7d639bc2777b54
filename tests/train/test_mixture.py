"""A member that is no better than the base rates gets no weight in an ensemble."""

import pytest
import torch

from pairnorm_exp.train.mixture import combine

CRITERIA = ["val_acc", "val_loss", "val_macro_f1", "val_roc_auc"]


def weak_member(seed, nodes=1500):
    """Returns labels with a rare class, and logits that know a little about them."""
    torch.manual_seed(seed)
    labels = (torch.rand(nodes) < 0.2).long()
    return labels, torch.randn(nodes, 2) + 0.3 * torch.eye(2)[labels]


def constant(probabilities, nodes):
    return torch.tensor(probabilities).log().expand(nodes, -1)


@pytest.mark.parametrize("select_by", CRITERIA)
@pytest.mark.parametrize("seed", range(3))
def test_members_that_tell_no_nodes_apart_get_no_weight(select_by, seed):
    labels, weak = weak_member(seed)
    base_rates = constant([0.8, 0.2], len(labels))
    jittered = base_rates + 1e-4 * torch.randn(len(labels), 2)
    members = torch.stack([base_rates, constant([0.5, 0.5], len(labels)), jittered, -weak, weak])
    mixture, _ = combine(members, labels, select_by)
    assert mixture.weights.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("select_by", CRITERIA)
def test_a_useless_member_changes_nothing(select_by):
    labels, weak = weak_member(0)
    useful = torch.stack([weak, torch.randn(len(labels), 2) + 0.4 * torch.eye(2)[labels]])
    everyone = torch.cat([useful, constant([0.8, 0.2], len(labels))[None]])
    without, held_out_without = combine(useful, labels, select_by)
    mixture, held_out = combine(everyone, labels, select_by)
    assert torch.allclose(mixture.mix(everyone), without.mix(useful))
    assert torch.allclose(held_out, held_out_without)


def test_an_ensemble_of_useless_members_still_predicts():
    labels, _ = weak_member(0)
    members = torch.stack([constant([0.8, 0.2], len(labels)), constant([0.5, 0.5], len(labels))])
    mixture, held_out = combine(members, labels, "val_loss")
    assert sorted(mixture.weights.tolist()) == [0, 1]
    assert held_out.softmax(1)[:, 1].mean().item() == pytest.approx(labels.float().mean().item(), abs=0.01)
