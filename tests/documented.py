"""Finds the examples in the manual, the help, the comments of conf/ and the docstrings."""

import ast
import re
import textwrap
from typing import NamedTuple

from support import ROOT

import pairnorm_exp

_GENERATED = ("keys.md", "python.md")  # their examples are found in the comments and docstrings themselves
_PIECE = re.compile(
    r"^ *```(?P<language>\w*)\n(?P<listing>(?s:.*?))^ *```"
    r"|^[# ]*(?P<command>pairnorm[\w-]* (?=[^\s`][^`\n]*(?:=| --))(?:.*\\\n)*.*)"
    r"|`(?P<inline>[^`]+)`",
    re.MULTILINE,
)
_LISTING_IN_A_DOCSTRING = re.compile(r"(?<=\n\n)(?:    .*\n?)+")
_WHOLE_COMMAND = re.compile(r"pairnorm .+|pairnorm-\w+ [^-].*")
_PLACEHOLDER = re.compile(r"\b(DIR|FILE|NAME|KEY|VALUE|OUT|RUN_FOLDER)\b|\.\.\.")
_CALL = re.compile(rf"({'|'.join(pairnorm_exp.__all__)})\([^)].*")
_OVERRIDES = re.compile(r"""(?P<keyword>overrides=)?(\[["'][^"']+=.*\]|\{["'].*\})""")


class Example(NamedTuple):
    kind: str  # sh, python, or expression for one that stands inside a sentence
    code: str


def all_examples():
    """Returns the examples of each file that has any, in their order, by the file's path."""
    pages = [page for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")) if page.name not in _GENERATED]
    files = [*pages, ROOT / "pairnorm_exp/cli/help.txt", *ROOT.glob("conf/**/*.yaml")]
    texts = {path: path.read_text("utf-8") for path in files if path.name != "CHANGELOG.md"}  # it shows old commands
    texts |= {path: _docstrings_as_markdown(path) for path in ROOT.glob("pairnorm_exp/**/*.py")}
    found = {path: examples_in(text, of_estimators="estimator" in path.name) for path, text in sorted(texts.items())}
    return {path.relative_to(ROOT).as_posix(): examples for path, examples in found.items() if examples}


def examples_in(text, of_estimators=False):
    """Returns a text's examples. A bare list of overrides is for `run`, unless the text is about the estimators."""
    examples = []
    for piece in _PIECE.finditer(text):
        if piece["language"] in ("sh", "python"):
            examples.append(Example(piece["language"], textwrap.dedent(piece["listing"])))
        elif piece["command"]:
            examples.append(Example("sh", piece["command"]))
        elif piece["inline"]:
            examples.append(_inline_example(" ".join(piece["inline"].split()), of_estimators))
    return list(filter(None, examples))


def _inline_example(code, of_estimators):
    """Returns None for a mere mention, such as `run()`, `run(data=)` or a command with a placeholder."""
    if _WHOLE_COMMAND.fullmatch(code) and not _PLACEHOLDER.search(code):
        return Example("sh", code)
    overrides = _OVERRIDES.fullmatch(code)
    if overrides:
        is_for_estimator = of_estimators or overrides["keyword"]
        code = f"NodeClassifier(edges, overrides={overrides[2]})" if is_for_estimator else f"run({code})"
    if _CALL.fullmatch(code) and not re.search(r"=[,)]", code):
        return Example("expression", code.replace("[...]", "[]"))
    return None


def _docstrings_as_markdown(path):
    kinds = ast.Module | ast.ClassDef | ast.FunctionDef
    nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, kinds)]
    text = "\n\n".join(filter(None, map(ast.get_docstring, nodes)))
    return _LISTING_IN_A_DOCSTRING.sub(_fenced, text)


def _fenced(listing):
    language = "sh" if listing[0].lstrip().startswith("pairnorm") else "python"
    return f"```{language}\n{listing[0].rstrip()}\n```\n"
