"""Checks the forms in which a torch_geometric Data may come."""

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from support import small_data
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.data.geometric import from_geometric


def fingerprint(data):
    return from_geometric(data, "data").fingerprint


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_adj_t_gives_the_same_graph_as_edge_index(layout):
    data = small_data()
    assert fingerprint(ToSparseTensor(layout=layout)(data)) == fingerprint(data)
    data.edge_weight = 1.0 + data.edge_index.sum(0) % 3
    assert fingerprint(ToSparseTensor(layout=layout)(data)) == fingerprint(data)


def test_one_hot_labels_are_classes_and_a_row_of_zeros_has_none():
    data, one_hot = small_data(), small_data()
    one_hot.y = F.one_hot(data.y).float()
    data.y[3], one_hot.y[3] = -1, 0
    assert fingerprint(one_hot) == fingerprint(data)


def test_several_labels_for_a_node_are_refused_by_name(run):
    data = small_data()
    data.y = F.one_hot(data.y)
    data.y[:2] = 1
    with pytest.raises(PairNormError, match=r"2 nodes several labels, and multi-label .* data\.y\[:, k\]"):
        run(data=data)


def test_without_x_no_node_has_features_and_the_links_still_predict(run):
    data = small_data()
    del data.x
    trials = run("method=label_propagation,gcn", "depth=2", data=data, quiet=True)
    assert "100.0% without features" in trials.attrs["log"]
    assert set(trials.status) == {"ok"}
    assert trials.test_acc[0] > 0.4


def test_a_regression_learns_negative_numbers_too_and_scores_a_graph(run):
    data = small_data()
    data.y = 1000 * (data.y[:, None] - 2.5)
    data.y[0] = torch.nan
    with pytest.raises(PairNormError, match=r"add dataset\.task=regression"):
        run(data=data.clone().update({"y": data.y / 7}))
    sweep = ["dataset.task=regression", "depth=2", "train.epochs=100", "predict=true", "hydra.run.dir=run"]
    trials = run(*sweep, data=data, quiet=True)
    assert "99 train" in trials.attrs["log"]
    assert trials.test_r2[0] > 0.2
    written = pd.read_csv("run/predictions.csv").predicted[data.test_mask.numpy()]
    scored = load_run("run").predict(data=data).predicted[data.test_mask.numpy()]
    assert scored.tolist() == pytest.approx(written.tolist(), abs=0.1)


def test_a_loaders_data_may_be_a_regression(run):
    trials = run(f"dataset._target_={small_data.__module__}.small_data", "dataset.task=regression", "depth=1")
    assert trials.select_by.tolist() == ["val_r2"]


@pytest.mark.filterwarnings("ignore:Sparse", "ignore:Unable to accurately infer")
def test_what_does_not_fit_together_is_refused():
    data = ToSparseTensor()(small_data())
    data.edge_weight = torch.full((data.adj_t._nnz(),), 2.0)
    with pytest.raises(PairNormError, match="Set it before ToSparseTensor"):
        fingerprint(data)
    for y, stated in [(torch.arange(4), {"num_nodes": 6}), (torch.tensor(1), {}), (torch.tensor([1]), {})]:
        with pytest.raises(PairNormError, match="one whole number per node"):
            fingerprint(Data(edge_index=torch.tensor([[0, 1], [1, 2]]), y=y, **stated))
