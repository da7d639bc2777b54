"""Checks the parts of the relation methods against plain references, and that no row gets its own label back."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from payments import FILES, KEYS, REGRESSION, TEXT, TIME, payments, planned, save, transfers

from pairnorm_exp.data.context import Relation
from pairnorm_exp.kernels.randomness import seeded
from pairnorm_exp.tabular.methods.gathering import Blend, EarlierMembers, Groups, Timeline, gatherers_of
from pairnorm_exp.tabular.methods.relation_table import RelationTable
from pairnorm_exp.tabular.methods.ridge import Design, fit_ridge

NODES = 9
MEMBERSHIPS = st.sets(st.tuples(st.integers(0, NODES - 1), st.integers(0, 3)), min_size=1)


def groups_of(memberships):
    nodes, groups = np.array(sorted(memberships)).T
    weights = np.random.default_rng(0).uniform(0.5, 2, len(nodes)).astype(np.float32)
    return Relation("key", nodes, groups, weights, through_groups=True)


def plain_total(relation, x, fading):
    """Sums over every pair of members. `fading(node, other, members)` is the further factor of a pair."""
    total = np.zeros_like(x)
    entries = list(zip(relation.nodes, relation.others, relation.weights.astype(float), strict=True))
    for node, group, weight in entries:
        members = {other: its_weight for other, its_group, its_weight in entries if its_group == group}
        heard = {other: members[other] * fading(node, other, members) for other in members}
        if sum(heard.values()):
            total[node] += weight * sum(w * x[other] for other, w in heard.items()) / np.sqrt(sum(heard.values()))
    return total


@given(MEMBERSHIPS)
def test_a_groups_sum_is_that_over_all_its_pairs(memberships):
    relation = groups_of(memberships)
    x = np.random.default_rng(1).normal(size=(NODES, 2))
    expected = plain_total(relation, x, lambda node, other, _: node != other)
    assert np.allclose(Groups(relation, NODES).total(x), expected)


@given(MEMBERSHIPS, st.lists(st.integers(0, 4), min_size=NODES, max_size=NODES), st.sampled_from([1.0, 0.5]))
def test_the_sum_over_earlier_members_is_that_over_all_such_pairs(memberships, days, decay):
    def fading(node, other, members):
        days_between = {days[member] for member in members if days[other] < days[member] < days[node]}
        return (days[other] < days[node]) * decay ** len(days_between)

    relation = groups_of(memberships)
    x = np.random.default_rng(1).normal(size=(NODES, 2))
    timeline = Timeline(relation, np.array(days, float))
    assert np.allclose(
        EarlierMembers.fading(timeline, decay).total(x),
        plain_total(relation, x, fading),
    )


@pytest.mark.parametrize("times", [[], [TIME]])
@pytest.mark.parametrize("task", [[], [REGRESSION]])
def test_a_few_rows_get_the_columns_that_they_have_among_all(times, task):
    table = save(payments(600, classes=not task))
    transfers(table).to_csv("edges.csv", index=False)
    keys = ["dataset.link_by=[card]", TEXT, "dataset.edges=edges.csv", "dataset.fractions=[0.9,0.05]"]
    graph = planned(*keys, *times, *task, "method=relation_trees")[0].graph
    whole = RelationTable.fit(graph, depth=4, label_columns=400)
    nodes = graph.val[:3]
    asking = replace(graph, asked=torch.zeros(600, dtype=torch.bool).index_fill(0, nodes, True))
    few = RelationTable(asking, whole.state, depth=4, label_columns=400)
    assert len(few.label_free) < 200
    assert np.allclose(few.for_prediction(nodes.numpy()), whole.for_prediction()[nodes], atol=1e-5, equal_nan=True)


def test_a_blend_of_decays_is_the_sum_of_its_parts():
    save(payments(classes=True))
    gatherers = gatherers_of(planned(KEYS, TEXT, TIME, "method=relation_trees")[0].graph)
    shares = np.random.default_rng(0).random(len(gatherers)).tolist()
    x = np.random.default_rng(1).normal(size=(300, 2))
    expected = sum(share * gatherer.total(x) for share, gatherer in zip(shares, gatherers, strict=True))
    assert np.allclose(Blend(gatherers, shares).total(x), expected)


def test_the_ridge_is_scikit_learns():
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    dense, targets = rng.normal(size=(50, 3)), rng.normal(size=(50, 2))
    sparse = scipy.sparse.csr_array(rng.random((50, 6)) * (rng.random((50, 6)) < 0.3))
    expected = Ridge(fit_intercept=False).fit(np.hstack([dense, sparse.toarray()]), targets).coef_.T
    assert np.allclose(fit_ridge(Design(dense, sparse), targets), expected, atol=1e-4)


EDGES = "dataset.edges=edges.csv"
LINKS = [
    [KEYS, TEXT],
    [KEYS, TIME],
    [EDGES],
    [EDGES, "dataset.directed=true", "dataset.type_column=type"],
    [EDGES, "dataset.bipartite=true"],
    [EDGES, KEYS, TIME],
]


@pytest.mark.slow
@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize("links", LINKS, ids=" ".join)
def test_a_train_rows_label_changes_none_of_its_own_inputs(links, classes):
    transfers(save(payments(classes=classes))).to_csv("edges.csv", index=False)
    graph = planned(*links, *([] if classes else [REGRESSION]), "dataset.split=random")[0].graph
    state = RelationTable.fit(graph, depth=4, label_columns=400).state  # the columns' order, and their scales

    def inputs():
        with seeded(0):
            rows, nodes, _ = RelationTable(graph, state, depth=4, label_columns=400).for_training()
        return rows, nodes.numpy()

    before, nodes = inputs()
    changed = int(graph.train[len(graph.train) // 2])
    graph.y[changed] = 1 - graph.y[changed]
    after, _ = inputs()
    assert np.array_equal(before[nodes == changed], after[nodes == changed], equal_nan=True)
    assert not np.array_equal(before, after, equal_nan=True)


def test_with_times_a_train_row_is_not_shown_the_labels_just_before_it():
    """The label drifts, so the last few labels tell it well. Test rows lack those, and must not suffer for it."""
    rng = np.random.default_rng(0)
    table = payments(rows=3000).assign(day=np.arange(3000), size=rng.normal(size=3000))
    drift = np.convolve(rng.normal(size=3019), np.ones(20) / np.sqrt(20), "valid")
    save(table.assign(label=table["size"] + drift))
    graph = planned(KEYS, TIME, REGRESSION)[0].graph
    with seeded(0):
        rows, nodes, _ = RelationTable.fit(graph, depth=2, label_columns=400).for_training()
    correlations = np.corrcoef(np.nan_to_num(rows).T + 1e-9 * rng.random(rows.T.shape), drift[nodes])[-1, :-1]
    assert np.corrcoef(drift[1:], drift[:-1])[0, 1] > 0.9
    assert np.abs(correlations).max() < 0.4


@pytest.mark.slow
@pytest.mark.parametrize("method", ["relation_trees", "relation_mlp"])
def test_the_methods_learn_from_keys_and_text(run, method):
    save(payments(rows=600))
    without_links = [*FILES, "dataset.link_by=[shop]", "dataset.ignore=[card,note]", REGRESSION, f"method={method}"]
    epochs = "train.epochs=200" if method == "relation_trees" else "train.epochs=5"
    assert run(*without_links, epochs).test_r2[0] < 0.6
    assert run(*FILES, KEYS, TEXT, REGRESSION, f"method={method}", epochs).test_r2[0] > 0.7


def test_with_times_a_propagation_and_its_gradient_are_those_of_the_dense_matrix():
    save(payments(classes=True))
    graph = planned(KEYS, TIME)[0].graph
    heard, hearing = graph.edge_index
    matrix = torch.eye(graph.num_nodes).index_put((hearing, heard), graph.edge_weight)
    x = torch.randn(graph.num_nodes, 8, requires_grad=True)
    ours, expected = graph.propagate(x), matrix / matrix.sum(1, keepdim=True) @ x
    assert torch.allclose(ours, expected, atol=1e-5)
    gradients = [torch.autograd.grad(h.square().sum(), x)[0] for h in (ours, expected)]
    assert torch.allclose(*gradients, atol=1e-4)
