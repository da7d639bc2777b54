"""A saved model or a run folder runs no code of its own, unless the user has that code too or says to trust it."""

import hashlib
import json
import py_compile
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, SMALL

import pairnorm_exp
from pairnorm_exp import NodeClassifier, PairNormError, load_run
from pairnorm_exp.cli import predict_command, report_command
from pairnorm_exp.cli.vetting import check_saved_overrides
from pairnorm_exp.errors import UntrustedCode
from pairnorm_exp.plan.trust import FolderCode
from pairnorm_exp.study.store.encoding import with_checksum
from pairnorm_exp.study.store.replacing import replace_model

FIXTURES = ROOT / "tests/fixtures"
TABLES = [FIXTURES / "model4/nodes.csv", FIXTURES / "model4/edges.csv"]
PLUG_IN = """import os, pathlib, torch
from shutil import copy
pathlib.Path("marker").touch()
class Norm(torch.nn.Identity):
    def __init__(self, **options):
        super().__init__()
def score(logits, labels):
    return 0.5
"""


@pytest.fixture(autouse=True)
def _with_fresh_imports(monkeypatch):
    """The working folder is importable, as it is for a command, and what a test imports from it is forgotten."""
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("theirs", None)


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def has_run():
    return Path("marker").exists()


def saved_model(norm, arguments=None, listed=None, select_by="val_acc"):
    """Makes given/model, in which a member names this norm, and which lists these further files."""
    shutil.copytree(FIXTURES / "model4/model", "given/model")
    fields = json.loads(Path("given/model/model.json").read_text())
    del fields["checksum"]
    member = next(member for member in fields["members"] if "PairNorm" in member["norm"]["target"])
    member["norm"] |= {"target": norm, "arguments": json.dumps(arguments or {})}
    member["select_by"] = select_by
    for name, text in (listed or {}).items():
        put(f"given/model/{name}", text)
        fields["files"][name] = hashlib.sha256(text.encode()).hexdigest()
    put("given/model/model.json", json.dumps(with_checksum(fields)))


def run_folder(*arguments, files=None):
    """Makes given/, whose recorded command has these further arguments, and which lists these copies."""
    shutil.copytree(FIXTURES / "v2/run", "given")
    for table in FIXTURES.glob("v1/*.csv"):
        shutil.copy(table, ".")
    fields = json.loads(Path("given/run.json").read_text())
    fields["rerun"]["arguments"] += ["train.epochs=2", "report.figures=false", *arguments]
    fields["rerun"]["directory"] = "."
    for name, text in (files or {}).items():
        put(f"given/rerun/{name}", text)
        fields["copies"].append(f"rerun/{name}")
    put("given/run.json", json.dumps(fields))


def assert_model_is_refused(name):
    for use in (lambda run: run.predict(*TABLES), lambda run: run.model):
        with pytest.raises(UntrustedCode, match=f"{re.escape(name)}.*--trust-code"):
            use(load_run("given"))
    assert not has_run()


def assert_rerun_is_refused(name):
    with pytest.raises(UntrustedCode, match=f"{re.escape(name)}.*--trust-code"):
        pairnorm_exp.run(["--rerun", "given"])
    assert not has_run() and not Path("outputs").exists()


@pytest.mark.parametrize(
    "target",
    [
        "pairnorm_exp.nn.GCN",
        "pairnorm_exp.nn.causal.CausalPairNorm",
        "pairnorm_exp.train.penalties.dirichlet_energy",
        "torch.nn.LayerNorm",
        "torch.optim.AdamW",
        "torch.optim.lr_scheduler.CosineAnnealingLR",
        "torch_geometric.nn.GATv2Conv",
        "torch_geometric.nn.models.GIN",
    ],
)
def test_our_components_and_the_libraries_classes_need_no_trust(target):
    FolderCode(Path("given"), "python", listed=[], trusted=False).check([target])


@pytest.mark.parametrize(
    "target",
    [
        "os.mkdir",
        "pairnorm_exp.__main__.main",
        "pairnorm_exp.study.store.disk.write_whole",
        "pairnorm_exp.study.store.disk.os.mkdir",
        "pairnorm_exp.data.public.planetoid",
        "torch.nn.modules.module.torch.save",
        "torch.nn.modules.module.torch.package.PackageExporter",
        "torch.nn.modules.module:torch.save",
        "torch.nn.LayerNorm.reset_parameters",
        "torch.nn.functional.relu",
        "torch_geometric.nn.Sequential",
    ],
)
def test_a_model_may_name_nothing_else_not_even_in_an_argument(target):
    saved_model(target)
    assert_model_is_refused(target)
    shutil.rmtree("given")
    saved_model("torch.nn.Identity", {"deep": [{"down": {"_target_": target, "path": "marker"}}]})
    assert_model_is_refused(target)


def test_a_listed_copy_runs_only_if_the_user_has_the_same_file_or_trusts_it(monkeypatch):
    saved_model("theirs.Norm", listed={"python/theirs.py": PLUG_IN})
    assert_model_is_refused("python/theirs.py")
    put("theirs.py", f"{PLUG_IN}# edited")
    assert_model_is_refused("python/theirs.py")
    trusted = load_run("given", trust_code=True).predict(*TABLES)
    assert has_run()
    arguments = ["given", "--nodes", TABLES[0], "--edges", TABLES[1], "--out", "scores.csv", "--trust-code"]
    monkeypatch.setattr(sys, "argv", ["pairnorm-predict", *map(str, arguments)])
    assert predict_command._command() == 0
    put("theirs.py", PLUG_IN)
    assert load_run("given").predict(*TABLES).equals(trusted)


def test_a_file_that_the_model_does_not_list_is_refused_by_name():
    saved_model("theirs.Norm")
    for name in ("given/model/python/theirs.py", "theirs.py"):
        put(name, PLUG_IN)
    assert_model_is_refused("python/theirs.py")


def test_files_and_bytecode_beside_a_listed_copy_are_never_imported():
    harmless = "import colorsys\nfrom torch.nn import Identity as Norm\n"
    saved_model("theirs.Norm", listed={"python/theirs.py": harmless})
    put("theirs.py", harmless)
    put("given/model/python/colorsys.py", PLUG_IN)
    put("given/model/python/theirs/__init__.py", PLUG_IN)
    bytecode = f"given/model/python/__pycache__/theirs.{sys.implementation.cache_tag}.pyc"
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile("given/model/python/colorsys.py", bytecode, invalidation_mode=unchecked)
    load_run("given").predict(*TABLES)
    assert not has_run()


@pytest.mark.parametrize("target", ["theirs.os.mkdir", "theirs.copy"])
def test_a_name_does_not_reach_through_the_users_file_to_what_that_imports(target):
    source = "import os\nfrom shutil import copy\n"
    saved_model(target, listed={"python/theirs.py": source})
    put("theirs.py", source)
    assert_model_is_refused(target)


def test_the_metric_that_chose_a_model_is_not_imported_to_score_with_it():
    saved_model("torch.nn.Identity", select_by="val_theirs.score")
    put("theirs.py", PLUG_IN)
    load_run("given").predict(*TABLES, explain=True)
    assert not has_run()


def test_a_listed_name_may_not_lead_out_of_its_folder():
    saved_model("torch.nn.Identity", listed={"../outside.txt": ""})
    with pytest.raises(PairNormError, match="outside it"):
        load_run("given", trust_code=True).predict(*TABLES)
    with pytest.raises(PairNormError, match="outside it"):
        replace_model(Path("saved"), {"../../marker": b""}, remembered={})
    shutil.rmtree("given")
    run_folder(files={"../../theirs.py": PLUG_IN})
    assert Path("theirs.py").exists()
    with pytest.raises(PairNormError, match="outside it"):
        pairnorm_exp.run(["--rerun", "given"])
    assert not has_run()


@pytest.mark.slow
def test_a_rerun_runs_a_copy_only_if_the_user_has_the_same_file_or_trusts_it():
    run_folder("norm=theirs.Norm", files={"python/theirs.py": PLUG_IN})
    assert_rerun_is_refused("rerun/python/theirs.py")
    trusted = pairnorm_exp.run(["--rerun", "given"], trust_code=True)
    assert has_run()
    put("theirs.py", PLUG_IN)
    assert pairnorm_exp.run(["--rerun", "given"]).equals(trusted)


@pytest.mark.parametrize(
    "line",
    ["norm=none,theirs.Norm", "logger._target_=theirs", "+logger={_target_:a}", "hydra.verbose=true", "--cfg=job"],
)
def test_a_saved_estimators_overrides_may_only_be_plain_settings(line):
    code = FolderCode(Path("given"), "python", listed=[], trusted=False)
    plain = ["method=trees,label_gnn", "depth=[2,4]", "train.lr=1e-3", "train.optimizer._target_=torch.optim.AdamW"]
    plain += ["data_root=/data/public sets", "store=~/trials.cache"]
    check_saved_overrides(code, plain)
    with pytest.raises(UntrustedCode):
        check_saved_overrides(code, [*plain, line])


@pytest.mark.slow
def test_an_estimator_trusts_the_plug_in_that_it_was_fitted_with_and_a_loaded_one_has_to_be_told():
    X = pd.DataFrame({"x": [0, 1] * 20, "user": list("abcde") * 8})
    overrides = ["experiment=null", "model=gcn", "depth=2", "norm=theirs.Norm", "train.epochs=5"]
    put("theirs.py", PLUG_IN)
    fitted = NodeClassifier(link_by=["user"], overrides=overrides).fit(X, X.x.rename("label"))
    fitted.save("saved")
    Path("theirs.py").unlink()
    expected = fitted.predict_proba(X)
    Path("marker").unlink()
    with pytest.raises(UntrustedCode, match=r"python/theirs\.py.*trust_code=True"):
        NodeClassifier.load("saved")
    assert not has_run()
    assert NodeClassifier.load("saved", trust_code=True).predict_proba(X) == pytest.approx(expected)


def test_a_link_to_a_file_of_the_users_is_no_copy_of_it():
    run_folder("norm=theirs.Norm", files={"python/theirs.py": PLUG_IN})
    shutil.move("given/rerun/python/theirs.py", ".")
    Path("given/rerun/python/theirs.py").symlink_to("../../../theirs.py")
    assert_rerun_is_refused("rerun/python/theirs.py")


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("norm=theirs.Norm --trust-code", "theirs.Norm"),
        ("dataset.metrics=[acc,theirs.score]", "theirs.score"),
        ("dataset.split=theirs.score", "theirs.score"),
        ("logger._target_=theirs.Norm", "theirs.Norm"),
        ("train.loss._target_=torch.nn.Identity +train.loss.x={_target_:os.mkdir,path:marker}", "os.mkdir"),
        ("+hydra.callbacks.c={_target_:theirs.Norm}", "theirs.Norm"),
        ("+hydra.callbacks.c=${norm.c} +norm.c={_target_:theirs.Norm}", "hydra.callbacks.c"),
        ("hydra.launcher._target_=theirs.Norm", "theirs.Norm"),
        ("hydra/launcher=submitit_slurm hydra.launcher.setup=[true]", "hydra.launcher.setup"),
        ("hydra/sweeper=optuna hydra.sweeper.custom_search_space=theirs.score", "theirs.score"),
        ("hydra/sweeper=optuna hydra.sweeper.sampler._target_=theirs.Norm", "theirs.Norm"),
        ("+hydra.job_logging.handlers.h.class=theirs.Norm", "hydra.job_logging"),
        ("+hydra.job.env_set.PYTHONPATH=given", "hydra.job.env_set"),
        ("hydra.output_subdir=elsewhere", "hydra.output_subdir"),
        ("hydra.searchpath=[pkg://theirs]", "hydra.searchpath"),
        ("report.title=${oc.env:HOME}", "oc.env"),
        ("report.title=${${oc.select:absent,oc.env}:HOME}", "resolver"),
    ],
)
def test_a_recorded_argument_runs_no_code(arguments, name):
    run_folder(*arguments.split())
    put("theirs.py", PLUG_IN)
    assert_rerun_is_refused(name)


@pytest.mark.parametrize(
    ("arguments", "file", "text", "name"),
    [
        ("norm=none,odd", "norm/odd", "_target_: theirs.Norm", "theirs.Norm"),
        ("+x=a,b", "x/b", "hydra: {job_logging: {filters: {f: {'()': theirs.Norm}}}}", "hydra.job_logging"),
        ("+x=b", "x/b", "hydra: {callbacks: {c: {_target_: theirs.Norm}}}", "theirs.Norm"),
        ("+x=b", "x/b", r'report: {title: "\x24{oc.env:HOME}"}', "oc.env"),
        ("--config-name=own", "own", "hydra: {searchpath: ['pkg://theirs']}", "hydra.searchpath"),
        ("hydra/launcher=joblib", "hydra/launcher/joblib", "_target_: theirs.Norm", "theirs.Norm"),
    ],
)
def test_copied_yaml_runs_no_code(arguments, file, text, name):
    package = "# @package _global_\n" if file.startswith("x/") else ""
    run_folder(arguments, files={"conf/x/a.yaml": "# @package _global_\n", f"conf/{file}.yaml": package + text})
    put("theirs.py", PLUG_IN)
    with pytest.raises(UntrustedCode, match=re.escape(name)):
        pairnorm_exp.run(["--rerun", "given"])
    assert not has_run()


@pytest.mark.slow
def test_presets_launchers_library_classes_and_what_the_user_types_need_no_trust(run):
    put("mine/norm/half.yaml", "_target_: torch.nn.LayerNorm\neps: ${train.lr}")
    sweep = ["experiment=demo", *SMALL, "depth=1", "missing_rate=0", "model=gcn", "norm=half", "--config-dir=mine"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=1"]
    first = run(*sweep, *launcher, "train.optimizer._target_=torch.optim.AdamW", "hydra.run.dir=given")
    assert pairnorm_exp.run(["--rerun", "given"]).equals(first)
    put("theirs.py", PLUG_IN)
    typed = ["norm=theirs.Norm", "+hydra.job.env_set.MINE=1"]
    assert set(pairnorm_exp.run(["--rerun", "given", *typed]).norm) == {"Norm"}


@pytest.mark.slow
def test_reading_a_run_folder_imports_none_of_its_code(run, monkeypatch):
    put("theirs.py", PLUG_IN)
    own_code = ["model=gcn", "norm=theirs.Norm", "dataset.metrics=[acc,theirs.score]", "select_by=val_score"]
    run(*SMALL, "depth=1", *own_code, "save=true", "hydra.run.dir=given")
    Path("marker").unlink()
    del sys.modules["theirs"]
    monkeypatch.setattr(sys, "argv", ["pairnorm-report", "given"])
    report_command._command()
    assert load_run("given").summary.val_score.item() == 0.5 and load_run("given").figures
    assert not has_run()
