"""Checks the loss, the penalty, the optimizer, its schedule, clipping and class weights against plain references."""

import math

import own_training
import pytest
import torch
import torch.nn.functional as F
from sklearn.utils.class_weight import compute_class_weight
from support import SMALL, fast_path, fitted_on, planned
from torch.testing import assert_close

from pairnorm_exp import PairNormError, dirichlet_energy, load_run
from pairnorm_exp.kernels.randomness import seeded
from pairnorm_exp.train import penalties
from pairnorm_exp.train.build import build_model, check_arguments
from pairnorm_exp.train.objective import Loss

BASE = ["model=gcn", "depth=3", "train.epochs=6", "select_by=val_loss"]
ENERGY = "train.penalty._target_=pairnorm_exp.train.penalties.dirichlet_energy"
COSINE = "train.schedule._target_=torch.optim.lr_scheduler.CosineAnnealingLR"
OPTIONS = [
    "train.loss._target_=own_training.cross_entropy",
    ENERGY,
    "train.optimizer._target_=torch.optim.AdamW",
    COSINE,
    "train.clip_norm=1",
    "train.batch_nodes=100",
    "train.class_weight=balanced",
]


@pytest.fixture(autouse=True)
def _nothing_seen():
    own_training.SEEN.clear()


def fitted(*overrides):
    """Returns the fitted model, or the exception, of one trial on the plain path."""
    problem, [trial] = planned(*BASE, *overrides)
    return fitted_on(None, problem.graph, [trial])[trial]


@pytest.mark.slow
def test_each_option_has_its_own_key_and_no_fast_path():
    _, [default] = planned(*BASE)
    keys = {default.key}
    for option in OPTIONS:
        for model in ("gcn", "sgc"):
            problem, [trial] = planned(*BASE, option, f"model={model}")
            assert fast_path(problem.graph, [trial]) is None
            keys.add(trial.key)
    assert len(keys) == 1 + 2 * len(OPTIONS)
    assert set(default.stored_form.describe()["train"]) == {"epochs", "lr", "weight_decay", "patience"}


@pytest.mark.parametrize("loss", ["own_training.cross_entropy", "torch.nn.CrossEntropyLoss"])
def test_a_loss_that_is_the_cross_entropy_gives_the_built_in_numbers(loss):
    assert_close(fitted(f"train.loss._target_={loss}").predict(), fitted().predict())


def test_a_loss_gets_the_train_nodes_and_its_arguments():
    stopped = fitted("train.loss._target_=own_training.cross_entropy", "+train.loss.factor=0", "train.weight_decay=0")
    graph = planned(*BASE)[0].graph
    assert [shape for shape, _ in own_training.SEEN] == [(100, 5)] * 6
    assert torch.equal(own_training.SEEN[0][1], graph.y[graph.train])
    assert stopped.best_epoch == 1


def test_balanced_weights_are_scikit_learns():
    problem, [trial] = planned(
        *BASE, "train.class_weight=balanced", "dataset.split=random", "dataset.fractions=[0.3,0.2]"
    )
    graph = problem.graph
    labels = graph.y[graph.train]
    weights = compute_class_weight("balanced", classes=labels.unique().numpy(), y=labels.numpy())
    assert weights.max() > 1.1 * weights.min()
    logits = torch.randn(250, 5)
    expected = F.cross_entropy(logits[graph.train], labels, weight=torch.tensor(weights).float())
    assert_close(Loss(graph, trial.method.train)(logits[graph.train], labels), expected)


def test_a_penalty_on_the_weights_is_weight_decay():
    penalty = ["train.penalty._target_=own_training.squared_weights", "+train.penalty.weight=0.1"]
    penalized = fitted(*penalty, "train.weight_decay=0").predict()
    assert_close(penalized, fitted("train.weight_decay=0.1").predict(), atol=1e-4, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "widths"),
    [("gcn", [64, 64, 5]), ("gat", [64, 64, 5]), ("tuned_sage", [256] * 3), ("gcnii", [64] * 3), ("sgc", [130] * 3)],
)
def test_a_penalty_gets_each_layers_output_and_watching_changes_no_number(model, widths):
    watched = fitted(f"model={model}", "train.penalty._target_=own_training.watching")
    given = own_training.SEEN[0]
    assert [h.shape for h in given["layers"]] == [(250, width) for width in widths]
    assert all(h.requires_grad for h in given["layers"]) == (model != "sgc")
    assert given["logits"].shape == (250, 5) and given["model"].training is False
    assert (given["graph"].y >= 0).sum() == 162  # no test label
    assert_close(watched.predict(), fitted(f"model={model}").predict(), atol=1e-4, rtol=1e-3)


def test_the_stacks_layers_are_taken_before_dropout():
    fitted("norm=none", "model.input_dropout=0", "train.epochs=1", "train.penalty._target_=own_training.watching")
    problem, [trial] = planned(*BASE, "norm=none")
    with seeded(0):
        first_layer = build_model(trial, 130, 5).layers[0]
    assert_close(own_training.SEEN[0]["layers"][0], first_layer(problem.graph.x, problem.graph).relu())


@pytest.mark.parametrize("adjacency", ["row", "sym"])
def test_the_built_in_penalty_is_the_measured_energy(adjacency):
    graph = planned(f"adjacency={adjacency}")[0].graph
    h = torch.randn(250, 7) + graph.degree[:, None]
    expected = dirichlet_energy(h, graph.edge_index, adjacency)
    assert float(penalties.dirichlet_energy(graph, [h], weight=2)) == pytest.approx(2 * expected, rel=1e-4)


def test_the_sign_of_its_weight_lowers_or_raises_the_energy():
    graph = planned()[0].graph
    smooth, rough = [
        fitted(ENERGY, f"+train.penalty.weight={weight}", "depth=1", "train.lr=0.05").predict() for weight in (20, -20)
    ]
    assert dirichlet_energy(smooth, graph.edge_index) < dirichlet_energy(rough, graph.edge_index)


def test_a_penalty_on_layers_without_weights_is_refused():
    assert "This model's layers have no weights" in str(fitted("model=sgc", ENERGY))


def test_a_penaltys_own_weights_are_trained():
    fitted("train.penalty._target_=own_training.LearnedPenalty")
    assert sorted(set(own_training.SEEN), reverse=True) == own_training.SEEN


def test_adamw_with_a_schedule_and_clipping_is_the_textbook_loop():
    options = ["train.optimizer._target_=torch.optim.AdamW", "+train.optimizer.betas=[0.8,0.9]", COSINE]
    options += ["train.clip_norm=0.01", "train.weight_decay=0.5", "train.lr=0.02"]
    problem, [trial] = planned(*BASE, *options)
    graph = problem.graph
    found = fitted(*options)
    with seeded(0):
        model = build_model(trial, 130, 5)
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.02, betas=(0.8, 0.9), weight_decay=0.5)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=6)
        for _ in range(found.best_epoch):
            optimizer.zero_grad()
            F.cross_entropy(model(graph.features, graph)[graph.train], graph.y[graph.train]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.01)
            optimizer.step()
            schedule.step()
    assert found.best_epoch > 2
    assert_close(found.predict(), model.eval()(graph.features, graph).detach())


def test_the_optimizer_sees_the_scheduled_rate_and_the_clipped_gradient():
    fitted("train.optimizer._target_=own_training.WatchedSGD", COSINE, "train.lr=1", "train.clip_norm=0.001")
    rates, lengths = zip(*own_training.SEEN, strict=True)
    assert rates == pytest.approx([(1 + math.cos(math.pi * epoch / 6)) / 2 for epoch in range(6)])
    assert lengths == pytest.approx([0.001] * 6, rel=1e-3)


def test_a_plateau_lowers_the_rate():
    plateau = ["train.schedule._target_=torch.optim.lr_scheduler.ReduceLROnPlateau", "+train.schedule.patience=0"]
    fitted(
        "train.optimizer._target_=own_training.WatchedSGD", *plateau, "train.lr=1e-4", "+train.schedule.threshold=0.5"
    )
    assert [rate for rate, _ in own_training.SEEN[:4]] == pytest.approx([1e-4, 1e-4, 1e-5, 1e-6])


def test_lbfgs_is_given_a_closure():
    options = ["train.optimizer._target_=torch.optim.LBFGS", "train.weight_decay=0", "train.lr=1", "train.epochs=1"]
    logits = fitted(*options, "depth=1", "model.dropout=0").predict()
    graph = planned()[0].graph
    assert F.cross_entropy(logits[graph.train], graph.y[graph.train]) < 0.3  # it starts at 1.6


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("train.loss._target_=own_training.absent", "own_training.absent cannot be imported"),
        ("train.loss._target_=own_training.of_logits_alone", "of_logits_alone cannot be called.*logits, labels"),
        ("train.loss._target_=own_training.cross_entropy +train.loss.gama=1", "cross_entropy cannot be called.*gama"),
        ("train.loss._target_=own_training.cross_entropy train.class_weight=balanced", "changes the built-in loss"),
        ("train.penalty._target_=own_training.of_hidden", "of_hidden cannot be called.*model, graph, logits, layers"),
        ("train.penalty._target_=own_training.squared_weights", r"Add \+train.penalty.weight=VALUE"),
        (f"{ENERGY} +train.penalty.weight=much", "train.penalty.weight=much is not a number"),
        ("train.optimizer._target_=torch.optim.SGD +train.optimizer.lr=1", "Write train.lr=VALUE"),
        ("train.optimizer._target_=torch.optim.SGD +train.optimizer.momentum=-1", "SGD cannot be built.*momentum"),
        ("train.optimizer._target_=torch.optim.LBFGS", "Add train.weight_decay=0"),
        ("train.optimizer._target_=torch.nn.Identity", "made an Identity"),
        ("train.schedule._target_=torch.optim.lr_scheduler.StepLR", r"Add \+train.schedule.step_size=VALUE"),
        ("train.clip_norm=0", "train.clip_norm=0 is not a number above 0"),
        ("train.class_weight=equal", "train.class_weight=equal is not one of balanced"),
    ],
)
def test_what_could_not_work_is_refused_before_training(overrides, message):
    with pytest.raises(PairNormError, match=message):
        check_arguments(planned(*BASE, *overrides.split())[1][0])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+train.loss.gamma=1", "Add train.loss._target_=module.name"),
        ("train.loss=own_training.cross_entropy", "Write train.loss._target_=own_training.cross_entropy"),
        ("model=trees train.clip_norm=1", "model=trees trains itself, without train.clip_norm"),
        (f"model=trees {ENERGY}", "without train.penalty._target_"),
        ("norm=recipe", "Add method=tuned_gcn"),
        ("model=own_training.ShortFit", r"ShortFit trains itself, so it needs a method fit\(graph, settings"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, "depth=2", *overrides.split())


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.loss._target_=own_training.loss_per_node", "loss_per_node returned a Tensor of the shape (100,)"),
        ("train.loss._target_=own_training.detached_loss", "detached_loss returned a number without a gradient"),
        ("train.loss._target_=own_training.swapped", "train.loss._target_=own_training.swapped failed ("),
        ("train.loss._target_=own_training.not_a_number", "not finite; check own_training.not_a_number, or"),
        ("train.penalty._target_=own_training.nothing", "own_training.nothing returned None"),
        ("train.penalty._target_=own_training.detached_penalty", "detached_penalty returned a number without a"),
        ("model=own_training.ExtraClass", "ExtraClass gave a Tensor of the shape (250, 6)"),
        ("model=own_training.NoFit", "model=NoFit returned a Tensor"),
        ("model=own_training.TrainRowsOnly", "TrainRowsOnly gave a Tensor of the shape (100, 5)"),
    ],
)
def test_a_wrong_result_fails_the_trial_by_name(override, message):
    assert message in str(fitted(override))


@pytest.mark.slow
def test_plug_ins_are_swept_beside_null_stored_and_saved(run, capsys):
    sweep = [*SMALL, "model=gcn", "depth=2", "train.loss._target_=null,own_training.cross_entropy", ENERGY]
    sweep += ["+train.loss.factor=2", "save=true", "diagnose=true", "hydra.run.dir=run"]
    trials = run(*sweep)
    assert list(trials["train.loss._target_"].fillna("")) == ["", "own_training.cross_entropy"]
    assert set(trials.status) == {"ok"}
    run(*sweep)
    assert "2 reused from the store, 0 to compute" in capsys.readouterr().out
    saved = load_run("run")
    assert saved.layers.grad_norm.notna().all()
    graph = planned("dataset.feature_norm=none")[0].graph
    assert saved.model(graph.x, graph.edge_index).shape == (250, 5)
