"""Checks what a report says, and that it can be rebuilt from run folders alone."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import scipy.stats
from support import SMALL

from pairnorm_exp import PairNormError
from pairnorm_exp.report import write_report

HOSTILE = "=a_b&<i>$1%"  # a name that would be a formula or markup in every format


def rebuild(*folders):
    """Writes the report of these run folders to out/, and returns it."""
    return write_report([Path(folder) for folder in folders], Path("out"))


@pytest.mark.slow
def test_the_command_rebuilds_everything_without_torch(run):
    run(
        *SMALL,
        "norm=none,pairnorm",
        "missing_rate=0,1",
        "seed=[0,1]",
        "depth=[1,4]",
        "hydra.run.dir=run",
        "report.figures=true",
    )
    before = Path("run/summary.csv").read_text()
    shutil.rmtree("run/figures")
    Path("run/summary.csv").unlink()
    script = "import sys; from pairnorm_exp.cli.report_command import main; main(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "run"], check=True)
    assert Path("run/summary.csv").read_text() == before
    signatures = sorted(path.read_bytes()[:4] for path in Path("run/figures").iterdir())
    assert signatures == [b"%PDF", b"%PDF", b"\x89PNG", b"\x89PNG"]
    page = Path("run/report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 2
    assert "missing_rate=0,1" in page
    assert "torch_geometric" in page
    assert "synthetic" in page


def test_the_paired_interval_is_students_and_one_seed_claims_nothing(run):
    sweep = [*SMALL, "norm=none,pairnorm", "depth=2", "hydra.run.dir=run"]
    scores = run(*sweep, "seed=[0,1,2]").groupby("norm").test_acc
    low, high = scipy.stats.ttest_rel(scores.get_group("pairnorm"), scores.get_group("none")).confidence_interval()
    assert f"[{low:+.3f}, {high:+.3f}]" in rebuild("run").text
    run(*sweep)
    assert "interval" not in rebuild("run").text
    assert "better" not in rebuild("run").text


@pytest.mark.slow
def test_a_wide_table_fits_80_columns_and_warns_at_the_top_of_a_grid(run):
    run(
        *SMALL,
        "missing_rate=0,0.1,0.2,0.4,0.6,0.8,1",
        "norm=pairnorm_scs",
        "seed=[0,1]",
        "depth=[0,1,2]",
        "hydra.run.dir=run",
    )
    text = rebuild("run").text
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("±.") == 7
    assert "chosen depth still gains at the top of its grid" in text
    assert "chosen scale" not in text


@pytest.mark.slow
def test_joined_folders_add_seeds_and_never_mix_settings(run):
    for name, override in (("a", "seed=0"), ("b", "seed=[0,1]"), ("c", "train.lr=0.1")):
        run(*SMALL, "depth=2", override, f"hydra.run.dir={name}")
    rebuild("a", "b", "c")
    assert pd.read_csv("out/summary.csv")[["train.lr", "seeds"]].to_numpy().tolist() == [[0.005, 2], [0.1, 1]]


def test_a_cut_journal_gives_a_partial_table(run):
    run(*SMALL, "depth=2", "hydra.run.dir=run", "report.figures=true")
    [journal] = Path("run/trials").iterdir()
    journal.write_bytes(journal.read_bytes()[:-20])
    report = rebuild("run")
    assert report.trials.status.tolist() == ["unfinished"]
    assert "gap" in report.text
    assert "Partial" in report.text


def test_an_empty_folder_is_a_clear_error():
    with pytest.raises(PairNormError, match="holds no run"):
        rebuild(".")


@pytest.mark.slow
def test_a_leaderboard_ranks_by_validation_against_pairnorm_sgc(run):
    methods = "method=sgc,sgc_pairnorm,label_propagation"
    run(
        "experiment=leaderboard",
        "dataset=synthetic",
        *SMALL,
        methods,
        "missing_rate=1",
        "hydra.run.dir=run",
        "report.figures=true",
    )
    board = pd.read_csv("run/leaderboard.csv").set_index("method")
    assert board.val_acc.is_monotonic_decreasing
    assert (board.trials == 12).all()
    assert (board.seconds > 0).all()
    assert board.difference["sgc"] == pytest.approx(board.test_acc["sgc"] - board.test_acc["sgc_pairnorm"])
    assert list(Path("run/figures").glob("*time.png"))


@pytest.fixture
def hostile(run):
    """Writes to out/ the report of a run whose norm and dataset are named `HOSTILE`."""
    run(*SMALL, "depth=[1,2]", "seed=[0,1]", "norm=none,pairnorm", "measure=true", "hydra.run.dir=run")
    manifest = Path("run/run.json")
    text = manifest.read_text()
    text = text.replace('"figures": false', '"figures": true')
    text = text.replace('"pairnorm"', f'"{HOSTILE}"')
    text = text.replace('"synthetic"', f'"../{HOSTILE}"')
    manifest.write_text(text)
    rebuild("run")


def test_names_stay_text_in_every_format(hostile):
    assert pd.read_csv("out/results.csv").norm.iloc[-1] == f"'{HOSTILE}"
    page = Path("out/report.html").read_text()
    assert "=a_b&amp;&lt;i&gt;$1%" in page
    assert "<i>" not in page
    assert r"=a_b\&\<i\>\$1%" in Path("out/table.md").read_text()
    latex = Path("out/table.tex").read_text()
    assert r"=a\_b\&\textless{}i\textgreater{}\$1\%" in latex
    assert r"\textbf{" in latex
    assert len(list(Path("out/figures").glob("pairnorm-a_b-i-1-*.png"))) == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no TeX")
def test_the_latex_compiles(hostile):
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{out/table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], check=True)
    assert Path("paper.pdf").stat().st_size > 1000
