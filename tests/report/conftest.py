"""Holds the fixtures that the tests of reports share."""

import shutil
import sys
from pathlib import Path

import pytest

from pairnorm_exp.cli import report_command


@pytest.fixture
def rebuild(swept, monkeypatch):
    """Returns a function that runs pairnorm-report on a copy of its module's `swept`, and returns table.md."""

    def run_command(*changes):
        monkeypatch.setattr(sys, "argv", ["pairnorm-report", "copy", *changes])
        report_command._command()
        return Path("copy/table.md").read_text()

    folder, _ = swept
    shutil.copytree(folder, "copy")
    return run_command
