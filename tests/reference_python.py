"""Makes docs/reference/python.md from the docstrings of the public names. scripts/rebuild-docs runs this file."""

import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import pairnorm_exp
from pairnorm_exp.cli.saved import Run
from pairnorm_exp.train import interface

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "python.md"

_INTRODUCTION = """\
# Python API

Import these names from `pairnorm_exp`, unless a section says otherwise. They keep working in later releases.
Submodules that the manual does not name may change. This page is generated from the docstrings.
"""
SECTIONS = {
    "Sweeps and run folders": ["run", "load_run", "Run", "PairNormError", "PairNormWarning"],
    "Estimators": ["NodeClassifier", "NodeRegressor"],
    "Layers": ["PairNorm", "PairNormSI", "PairNormSCS"],
    "Oversmoothing": [
        "diagnose",
        "plot_layers",
        "row_diff",
        "col_diff",
        "tpsd",
        "dirichlet_energy",
        "mean_average_distance",
        "effective_rank",
        "numerical_rank",
    ],
    "Training procedures": ["Procedure", "Fit", "validation_score", "NotFinite"],
}
_SECTION_NOTES = {
    "Oversmoothing": "The measures take h: (nodes, width).",
    "Training procedures": "Import these from `pairnorm_exp.train.interface`.",
}
_DESCRIBED_BY_ANOTHER = {"NodeRegressor"}  # its docstring refers to NodeClassifier for its arguments and methods
_NOT_CALLED_BY_USERS = {"PairNormWarning", "Run", "PairNormError", "Procedure"}
_LIST_IN_A_DOCSTRING = re.compile(r"^(?P<title>Args|Attributes):\n(?P<entries>(?:    .*\n?)+)", re.MULTILINE)
_LIST_TITLES = {"Args": "Arguments", "Attributes": "Attributes"}
_CODE_IN_A_DOCSTRING = re.compile(r"(?<=\n\n)(?:    .*\n?)+")
_CODE_WIDTH = 100


def _object_named(name):
    if name == "Run":
        return Run
    return getattr(pairnorm_exp if name in pairnorm_exp.__all__ else interface, name)


def _call(name, function):
    """Returns the signature without its annotations, and without `self`."""
    signature = inspect.signature(function)
    parameters = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    call = f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"
    return f"```text\n{textwrap.fill(call, _CODE_WIDTH, subsequent_indent='    ')}\n```"


def _markdown(documented):
    def as_list(match):
        entries = re.split(r"\n(?=\S)", textwrap.dedent(match["entries"]).strip())
        items = [re.sub(r"^(.+?):", r"- `\1`:", " ".join(entry.split())) for entry in entries]
        return "\n".join([f"{_LIST_TITLES[match['title']]}:\n", *items, ""])

    assert documented.__doc__, f"{documented} has no docstring."
    text = _LIST_IN_A_DOCSTRING.sub(as_list, inspect.cleandoc(documented.__doc__))
    return _CODE_IN_A_DOCSTRING.sub(lambda code: f"```text\n{textwrap.dedent(code[0]).strip()}\n```\n", text).strip()


def _members(cls):
    """Yields a block for each public method and property that our own classes define."""
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("pairnorm_exp")]
    members = {name: member for base in ours for name, member in vars(base).items()}
    for name, member in members.items():
        is_torch_method = name in ("forward", "extra_repr")
        is_made_by_sklearn = name.endswith("_request")
        if name.startswith("_") or is_torch_method or is_made_by_sklearn:
            continue
        if isinstance(member, property | cached_property):
            yield f"#### {cls.__name__}.{name}\n\n{_markdown(member)}"
        elif inspect.isfunction(member) or isinstance(member, classmethod):
            method = getattr(cls, name)
            yield f"#### {cls.__name__}.{name}\n\n{_call(name, method)}\n\n{_markdown(method)}"


def _blocks(name):
    documented = _object_named(name)
    yield f"### {name}"
    if name not in _NOT_CALLED_BY_USERS | _DESCRIBED_BY_ANOTHER:
        yield _call(name, documented)
    yield _markdown(documented)
    if inspect.isclass(documented) and not dataclasses.is_dataclass(documented) and name not in _DESCRIBED_BY_ANOTHER:
        yield from _members(documented)


def page_text():
    blocks = [_INTRODUCTION.strip()]
    for title, names in SECTIONS.items():
        blocks.append(f"## {title}")
        if title in _SECTION_NOTES:
            blocks.append(_SECTION_NOTES[title])
        for name in names:
            blocks += _blocks(name)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page_text(), "utf-8")
