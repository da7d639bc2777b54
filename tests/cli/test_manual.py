"""Checks that the tutorials and guides give what they promise. test_every_example.py runs all the other examples."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

import pairnorm_exp

pytestmark = pytest.mark.slow
SCRIPTS = Path(sys.executable).parent
COMMAND = re.compile(r"^ *(?:\(cd (\S+) && )?(pairnorm\S*) (.*?)\)?$", re.MULTILINE)


@pytest.fixture(autouse=True)
def with_the_examples(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("outputs"))


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def listings(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def commands_in(text):
    """Returns the folder, the program and the arguments of each of our commands."""
    found = re.findall(COMMAND, text.replace("\\\n", ""))
    assert found
    return [(folder or ".", program, shlex.split(arguments)) for folder, program, arguments in found]


def run_guide(page, *overrides):
    """Runs a guide's commands, and gives those that train these further overrides."""
    for folder, program, arguments in commands_in("".join(listings(f"guides/{page}", "sh"))):
        with contextlib.chdir(folder):
            if program == "pairnorm":
                trials = pairnorm_exp.run([*arguments, "report.figures=false", *overrides])
                assert "dry_run=true" in arguments or set(trials.status) == {"ok"}
            else:
                subprocess.run([SCRIPTS / program, *arguments], check=True)


def run_tutorial(page, **environment):
    """Runs a tutorial's commands unchanged in one shell, and returns the output. Its first block is the set-up."""
    set_up, *blocks = listings(f"tutorials/{page}", "sh")
    assert set_up.startswith("scripts/setup")
    environment = os.environ | environment | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    shell = ["bash", "-e", "-c", "".join(blocks)]
    ended = subprocess.run(shell, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert ended.returncode == 0, ended.stdout
    return ended.stdout


def assert_prints_what_it_shows(page, output):
    """Compares the words of each line. Its numbers and spacing depend on the processor, and so may a chosen method."""

    def words(text):
        return re.sub(r"[^A-Za-z]+", " ", text).strip()

    for line in "".join(listings(f"tutorials/{page}", "text")).splitlines():
        if not line.startswith("Validation chose"):
            assert words(line) in words(output), line


def test_the_first_study(real_data):
    Path("cache").mkdir()
    Path("cache/pairnorm-exp").symlink_to(real_data)
    output = run_tutorial("first-study.md", XDG_CACHE_HOME=str(Path("cache").absolute()))
    assert_prints_what_it_shows("first-study.md", output)
    bare = pd.read_csv("outputs/first_study/summary.csv").query("missing_rate == 1").set_index("norm")
    assert bare.test_acc["pairnorm"] > bare.test_acc["none"] + 0.05
    assert bare.depth["pairnorm"] > bare.depth["none"]
    assert "GCN + Ours" in Path("outputs/my_norm/table.tex").read_text()


def test_the_first_predictions():
    output = run_tutorial("first-predictions.md")
    assert_prints_what_it_shows("first-predictions.md", output)
    assert f"Predictions are in {Path('outputs/customers/predictions.csv').absolute()}" in output
    assert f"The report is {Path('outputs/customers/report.html').absolute()}" in output
    nodes = pd.read_csv("examples/cold_start/nodes.csv", dtype=str)
    predicted = pd.read_csv("outputs/customers/predictions.csv", dtype={"id": str})
    assert predicted.id.equals(nodes.id)
    assert predicted.features_missing.equals(nodes.age.isna())
    newcomer = pd.read_csv("outputs/scores.csv", dtype={"id": str}).iloc[-1]
    assert (newcomer.id, newcomer.evidence, newcomer.predicted) == ("0400", "neighbours", "family")


def test_the_guide_to_new_rows():
    run_guide("new-rows.md", "train.epochs=30", "predict=true")
    assert pd.read_csv("scores.csv")[["id", "evidence"]].to_numpy().tolist() == [[400, "both"], [401, "neighbours"]]
    assert pd.read_parquet("outputs/customers/remembered/rows.parquet").set_index("id").label["0401"] == "basic"


def test_the_guide_to_relations():
    run_guide("relations.md", "train.epochs=30")
    predicted = pd.read_csv("outputs/payments/predictions.csv")
    assert predicted.split.eq("unlabelled").sum() == 60
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), predicted, rtol=1e-4)


def test_the_guide_to_trust():
    run_guide("trust.md", "train.epochs=30")
    assert set(pd.read_csv("outputs/explained/importance.csv").source[:2]) == {"edges", "channel"}
    assert pd.read_csv("outputs/explained/predictions.csv").reason_1.notna().all()


def test_the_guide_to_the_estimator():
    names = {}
    for listing in listings("guides/estimator.md", "python"):
        exec(listing, names)
    assert names["model"].predictions(names["X_new"], edges=names["new_edges"]).evidence.item() == "both"


def test_the_guide_to_plug_ins():
    run_guide("plug-ins.md", "train.epochs=40", "train.lr=0.02")
    trials = pd.concat(map(pd.read_csv, Path().rglob("results.csv")))
    assert {"RowRMS", "SmoothedLinear", "GATv2Conv", "GIN"} <= {*trials.norm, *trials.model}
    assert trials.groupby("model").val_acc.max().min() > 0.4
    assert trials.query("norm == 'RowRMS'").val_acc.min() > 0.4


@pytest.mark.parametrize(
    ("page", "source"),
    [
        ("tutorials/first-study.md", "mine.py"),
        ("guides/plug-ins.md", "mine.py"),
        ("guides/training.md", "my_training.py"),
        ("guides/evaluation.md", "my_task.py"),
        ("guides/imputation.md", "my_task.py"),
    ],
)
def test_a_pages_definitions_are_those_of_its_example(page, source):
    definitions = re.findall(r"^(?:def|class) .*?(?=\n\n\n|\n```)", text_of(page), re.DOTALL | re.MULTILINE)
    assert definitions
    for definition in definitions:
        assert definition in Path("examples/plug_in", source).read_text()


def test_a_contributor_can_add_a_norm_a_metric_and_a_method(real_data):
    for folder in ("pairnorm_exp", "conf"):
        shutil.copytree(ROOT / folder, folder)
    for listing in listings("contributing.md", "(?:python|yaml)"):
        first_line, _, code = listing.partition("\n")
        if first_line.startswith("Metric("):
            metrics = Path("pairnorm_exp/plan/metrics.py")
            metrics.write_text(metrics.read_text().replace('Metric(name="ap"', f'{first_line}, Metric(name="ap"'))
        else:
            with open(first_line.removeprefix("# "), "a") as file:
                file.write(code)
    quickly = ["train.epochs=20", "report.figures=false", f"data_root={real_data}", "hydra.run.dir=run"]
    for _, _, arguments in commands_in("".join(listings("contributing.md", "sh"))):
        subprocess.run([sys.executable, "-m", "pairnorm_exp", *arguments, *quickly], check=True)
    trials = pd.read_csv("run/results.csv")
    assert set(trials.norm) == {"none", "unit"}
    assert (trials.test_top_2 > trials.test_acc).all()
