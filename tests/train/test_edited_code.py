"""Edits a copy of the package as a researcher would, and checks what the store and the fast paths then do."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import QUICK, ROOT, SMALL, entries, fast_path, planned

from pairnorm_exp.nn import GCN, PairNorm
from pairnorm_exp.plan import numerics
from pairnorm_exp.train.fast import agreement

# It runs each command, and notes the depths of the trials that it trained with and without the fast paths.
DRIVER = """
import json, sys
import pairnorm_exp
from pairnorm_exp.kernels import allowance
from pairnorm_exp.plan import numerics
from pairnorm_exp.train import group

def noting(graph, trials, *rest, fit=group._fit):
    is_fast = numerics.is_as_recorded() or allowance.current().trusts_kernels
    runs[-1]["fast" if is_fast else "plain"] += [trial.method.depth for trial in trials]
    runs[-1]["has_path"] |= rest[0] is not None
    return fit(graph, trials, *rest)

group._fit = noting
runs = []
for command in json.loads(sys.argv[1]):
    runs.append({"fast": [], "plain": [], "has_path": False, "note": numerics.note_on_edits()})
    runs[-1]["losses"] = pairnorm_exp.run(command).sort_values("depth").val_loss.tolist()
open("runs.json", "w").write(json.dumps(runs))
"""
COMMON = [*SMALL, *QUICK, "norm=pairnorm", "depth=[2,5]", "seed=0", "select_by=val_loss", "threads=1", "device=cpu"]
MODELS = ["model=sgc", "model=gcn", "model=gcn model.hidden=128", "model=gcnii"]  # the last has fused norms alone


class Clone:
    """A copy of the package, with its compiled kernels."""

    def __init__(self):
        self.folder = Path("clone").absolute()
        for name in ("pairnorm_exp", "conf"):
            shutil.copytree(ROOT / name, self.folder / name)

    def edit(self, file, old, new):
        path = self.folder / "pairnorm_exp" / file
        source = path.read_text()
        assert old in source
        path.write_text(source.replace(old, new))

    def python(self, *arguments):
        environment = os.environ | {"PYTHONPATH": str(self.folder)}
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, *commands):
        self.python("-c", DRIVER, json.dumps([[*COMMON, *command.split()] for command in commands]))
        return json.loads(Path("runs.json").read_text())


@pytest.fixture
def clone():
    return Clone()


@pytest.fixture
def losses(run):
    """Returns a function that runs a command with the unedited package, and so fills the store."""
    return lambda command: run(*COMMON, *command.split()).sort_values("depth").val_loss.tolist()


@pytest.mark.slow
def test_an_edit_to_batches_per_epoch_gets_no_stored_answer(clone, losses):
    command = "model=gcn train.batch_nodes=100"
    before = losses(command)
    clone.edit("plan/costs.py", "math.ceil(nodes / batch_nodes)", "2 * math.ceil(nodes / batch_nodes)")
    edited, again = clone.run(command, command)
    assert edited["losses"] != pytest.approx(before, rel=1e-3) and "plan/costs.py" in edited["note"]
    assert again["losses"] == edited["losses"] and again["fast"] + again["plain"] == []


@pytest.mark.slow
def test_a_reworded_error_and_an_edited_report_keep_the_stored_trials(clone, losses):
    before = losses("model=gcn")
    clone.edit("nn/models.py", "leaves this model without a layer", "leaves this network without a layer")
    clone.edit("report/display_names.py", '"GCN"', '"Our GCN"')
    [edited] = clone.run("model=gcn")
    assert edited["losses"] == before and edited["fast"] + edited["plain"] == [] and edited["note"] is None


@pytest.mark.slow
def test_the_fast_paths_stay_on_after_an_edit_that_changes_no_number(clone, losses):
    before = [losses(model) for model in MODELS]
    clone.edit("train/suitability.py", 'fix = "Leave that key out."', 'fix = "Leave that setting out."')
    runs = clone.run(*MODELS)
    assert [(sorted(run["fast"]), run["plain"]) for run in runs] == [([2, 5], [])] * 4
    assert [run["has_path"] for run in runs] == [True, True, True, False]
    assert [run["losses"] for run in runs] == before
    assert "where it agrees with the plain path" in runs[0]["note"]


@pytest.mark.slow
def test_an_edit_to_the_loop_turns_the_fast_paths_off_though_it_acts_in_late_epochs_only(clone, losses):
    shorter = [losses(f"{model} train.epochs=8") for model in MODELS]
    clone.edit("train/loop.py", "if best.is_over:", "if best.is_over or epoch == 8:")
    runs = clone.run(*MODELS)
    for run, expected in zip(runs, shorter, strict=True):
        assert not run["fast"] and not run["has_path"] and run["losses"] == pytest.approx(expected, rel=1e-3)
    assert "The fast paths are off" in runs[0]["note"]


@pytest.mark.slow
def test_an_edit_to_the_formula_of_pairnorm_is_what_every_model_with_it_trains(clone, losses):
    doubled = [losses(f"{model} norm.scale=2") for model in MODELS]
    clone.edit("nn/norms.py", "self.scale / (self.eps + mean_square)", "2 * self.scale / (self.eps + mean_square)")
    *runs, without_it = clone.run(*MODELS, "model=gcn norm=pairnorm_si")
    for run, expected in zip(runs, doubled, strict=True):
        assert not run["fast"] and run["losses"] == pytest.approx(expected, rel=1e-3)
    assert sorted(without_it["fast"]) == [2, 5]


@pytest.mark.slow
def test_an_edit_that_acts_in_deep_models_only_leaves_the_shallow_ones_fast(clone):
    clone.edit("nn/sgc.py", "h = first_norm(x)", "h = first_norm(x.square() if len(self.norms) > 4 else x)")
    [run] = clone.run("model=sgc")
    assert (run["fast"], run["plain"]) == ([2], [5])


@pytest.mark.slow
def test_a_kernel_is_compiled_again_after_an_edit_to_a_file_that_it_imports(clone):
    kernels = clone.folder / "pairnorm_exp/kernels"
    kernel = "from .cache import jit\nfrom .constant import GAIN\n@jit\ndef gain(): return GAIN\n"
    (kernels / "gained.py").write_text(kernel)
    call = "from pairnorm_exp.kernels.gained import gain; print(gain(), len(gain.stats.cache_hits))"
    printed = []
    for gain in (1, 1, 20):
        (kernels / "constant.py").write_text(f"GAIN = {gain}\n")
        printed.append(clone.python("-c", call).strip())
    assert printed == ["1 0", "1 1", "20 0"]


def test_a_new_file_is_covered_and_an_editors_hidden_file_is_not(clone):
    for name in ("mine/idea.py", "nn/.ipynb_checkpoints/norms.py"):
        path = clone.folder / "pairnorm_exp" / name
        path.parent.mkdir()
        path.write_text("def half_written(")
    printed = clone.python("-c", "from pairnorm_exp.plan import numerics; print(*numerics.edited_files())")
    assert printed.split() == ["mine/idea.py"]


def test_the_files_of_the_training_loop_exist():
    assert set(numerics.TRAINING_LOOP) <= set(numerics.digests())


def with_constant_factor(norm, x):
    centred = x - x.mean(0)
    return centred * norm.scale / (norm.eps + centred.square().sum(1).mean()).sqrt().detach()


def with_undecayed_head(model):
    return [{"params": model.layers.parameters()}, {"params": model.head.parameters(), "weight_decay": 0}]


@pytest.mark.parametrize(
    ("owner", "name", "edited"),
    [(PairNorm, "forward", with_constant_factor), (GCN, "parameter_groups", with_undecayed_head)],
)
def test_the_check_notices_an_edit_that_changes_the_gradients_alone(monkeypatch, owner, name, edited):
    problem, [trial] = planned("model=gcn", "norm=pairnorm", "depth=4", "seed=0", "train.weight_decay=0.01")
    path = fast_path(problem.graph, [trial])
    monkeypatch.setattr(numerics, "edited_files", lambda: ["nn/norms.py"])
    assert agreement.may_be_fast(problem.graph, trial, path, memory=2**30)
    monkeypatch.setattr(owner, name, edited, raising=False)
    assert not agreement.may_be_fast(problem.graph, trial, path, memory=2**30)


@pytest.mark.slow
def test_a_deep_network_that_magnifies_rounding_keeps_its_fast_path(monkeypatch, real_data):
    deep = ["dataset=cora", f"data_root={real_data}", "model=gcn", "norm=pairnorm_si", "depth=20", "seed=0"]
    problem, [trial] = planned(*deep, graph=[])
    monkeypatch.setattr(numerics, "edited_files", lambda: ["nn/norms.py"])
    assert agreement.may_be_fast(problem.graph, trial, fast_path(problem.graph, [trial]), memory=2**30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "launcher"), [("train/sampling.py", "basic"), ("kernels/masks.py", "joblib"), ("../mine.py", "joblib")]
)
def test_an_edit_after_the_plan_is_never_stored_under_its_keys(clone, file, launcher):
    (clone.folder / "mine.py").write_text("import torch\nclass Norm(torch.nn.LayerNorm):\n    pass\n")
    sweep = [*COMMON, "model=gcn", "norm=mine.Norm", "train.batch_nodes=100", f"hydra/launcher={launcher}"]
    sweep += ["hydra.launcher.n_jobs=2"] if launcher == "joblib" else []
    script = f"""import pairnorm_exp
from pairnorm_exp.cli.invocation import Invocation
new_sweep = Invocation.new_sweep
def after_an_edit(*arguments, **options):
    with open({str(clone.folder / "pairnorm_exp" / file)!r}, "a") as source:
        source.write("EDITED = True")
    return new_sweep(*arguments, **options)
Invocation.new_sweep = after_an_edit
try:
    pairnorm_exp.run({sweep!r})
except pairnorm_exp.PairNormError as error:
    print(error)"""
    assert "was edited after this run had planned its trials" in clone.python("-c", script)
    assert not entries()
