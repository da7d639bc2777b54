"""Defines the `pairnorm-report` command. It imports the slow libraries only after its arguments are checked."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..errors import ConfigError
from .process import exit_with
from .release import release

if TYPE_CHECKING:
    from ..plan.config import ReportConfig

_KEYWORDS = {"null": None, "true": True, "false": False}


def main() -> NoReturn:
    exit_with(_command)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pairnorm-report",
        description="Rebuilds tables, figures and report.html from run folders, without training.",
        usage="%(prog)s DIR [DIR ...] [report.KEY=VALUE ...] [-o OUT]",
        epilog="Any key of the report changes the run's own: report.title, layout, figures, columns, baseline, "
        "percent, show_depth, x, y and names.NAME. For example: "
        "pairnorm-report DIR report.columns=depth report.x=norm.scale 'report.names.gcn=Plain GCN'",
    )
    parser.add_argument("words", metavar="DIR", nargs="+", help="a run or sweep folder; several are joined")
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        help="where to write (default: DIR; DIR/partial while its run goes on; for several, combined/ in the first)",
    )
    parser.add_argument("--version", action="version", version=release())
    return parser


def _command() -> int:
    args = _make_parser().parse_intermixed_args()
    changes = [word for word in args.words if _is_override(word)]
    folders = [Path(word) for word in args.words if word not in changes]
    if not folders:
        raise ConfigError("Give a run folder, as in: pairnorm-report outputs/DATE/TIME report.columns=depth")
    out = args.out
    if out is None:
        out = folders[0] if len(folders) == 1 else folders[0] / "combined"
    rebuilds_in_place = len(folders) == 1 and folders[0].resolve() == out.resolve()
    if (out / "run.json").exists() and not rebuilds_in_place:
        raise ConfigError(f"--out {out} is a run folder, whose own tables would be lost. Choose another.")

    from ..report import write_report
    from ..study.store.locking import InUse, locked

    layout = _changed_layout(folders, changes) if changes else None
    with ExitStack() as held:
        try:
            held.enter_context(locked(out))
        except InUse:
            if args.out or len(folders) > 1:
                raise
            out /= "partial"  # the run is about to write its own report
            held.enter_context(locked(out))
        report = write_report(folders, out, layout)
    print(f"{report.text}\n", flush=True)
    print(report.whereabouts, file=sys.stderr)
    return 0


def _is_override(word: str) -> bool:
    """Says whether a word is KEY=VALUE, and not a folder that has = in its name."""
    key, equals, _ = word.partition("=")
    return bool(equals) and not Path(word).exists() and "/" not in key


def _changed_layout(folders: list[Path], changes: list[str]) -> "ReportConfig":
    """Returns the folders' own report settings with these overrides applied."""
    from pydantic import TypeAdapter

    from ..plan.config import ReportConfig
    from ..plan.values import checked
    from ..study.select.results import report_of
    from ..study.store.manifest import read_manifest

    settings = asdict(report_of([read_manifest(folder) for folder in folders]))
    allowed = ", ".join(f"report.{name}" for name in settings)
    for change in changes:
        key, _, value = change.partition("=")
        name = key.removeprefix("report.")
        if name.startswith("names."):
            settings["names"][name.removeprefix("names.")] = value
            continue
        if name == "names":
            raise ConfigError("Give the names one by one, as in: 'report.names.gcn=Plain GCN'.")
        if name not in settings:
            if key.startswith("report."):
                raise ConfigError(f"{key} is not a key. These are: {allowed}.")
            raise ConfigError(f"{key} cannot change without training. These can: {allowed}.")
        settings[name] = _KEYWORDS.get(value.lower(), value)
    return checked(TypeAdapter(ReportConfig), settings, "report")
