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

HOSTILE = "=a_b&<i>$1%"


def rebuilt(*folders):
    return write_report([Path(folder) for folder in folders], Path("out"))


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
    script = "import sys; from pairnorm_exp.app.report_cli import main; main(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "run"], check=True)
    assert Path("run/summary.csv").read_text() == before
    assert sorted(path.read_bytes()[:4] for path in Path("run/figures").iterdir()) == [b"%PDF"] * 2 + [b"\x89PNG"] * 2
    page = Path("run/report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 2
    assert "missing_rate=0,1" in page and "torch_geometric" in page and "synthetic" in page


def test_the_paired_interval_is_students_and_one_seed_claims_nothing(run):
    sweep = [*SMALL, "norm=none,pairnorm", "depth=2", "hydra.run.dir=run"]
    scores = run(*sweep, "seed=[0,1,2]").groupby("norm").test_acc
    low, high = scipy.stats.ttest_rel(scores.get_group("pairnorm"), scores.get_group("none")).confidence_interval()
    assert f"[{low:+.3f}, {high:+.3f}]" in rebuilt("run").text
    run(*sweep)
    assert "one seed: no claim" in rebuilt("run").text and "better" not in rebuilt("run").text


def test_a_wide_table_fits_80_columns_and_warns_at_the_top_of_a_grid(run):
    run(
        *SMALL,
        "missing_rate=0,0.1,0.2,0.4,0.6,0.8,1",
        "norm=pairnorm_scs",
        "seed=[0,1]",
        "depth=[0,3]",
        "hydra.run.dir=run",
    )
    text = rebuilt("run").text
    assert max(map(len, text.splitlines())) <= 80 and text.count("±.") == 7
    assert "chosen depth is at the top of its grid" in text and "chosen scale" not in text


def test_joined_folders_add_seeds_and_never_mix_settings(run):
    for name, override in (("a", "seed=0"), ("b", "seed=[0,1]"), ("c", "train.lr=0.1")):
        run(*SMALL, "depth=2", override, f"hydra.run.dir={name}")
    rebuilt("a", "b", "c")
    assert pd.read_csv("out/summary.csv")[["train.lr", "seeds"]].to_numpy().tolist() == [[0.005, 2], [0.1, 1]]


def test_a_cut_journal_gives_a_partial_table(run):
    run(*SMALL, "depth=2", "hydra.run.dir=run", "report.figures=true")
    [journal] = Path("run/trials").iterdir()
    journal.write_bytes(journal.read_bytes()[:-20])
    report = rebuilt("run")
    assert report.trials.status.tolist() == ["unfinished"] and "gap" in report.text and "Partial" in report.text


def test_an_empty_folder_is_a_clear_error():
    with pytest.raises(PairNormError, match="holds no run"):
        rebuilt(".")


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
    assert board.val_acc.is_monotonic_decreasing and (board.trials == 12).all() and (board.seconds > 0).all()
    assert board.difference["sgc"] == pytest.approx(board.test_acc["sgc"] - board.test_acc["sgc_pairnorm"])
    assert list(Path("run/figures").glob("*time.png"))


@pytest.fixture
def hostile(run):
    run(*SMALL, "depth=[1,2]", "seed=[0,1]", "norm=none,pairnorm", "measure=true", "hydra.run.dir=run")
    text = Path("run/run.json").read_text().replace('"figures": false', '"figures": true')
    Path("run/run.json").write_text(
        text.replace('"pairnorm"', f'"{HOSTILE}"').replace('"synthetic"', f'"../{HOSTILE}"')
    )
    rebuilt("run")


def test_names_stay_text_in_every_format(hostile):
    assert pd.read_csv("out/results.csv").norm.iloc[-1] == f"'{HOSTILE}"
    assert "=a_b&amp;&lt;i&gt;$1%" in (page := Path("out/report.html").read_text()) and "<i>" not in page
    assert r"=a_b\&\<i\>\$1%" in Path("out/table.md").read_text()
    assert (
        r"=a\_b\&\textless{}i\textgreater{}\$1\%" in (tex := Path("out/table.tex").read_text()) and r"\textbf{" in tex
    )
    assert len(list(Path("out/figures").glob("pairnorm-a_b-i-1-*.png"))) == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no TeX")
def test_the_latex_compiles(hostile):
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{out/table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], check=True)
    assert Path("paper.pdf").stat().st_size > 1000
