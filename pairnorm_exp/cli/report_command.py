"""Defines the `pairnorm-report` command. It imports the slow libraries only after its arguments are checked."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..errors import ConfigError
from ..wording import nearest_keys
from .process import exit_with
from .release import release
from .words import folders_and_settings, items_of

if TYPE_CHECKING:
    from ..plan.config import ReportConfig

_KEYWORDS = {"null": None, "true": True, "false": False}
_SECTIONS = {"names": "report.names.gcn=Plain GCN", "only": "report.only.depth=[2,4]"}  # each with an example


def main() -> NoReturn:
    exit_with(_command)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pairnorm-report",
        description="Rebuilds tables, figures and report.html from run folders, without training.",
        usage="%(prog)s DIR [DIR ...] [report.KEY=VALUE ...] [select_over=KEYS] [-o OUT]",
        epilog="select_over, and any key of the report, change the run's own: report.title, layout, figures, columns, "
        "rows, only.KEY, baseline, against, bold, decimals, percent, show_depth, x, y and names.NAME. For example: "
        "pairnorm-report DIR report.columns=depth report.x=norm.scale 'report.names.gcn=Plain GCN'",
    )
    parser.add_argument("words", metavar="DIR", nargs="+", help="a run folder, or a folder of runs; several are joined")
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
    given, changes = folders_and_settings(args.words)
    if not given:
        raise ConfigError("Give a run folder, as in: pairnorm-report outputs/DATE/TIME report.columns=depth")
    folders = _without_untrained([folder for named in given for folder in _runs_in(named)])
    out = args.out
    if out is None:
        out = given[0] if folders == given[:1] else given[0] / "combined"
    rebuilds_in_place = len(folders) == 1 and folders[0].resolve() == out.resolve()
    if (out / "run.json").exists() and not rebuilds_in_place:
        raise ConfigError(f"--out {out} is a run folder, whose own tables would be lost. Choose another.")

    from ..report import write_report
    from ..study.store.locking import InUse, locked

    select_over = items_of(changes.pop("select_over")) if "select_over" in changes else None
    layout = _changed_layout(folders, changes)
    must_fit = bool(changes or (len(folders) > 1 and layout.baseline))  # a recorded layout otherwise gets a warning
    with ExitStack() as held:
        try:
            held.enter_context(locked(out))
        except InUse:
            if args.out or len(folders) > 1:
                raise
            out /= "partial"  # the run is about to write its own report
            held.enter_context(locked(out))
        report = write_report(folders, out, layout if must_fit else None, select_over)
    print(f"{report.text}\n", flush=True)
    print(report.whereabouts, file=sys.stderr)
    return 0


def _runs_in(folder: Path) -> list[Path]:
    """Returns the folder if it is a run, and otherwise all the runs below it."""
    from ..study.store.runfolder import run_folders_below

    return [folder] if (folder / "run.json").exists() else run_folders_below(folder) or [folder]


def _without_untrained(folders: list[Path]) -> list[Path]:
    """Leaves the runs of untrained networks out of a join with trained ones, where their scores would mislead."""
    from ..study.store.manifest import read_manifest

    untrained = [folder for folder in folders if read_manifest(folder).is_untrained]
    if untrained == folders:
        return folders
    for folder in untrained:
        print(f"Note: {folder} is left out, because its networks are untrained.", file=sys.stderr)
    return [folder for folder in folders if folder not in untrained]


def _changed_layout(folders: list[Path], changes: dict[str, str]) -> "ReportConfig":
    """Returns the folders' own report settings with these overrides applied."""
    from pydantic import TypeAdapter

    from ..plan.config import ReportConfig
    from ..plan.values import checked
    from ..study.select.results import report_of
    from ..study.store.manifest import read_manifest

    settings = asdict(report_of([read_manifest(folder) for folder in folders]))
    for key, text in changes.items():
        name, _, below = key.removeprefix("report.").partition(".")
        if name not in settings or (below and name not in _SECTIONS):
            raise _unknown_key(key, [f"report.{name}" for name in settings])
        if name in _SECTIONS and not below:
            if text not in ("{}", "null"):
                raise ConfigError(f"Give report.{name} key by key, as in: '{_SECTIONS[name]}'.")
            settings[name] = {}
        elif name in _SECTIONS:
            settings[name][below] = items_of(text) if name == "only" else text
        elif name == "rows":
            settings[name] = [] if text == "null" else items_of(text)
        else:
            settings[name] = int(text) if text.isdecimal() else _KEYWORDS.get(text.lower(), text)
    return checked(TypeAdapter(ReportConfig), settings, "report")


def _unknown_key(key: str, known: list[str]) -> ConfigError:
    nearest = nearest_keys(key, [*known, "select_over"])
    if nearest:
        return ConfigError(f"{key} is not a key. Did you mean {nearest[0]}?")
    return ConfigError(f"{key} cannot change without training. These can: select_over, {', '.join(known)}.")
