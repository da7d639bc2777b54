"""Every method and option gives its recorded numbers, on each path. After an edit, see docs/contributing.md."""

import json
import re
from dataclasses import dataclass, fields

import pytest
import recording
import torch
from support import fast_path, planned

from pairnorm_exp.nn import PairNorm
from pairnorm_exp.plan.config import Training
from pairnorm_exp.train import fast

RECORDED = json.loads(recording.NUMBERS.read_text())


@pytest.mark.parametrize("method", recording.METHODS)
def test_every_method_learns_and_gives_its_recorded_numbers_with_and_without_a_fast_path(method, monkeypatch):
    case = recording.Case(method)
    scores, versions = case.retrain()
    assert scores["test_acc"] > 0.35  # chance is 0.2
    assert versions == RECORDED[method]["version"]
    assert recording.agree(scores, RECORDED[method]["numbers"], recording.BETWEEN_MACHINES)

    offers = []
    monkeypatch.setattr(fast, "take", lambda *offer: offers.append(offer))  # it returns None, which declines
    plain_scores, _ = case.retrain()
    assert offers and recording.agree(plain_scores, scores, recording.BETWEEN_PATHS)


@pytest.mark.slow
@pytest.mark.parametrize("case", recording.OPTION_CASES)
def test_every_option_gives_its_recorded_numbers_on_both_paths(case):
    assert recording.check(case, RECORDED[case]) == RECORDED[case]


def test_the_record_has_every_case_and_each_training_setting_has_a_case():
    assert list(RECORDED) == [*recording.METHODS, *recording.OPTION_CASES]
    for setting in fields(Training):
        assert any(re.search(rf"train\.{setting.name}[=.]", case) for case in recording.OPTION_CASES)


def test_each_option_that_is_away_from_its_default_changes_the_numbers():
    """Otherwise its case could not notice an edit to that option."""
    cases = set(recording.OPTION_CASES) - {"model=gat adjacency=sym"}  # attention has weights of its own
    # The tuned models differ only in their convolution, so with the same one they are the same model.
    cases = {case for case in cases if not re.match(r"model=tuned_(sage|gat) model.conv._target_", case)}
    numbers = [json.dumps(RECORDED[case]["numbers"]) for case in cases]
    assert len(set(numbers)) == len(numbers)


@pytest.mark.parametrize("case", ["model=sgc", "model=gcn", "model=gcnii model.alpha=0.5"])
def test_an_edit_to_pairnorm_that_the_kernels_lack_cannot_be_recorded(case, monkeypatch):
    forward = PairNorm.forward
    monkeypatch.setattr(PairNorm, "forward", lambda norm, x: 1.005 * forward(norm, x))
    with pytest.raises(AssertionError, match="the fast path gives other numbers"):
        recording.check(case, recorded=None)


@pytest.mark.slow
def test_an_edit_to_both_paths_is_recorded_only_with_a_raised_version(monkeypatch):
    case = "model=mlp model.hidden=24"
    monkeypatch.setattr(
        torch.nn.Linear, "reset_parameters", lambda layer: [p.data.fill_(0.1) for p in layer.parameters()]
    )
    with pytest.raises(AssertionError, match="the numbers have changed"):
        recording.check(case, RECORDED[case])
    monkeypatch.setitem(recording.numerics.VERSIONS, "pairnorm_exp.nn.MLP", 2)
    assert recording.check(case, RECORDED[case])["version"] == ["pairnorm_exp.nn.MLP@2"]


@pytest.mark.parametrize("model", ["sgc", "gcn"])
def test_a_fast_path_declines_a_training_option_that_it_was_not_taught(model):
    @dataclass(frozen=True)
    class LaterTraining(Training):
        clip: float | None = None

    problem, [trial] = planned(f"model={model}", "depth=2")
    path = fast_path(problem.graph, [trial])
    settings = vars(trial.method.train)
    assert path.knows(LaterTraining(**settings)) and not path.knows(LaterTraining(**settings, clip=1.0))
