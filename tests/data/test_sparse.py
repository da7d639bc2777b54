"""Tests that sparse features give the numbers of dense ones, and stay sparse where they can."""

from dataclasses import replace

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, planned, small_data
from torch_geometric.data import Data

from pairnorm_exp import PairNormError
from pairnorm_exp.data.matrix import compact, dense, rows_of
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.data.synthetic import citation_graph
from pairnorm_exp.kernels.sparse import Sparse

SEEN_LAYOUTS = []


class LayoutRecorder(torch.nn.Linear):
    """Records whether the features that a plug-in model gets are dense or sparse."""

    def __init__(self, features, classes, depth):
        super().__init__(features, classes)

    def forward(self, x, graph):
        SEEN_LAYOUTS.extend([x.layout, graph.x.layout])
        return super().forward(x)


MOSTLY_ZEROS = st.sampled_from([0.0] * 20 + [-0.0, 1.5, -2.0, float("nan")])


@given(st.lists(MOSTLY_ZEROS, min_size=40, max_size=40))
def test_the_compact_form_has_the_same_bits(values):
    x = torch.tensor(values).view(8, 5)
    assert torch.equal(dense(compact(x)).view(torch.int32), x.view(torch.int32))
    order = torch.randperm(8)
    torch.testing.assert_close(dense(rows_of(compact(x), order)), x[order], equal_nan=True)


@pytest.mark.parametrize("norm", ["row_sum", "standardize", "none"])
@pytest.mark.parametrize("other", ["missing_pattern=entries", "impute=mean", "missing_pattern=anywhere"])
def test_either_form_gives_the_same_graph_and_fingerprint(norm, other):
    sparse = citation_graph(250, 130)
    sparse.features.values[::50] = 3
    full = replace(sparse, features=sparse.x)
    inputs = planned(f"dataset.feature_norm={norm}", other)[1][0].inputs
    from_sparse = prepare(sparse, replace(inputs, missing_rate=0.4))
    from_full = prepare(full, replace(inputs, missing_rate=0.4))
    assert sparse.fingerprint == full.fingerprint
    assert torch.equal(from_sparse.hops, from_full.hops)
    torch.testing.assert_close(
        from_sparse.graph.with_gaps(), from_full.graph.with_gaps(), equal_nan=True, rtol=0, atol=0
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gcn", "gat", "mlp", "appnp", "gcnii", "dgi", "gmnn", "label_propagation"])
def test_no_dense_matrix_is_made(run, monkeypatch, model):
    to_dense = Sparse.to_dense

    def in_blocks_only(self, *rows):
        assert rows
        return to_dense(self, *rows)

    monkeypatch.setattr(Sparse, "to_dense", in_blocks_only)
    assert run(*SMALL, f"model={model}", "depth=2", "missing_rate=0.5", "train.epochs=2").status.tolist() == ["ok"]


@pytest.mark.slow
def test_a_sparse_tensor_gives_the_dense_one_s_numbers_and_a_plug_in_a_dense_x(run):
    data = small_data()
    full = run("model=gcn", "depth=2", "store=null", data=data)
    data.x = data.x.to_sparse()
    sparse = run("model=gcn", "depth=2", data=data)
    pd.testing.assert_frame_equal(full.filter(regex="key|test_"), sparse.filter(regex="key|test_"))

    run("model=custom", f"model._target_={__name__}.LayoutRecorder", "depth=1", data=data)
    assert set(SEEN_LAYOUTS) == {torch.strided}


@pytest.mark.slow
def test_a_vast_sparse_graph_runs_where_it_stays_sparse_and_is_refused_elsewhere(run):
    vast = ["dataset.num_nodes=20000", "dataset.num_features=100000", "depth=2", "memory_gb=2", "train.epochs=1"]
    assert run(*vast, "model=gcn").status.tolist() == ["ok"]  # dense, it has 7.5 GiB
    for dense_anyway in ("model=sgc", "model=sage", "model=gcn impute=mean missing_rate=0.5"):
        with pytest.raises(PairNormError, match="memory_gb=2"):
            run(*vast, *dense_anyway.split())


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("model=gcn impute=mean missing_rate=0.5", "impute=mean makes the sparse features dense, at 0.4 GiB"),
        ("model=gcn dataset.feature_norm=standardize", "standardize makes the sparse"),
        ("model=sgc", "model=sgc makes the sparse"),
        ("model=gcn memory_gb=0.1", "The libraries and the data alone take 0.8 GiB"),
    ],
)
def test_a_refusal_names_what_takes_the_memory_and_does_not_wait_for_the_hash(run, monkeypatch, overrides, cause):
    nodes = torch.arange(20_000)
    x = torch.sparse_coo_tensor(torch.stack([nodes, nodes % 5000]), nodes + 2.0, check_invariants=True)
    data = Data(x, torch.stack([nodes, nodes.roll(1)]), y=nodes % 3)
    monkeypatch.setattr("pairnorm_exp.data.dataset.hashlib", None)  # any hashing now fails
    with pytest.raises(PairNormError, match=cause):
        run("depth=2", "memory_gb=1", *overrides.split(), data=data)
