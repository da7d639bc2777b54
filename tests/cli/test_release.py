"""Checks what the commands say of their release."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT


@pytest.mark.parametrize("program", ["pairnorm", "pairnorm-predict", "pairnorm-report"])
def test_a_command_prints_our_version(program):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    printed = subprocess.check_output([Path(sys.executable).with_name(program), "--version"], text=True)
    assert printed == f"pairnorm-exp {version}\n"
