"""Checks that the values of a command arrive as they were typed."""

import json
import os
import shutil
from pathlib import Path, PureWindowsPath

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from support import QUICK, ROOT

import pairnorm_exp
from pairnorm_exp.cli import predict_command
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.cli.arguments import from_mapping, parse_command
from pairnorm_exp.cli.space import Space

WINDOWS_PATHS = [
    r"\\server\share\nodes.csv",
    r"\\server\c$\my data\(old)\Zoë's.csv",
    "\\\\server\\share\\",
    r"\\?\UNC\server\share\nodes.csv",
    r"C:\data\[2024]\nodes.csv",
    r"..\(old)\nodes.csv",
]


def values_for_hydra(arguments):
    """Returns what Hydra reads as the value of a command's only key, in each of its jobs."""
    parser = OverridesParser.create()
    jobs = Space(parser.parse_overrides(parse_command(list(arguments)).overrides)).grid()
    return [parser.parse_override(line).value() for [line] in jobs]


@pytest.mark.parametrize("path", WINDOWS_PATHS)
@pytest.mark.parametrize("key", ["dataset.edges", "data_root", "store", "hydra.run.dir"])
def test_a_windows_path_keeps_its_backslashes(key, path):
    assert values_for_hydra([f"{key}={path}"]) == [path]
    assert values_for_hydra(parse_command([f"{key}={path}"]).overrides) == [path]
    for value in (path, Path(path), PureWindowsPath(path)):
        assert values_for_hydra(from_mapping({key: value})) == [str(value)]


def test_windows_paths_keep_their_backslashes_in_lists_and_sweeps():
    paths = [r"\\server\share\a.csv", r"\\server\share\b.csv", "c.csv"]
    items = ",".join(paths)
    assert values_for_hydra([f"dataset.nodes=[{items}]"]) == [paths]
    assert values_for_hydra([f"dataset.nodes={items}"]) == paths
    assert values_for_hydra([f"dataset.nodes=choice({items})"]) == paths
    assert values_for_hydra(from_mapping({"dataset.nodes": paths})) == [paths]


@pytest.mark.parametrize(
    ("typed", "meant"), [(r"a\,b", "a,b"), (r"\\\\server\\share", r"\\server\share"), (r"'\\a\b,\\c'", r"\\a\b,\\c")]
)
def test_hydras_own_escapes_and_quotes_still_work(typed, meant):
    assert values_for_hydra([f"store={typed}"]) == [meant]


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="on Windows these names would reach the network")
@pytest.mark.parametrize("sweep", ["depth=1", "depth=1,2"])
def test_a_run_on_unc_paths_uses_them_and_repeats(sweep):
    """Outside Windows, a UNC path is the name of one file in the current folder."""
    paths = {name: rf"\\server\share\{name}" for name in ("dataset.nodes", "dataset.edges", "data_root", "store")}
    folder = Path(r"\\server\share\run")
    shutil.copy(ROOT / "examples/cold_start/nodes.csv", paths["dataset.nodes"])
    shutil.copy(ROOT / "examples/cold_start/edges.csv", paths["dataset.edges"])
    overrides = [f"{key}={path}" for key, path in paths.items()]
    first = pairnorm_exp.run([*QUICK, "dataset=files", *overrides, sweep, f"hydra.run.dir={folder}"])
    again = pairnorm_exp.run(["--rerun", str(folder), r"hydra.run.dir=\\server\share\again"])
    assert again.equals(first)
    assert Path(paths["store"]).is_dir()
    assert all(name.startswith(r"\\server") for name in os.listdir())
    settings = json.loads(Path(r"\\server\share\again", "run.json").read_text())["jobs"][0]["settings"]
    assert {key: Path(settings[key]).name for key in paths} == paths


def test_pairnorm_predict_reads_true_false_and_null_in_any_case():
    options = predict_command._reading_options(
        ["dataset.a=True", "dataset.b=FALSE", "dataset.c=Null", "dataset.d='True'"]
    )
    assert options == {"a": True, "b": False, "c": None, "d": "True"}


def test_experiment_null_means_no_experiment():
    [job] = compose_jobs(["experiment=null", "model=gcn"])
    assert job.resolved == compose_jobs(["model=gcn"])[0].resolved
