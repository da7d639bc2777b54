"""Every kind of method is fitted through one interface, and its fitted model predicts on any graph."""

import pytest
import torch
from support import SMALL, fitted_on
from torch.testing import assert_close

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.prepare import hide, prepare
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.train.ensemble import fit_ensemble


@pytest.mark.slow
def test_networks_trees_label_propagation_and_their_ensemble_predict_a_raw_graph_as_they_were_scored():
    sweep = ["method=gcn_pairnorm,sgc_pairnorm_pcfi,trees,label_propagation", "depth=2", "norm.scale=1"]
    jobs = compose_jobs([*SMALL, *sweep, "train.epochs=20", "missing_rate=0.5"])
    dataset = Datasets().get(jobs[0].config)
    trials = [job.parts()[0].trials(dataset.fingerprint, folds=1)[0] for job in jobs]
    graphs = [prepare(dataset, trial.inputs).graph for trial in trials]
    members = [fitted_on(None, graph, [trial], state=True)[trial] for trial, graph in zip(trials, graphs, strict=True)]
    ensemble = fit_ensemble(graphs[0], members, "val_acc")

    raw = hide(dataset, trials[0].inputs)
    for fitted in (*members, ensemble):
        assert_close(fitted.predict(raw), fitted.predict(), rtol=1e-4, atol=1e-4)
        assert sum(weight for _, weight in fitted.weighted_members()) == pytest.approx(1)

    is_cross_fitted = (ensemble.logits_to_score() != ensemble.predict()).any(1)
    assert torch.equal(is_cross_fitted.nonzero().flatten(), graphs[0].val)
