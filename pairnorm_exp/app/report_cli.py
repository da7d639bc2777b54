"""The `pairnorm-report` command."""

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from ..errors import ConfigError
from .process import exit_with


def main() -> NoReturn:
    exit_with(_command)


def _command() -> int:
    parser = argparse.ArgumentParser(
        prog="pairnorm-report",
        description="Rebuilds tables, figures and report.html from run folders, without training.",
    )
    parser.add_argument(
        "folders", metavar="DIR", type=Path, nargs="+", help="a run or sweep folder; several are joined"
    )
    parser.add_argument(
        "-o", "--out", type=Path, help="where to write (default: DIR, or for several, combined/ in the first)"
    )
    args = parser.parse_args()
    out = args.out or (args.folders[0] if len(args.folders) == 1 else args.folders[0] / "combined")
    if (out / "run.json").exists() and [folder.resolve() for folder in args.folders] != [out.resolve()]:
        raise ConfigError(f"--out {out} is a run folder, whose own tables would be lost. Choose another.")
    from ..report import write_report

    print(f"{write_report(args.folders, out).text}\n", flush=True)
    print(f"Results and report.html are in {out}", file=sys.stderr)
    return 0
