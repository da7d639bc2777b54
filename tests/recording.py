"""Trains a tiny trial of every method, and of each option away from its default, on the plain and the fast paths.

scripts/record-numerics runs this file. If both paths agree with each other and with tests/fixtures/numerics.json, it
records the numeric code as it is now.
"""

import json
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from omegaconf import OmegaConf

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.plan import CONF, numerics
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.study.planning import plan_trials
from pairnorm_exp.study.training import train

NUMBERS = Path(__file__).parent / "fixtures" / "numerics.json"
SCORES = ("train_loss", "val_loss", "test_loss", "row_diff")
BETWEEN_PATHS = 1e-3  # they differ by rounding
BETWEEN_MACHINES = 1e-2  # another processor may round differently in every step

_TINY = "dataset.num_nodes=250 dataset.num_features=130 dataset.feature_norm=none missing_rate=0.2"
_SCORING = "select_by=val_loss measure=true device=cpu threads=1 store=null"
_COMMON = f"{_TINY} {_SCORING}"

# Principal components round differently on each processor, which trees and long training would magnify.
_NARROW = "dataset.num_features=30"
_FOR_METHOD = {
    "deepwalk": "model.walks=10",
    "gmnn": "train.lr=0.01",
    "label_gnn": _NARROW,
    "label_gnn_deep": "train.epochs=10",
    "relation_mlp": f"{_NARROW} train.epochs=3",
    "relation_trees": _NARROW,
    "trees": _NARROW,
    "trees_no_graph": _NARROW,
}

# Each option of a YAML file in conf/ needs a value here that is none of its defaults.
_AWAY = {
    "alpha": 0.5,
    "attention_dropout": 0.1,
    "beta": 0.3,
    "conv._target_": "torch_geometric.nn.GATConv",
    "conv_weight_decay": 0.0,
    "drop_edge": 0.3,
    "dropout": 0.3,
    "eigenvectors": 2,
    "gamma": 0.2,
    "groups": 3,
    "heads": 2,
    "hidden": 24,
    "hide_features": 0.6,
    "hide_labels": 0.5,
    "hop_dropout": 0.2,
    "initial_residual": 0.3,
    "input_dropout": 0.1,
    "jumping_knowledge": "max",
    "label_steps": 3,
    "lamda": 0.1,
    "least_hidden": 40,
    "linear_residual": True,
    "mode": "graph",
    "negatives": 2,
    "norm_on": "logits",
    "power": 3,
    "ratio": 0.2,
    "residual": 1,
    "rounds": 2,
    "spare_train": False,
    "steps": 2,
    "symmetric": False,
    "temperature": 1.0,
    "theta": 1.5,
    "walk_length": 10,
    "walks": 3,
}
_OF_OPTION_CASES = "depth=3 train.epochs=12 norm=pairnorm"  # with a norm, so that its place in each model is recorded
_NO_OPTIONS = ("_target_", "defaults", "ignores", "in_sgc", "same_as", "scale_grid", "space")
_AWAY_IN_TUNED_MODELS = {"linear_residual": False}
_FOR_MODEL = {
    "deepwalk": "model.walks=2",
    "gmnn": "train.lr=0.01",
    "label_gnn": _NARROW,
    "relation_mlp": f"{_NARROW} train.epochs=3",
    "trees": _NARROW,
}

# The fast paths implement these settings again, so each is tried on every model that has one.
_MODELS_WITH_FAST_PATHS = ("sgc", "gcn", "gat")
_REIMPLEMENTED = (
    "adjacency=sym",
    "dataset.feature_norm=row_sum",
    "depth=1",
    "norm.scale=3",
    "+norm.eps=0.5",
    "norm=none",
    "norm=pairnorm_si norm.scale=3",
    "norm=pairnorm_si +norm.eps=0.5",
    "seed=1",
    "select_by=val_acc train.lr=0.03",
    "train.epochs=5",
    "train.label_smoothing=0.2",
    "train.lr=0.02",
    "train.patience=1 select_by=val_acc train.lr=0.03",
    "train.weight_decay=0.1",
)
_OTHERS = (
    "model=gcn model.jumping_knowledge=cat",
    "model=gcn model.jumping_knowledge=lstm",
    "model=gcn norm=pairnorm_scs norm.scale=3",
    "model=gcn norm=pairnorm_scs +norm.eps=0.5",
    "model=gcn norm=contranorm norm.scale=0.3",
    "model=gcn norm=nodenorm +norm.eps=0.5",
    "model=gcn norm=graphnormv2 +norm.eps=0.5",
    "model=gcn missing_pattern=anywhere",
    "model=gcn missing_pattern=low_degree",
    "model=gcn missing_pattern=entries",
    "model=gcn missing_pattern=entries impute=mean dataset.feature_norm=standardize",
    "model=gcn missing_pattern=by_class",
    "model=gcn missing_pattern=by_value",
    "model=gcn missing_pattern=test_only",
    "model=gcn missing_pattern=entries impute=zero_and_mask",
    "model=gcn dataset.inductive=true",
    "model=sgc dataset.inductive=true",
    "model=gcn +norm.track_running_stats=true",
    "model=gcn +norm.track_running_stats=true +norm.momentum=0.9",
    "model=gcn train.class_weight=balanced dataset.split=random dataset.fractions=[0.3,0.2]",
    "model=gcn train.clip_norm=1e-4",
    "model=gcn train.batch_nodes=100",
    "model=gcn train.sample_nodes=40",
    "model=sgc train.sample_nodes=40",
    "model=trees train.sample_nodes=80",
    "model=label_gnn train.batch_nodes=100",
    "model=gcn model.hidden=128",
    "model=gcn train.loss._target_=torch.nn.MultiMarginLoss",
    "model=gcn train.penalty._target_=pairnorm_exp.train.penalties.dirichlet_energy +train.penalty.weight=5",
    "model=gcn train.optimizer._target_=torch.optim.RMSprop train.lr=0.001",
    "model=gcn train.schedule._target_=torch.optim.lr_scheduler.CosineAnnealingLR",
    "model=sgc select_by=val_macro_f1 train.lr=0.5",
    "model=sgc select_by=val_roc_auc train.lr=0.2",
)
# These run on the payments of the fixture model3, which have keys, a time and an amount.
_PAYMENTS = Path(__file__).parent / "fixtures" / "model3" / "payments.csv"
_REGRESSION = f"dataset=files dataset.nodes={_PAYMENTS} dataset.link_by=[card,shop] dataset.task=regression"
_ON_PAYMENTS = (
    "model=sgc",
    "model=gcn",
    "model=gat",
    "model=label_gnn",
    "model=label_propagation",
    "model=relation_mlp train.epochs=3",
    "model=relation_trees",
    "model=trees",
    "model=sgc dataset.time_column=day",
    "model=gcn dataset.time_column=day norm=pairnorm_si",
    "model=gat dataset.time_column=day norm=pairnorm_scs",
    "model=relation_mlp train.epochs=3 dataset.time_column=day",
    "model=sgc dataset.time_column=day norm=none dataset.task=classification dataset.label_column=kind",
    "model=gcn dataset.time_column=day norm=none dataset.task=classification dataset.label_column=kind",
    "model=gat dataset.time_column=day norm=none dataset.task=classification dataset.label_column=kind",
    "model=relation_mlp train.epochs=3 dataset.task=classification dataset.label_column=kind",
)


def _options_in(path):
    """Returns the options of the component in one YAML file of a group."""
    config = OmegaConf.to_container(OmegaConf.load(path))
    section = config.get(path.parent.name, config)  # some files also set keys outside their group
    return ["conv._target_" if key == "conv" else key for key in section if key not in _NO_OPTIONS]


def _option_cases():
    for group in ("model", "norm", "impute", "missing_pattern"):
        for path in sorted((CONF / group).glob("*.yaml")):
            if path.stem == "recipe":  # it stands for another option
                continue
            choice = f"model={path.stem}" if group == "model" else f"model=gcn {group}={path.stem}"
            for option in _options_in(path):
                away = _AWAY | _AWAY_IN_TUNED_MODELS if path.stem.startswith("tuned") else _AWAY
                yield f"{choice} {group}.{option}={away[option]}"
    for model in _MODELS_WITH_FAST_PATHS:
        yield f"model={model}"
        yield from (f"model={model} {setting}" for setting in _REIMPLEMENTED)
    yield from _OTHERS
    yield from (f"payments {case}" for case in _ON_PAYMENTS)


METHODS = sorted(path.stem for path in (CONF / "method").glob("*.yaml"))
OPTION_CASES = list(_option_cases())


def overrides_of(case):
    """Returns the command for a case, which is a method's name or some overrides."""
    if case in METHODS:
        return f"{_COMMON} depth=2 train.epochs=40 method={case} {_FOR_METHOD.get(case, '')}".split()
    if case.startswith("payments "):
        return f"{_REGRESSION} {_SCORING} {_OF_OPTION_CASES} {case.removeprefix('payments ')}".split()
    model = case.split()[0].removeprefix("model=")
    return f"{_COMMON} {_OF_OPTION_CASES} {_FOR_MODEL.get(model, '')} {case}".split()


@contextmanager
def fast_paths(are_on):
    """Turns every fast path on or off, the fused norms too, whether or not the code is as recorded."""
    with mock.patch.object(numerics, "edited_files", return_value=[] if are_on else ["train/loop.py"]):
        yield


class Case:
    """The first trial of a case, which can be trained again and again."""

    def __init__(self, name):
        self.name = name
        [self.job] = compose_jobs(overrides_of(name))
        self.datasets = Datasets()

    def retrain(self):
        """Returns the trial's scores, with the versions of its numerics that were raised on purpose."""
        planned = plan_trials([self.job], self.datasets)[0]
        [(ended, _)] = train([planned], self.datasets)
        assert ended.record.result, f"{self.name} failed:\n{ended.traceback}"
        versions = [word for word in planned.trial.numerics.split() if "@" in word]
        return ended.record.result.scores, versions


def agree(scores, expected, tolerance):
    wanted = {name: expected[name] for name in SCORES}
    return {name: scores[name] for name in SCORES} == pytest.approx(wanted, rel=tolerance, abs=tolerance / 100)


def check(name, recorded):
    """Trains a case on both paths. Returns its entry for the record, or raises `AssertionError` with what differs.

    Args:
        recorded: the case's present entry, or None. It counts unless a version has been raised since.
    """
    case = Case(name)
    with fast_paths(are_on=False):
        plain, versions = case.retrain()
    with fast_paths(are_on=True):
        fast, _ = case.retrain()
    assert agree(fast, plain, BETWEEN_PATHS), f"{name}: the fast path gives other numbers than the plain path."
    if recorded is None or recorded["version"] != versions:
        return {"version": versions, "numbers": {score: float(f"{plain[score]:.5g}") for score in SCORES}}
    for scores in (plain, fast):
        assert agree(scores, recorded["numbers"], BETWEEN_MACHINES), (
            f"{name}: the numbers have changed. If that is meant, raise its entry in VERSIONS in plan/numerics.py."
        )
    return recorded


def main():
    recorded = json.loads(NUMBERS.read_text())
    entries = {}
    problems = []
    for name in [*METHODS, *OPTION_CASES]:
        try:
            entries[name] = check(name, recorded.get(name))
        except AssertionError as problem:
            problems.append(problem)
            print(problem, file=sys.stderr, flush=True)
    if problems:
        sys.exit(f"Nothing is recorded, because {len(problems)} cases disagree.")
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
    NUMBERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    numerics.RECORD.write_text(json.dumps(numerics.digests(), indent=0) + "\n")
    print(f"All {len(entries)} cases agree on both paths. The numeric code is recorded.")


if __name__ == "__main__":
    main()
