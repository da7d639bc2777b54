"""The `pairnorm-report` command."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..errors import ConfigError
from .process import exit_with

if TYPE_CHECKING:
    from ..plan.config import ReportConfig


def main() -> NoReturn:
    exit_with(_command)


def _command() -> int:
    parser = argparse.ArgumentParser(
        prog="pairnorm-report",
        description="Rebuilds tables, figures and report.html from run folders, without training.",
        usage="%(prog)s DIR [DIR ...] [report.KEY=VALUE ...] [-o OUT]",
        epilog="report.layout, report.columns, report.baseline, report.percent, report.title and report.figures "
        "change the run's own, as in: pairnorm-report DIR report.columns=depth report.baseline=gcn",
    )
    parser.add_argument("words", metavar="DIR", nargs="+", help="a run or sweep folder; several are joined")
    parser.add_argument(
        "-o", "--out", type=Path, help="where to write (default: DIR, or for several, combined/ in the first)"
    )
    args = parser.parse_intermixed_args()
    changes = [word for word in args.words if "=" in word and not Path(word).exists() and "/" not in word.split("=")[0]]
    if not (folders := [Path(word) for word in args.words if word not in changes]):
        raise ConfigError("Give a run folder, as in: pairnorm-report outputs/DATE/TIME report.columns=depth")
    out = args.out or (folders[0] if len(folders) == 1 else folders[0] / "combined")
    if (out / "run.json").exists() and [folder.resolve() for folder in folders] != [out.resolve()]:
        raise ConfigError(f"--out {out} is a run folder, whose own tables would be lost. Choose another.")
    from ..report import write_report

    layout = _changed(folders[0], changes) if changes else None
    print(f"{write_report(folders, out, layout).text}\n", flush=True)
    print(f"Results and report.html are in {out}", file=sys.stderr)
    return 0


def _changed(folder: Path, changes: list[str]) -> "ReportConfig":
    from pydantic import TypeAdapter

    from ..plan.config import ReportConfig
    from ..plan.values import checked
    from ..store.manifest import read_manifest

    settings = asdict(read_manifest(folder).report)
    for key, _, value in (change.partition("=") for change in changes):
        if (name := key.removeprefix("report.")) not in settings:
            cause = "is not a key. These are" if name != key else "cannot change without training. These can"
            raise ConfigError(f"{key} {cause}: report.{', report.'.join(settings)}.")
        settings[name] = {"null": None, "true": True, "false": False}.get(value.lower(), value)
    return checked(TypeAdapter(ReportConfig), settings, "report")
