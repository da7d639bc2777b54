"""A plain sweep imports nothing that only other reports have."""

import subprocess
import sys

import pytest
from support import SMALL


@pytest.mark.slow
def test_a_plain_sweep_imports_no_leaderboard_baseline_assessment_or_rare_figure():
    script = f"""import sys, pairnorm_exp
pairnorm_exp.run({[*SMALL, "depth=[1,2]", "train.epochs=2"]}, quiet=True)
print(*[name.removeprefix("pairnorm_exp.report.") for name in sys.modules])"""
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "figures" in imported
    assert not imported & {"assessment", "baseline", "differences", "leaderboard", "ranks"}
    assert not imported & {"assessment_figure", "diagnosis_figures", "importance_figure", "key_figures"}
