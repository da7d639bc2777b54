"""Says which numeric code a trial runs, so that the store never answers with the result of other code.

`numerics.json` has one digest for each numeric file. `scripts/record-numerics` writes it, after it has seen the plain
path and the fast paths give the recorded numbers. While any file differs from that record, every trial has another
key, and the fast paths are off.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

# A correction that is meant to change a method's numbers raises its version here, which retires its stored trials.
# The keys are the first names of `_target_`s, and "plug-in" stands for all the users' own. An unlisted version is 1.
VERSIONS: dict[str, int] = {
    "pairnorm_exp.train.ensemble.combine": 2,  # a member that is no better than the base rates gets no weight
    "pairnorm_exp.train.methods.label_gnn.LabelGNN": 2,  # a width that is given is no longer raised for many classes
}
# A model that was saved under an earlier version of its model, norm or filling gets a warning. If only the training has
# changed, and such a model predicts as it did, list the new version here too, and the warning ends.
PREDICT_AS_BEFORE: dict[str, int] = {"pairnorm_exp.train.methods.label_gnn.LabelGNN": 2}

RECORD = Path(__file__).with_name("numerics.json")
_EDIT_MARK = re.compile(r"~[0-9a-f]+")
_PACKAGE = Path(__file__).parents[1]
_NUMERIC_FILES = (
    "kernels/*.py",
    "data/graph.py",
    "data/impute.py",
    "data/matrix.py",
    "data/missing.py",
    "data/prepare.py",
    "data/target.py",
    "data/union.py",
    "nn/*.py",
    "measures/*.py",
    "train/**/*.py",
    "tabular/methods/*.py",
)


def version(targets: Iterable[str]) -> str:
    """Returns the part of a trial's key that names its numeric code. It is empty for the first release's numbers."""
    parts = [f"{target}@{VERSIONS[target]}" for target in sorted(VERSIONS.keys() & set(targets))]
    if not is_as_recorded():
        everything = json.dumps(digests(), sort_keys=True)
        parts.append(f"edited~{_short_hash(everything)}")
    return " ".join(parts)


def changes_since(trained_with: str, targets: Iterable[str]) -> list[str]:
    """Returns a clause for each way in which the code may now predict otherwise than that which trained a model.

    Args:
        trained_with: what `version` returned for these targets then.
    """
    clauses = []
    versions_then = dict(re.findall(r"(\S+)@(\d+)", trained_with))
    for target in sorted(set(targets)):
        then = int(versions_then.get(target, 1))
        now = VERSIONS.get(target, 1)
        predicts_as_before = then < now and PREDICT_AS_BEFORE.get(target) == now
        if then != now and not predicts_as_before:
            clauses.append(f"{target} had version {then}, and now has {now}")
    edits_then = _EDIT_MARK.findall(trained_with)
    if edits_then != _EDIT_MARK.findall(version([])):
        if not is_as_recorded():
            clauses.append(f"numeric code has been edited ({', '.join(edited_files()[:3])})")
        else:
            clauses.append("it was trained with edited numeric code")
    return clauses


def is_as_recorded() -> bool:
    """Says whether the numeric code is the recorded code. If it is not, no fast path may stand in for it."""
    return not edited_files()


@cache
def edited_files() -> list[str]:
    """Returns the numeric files that were changed, added or removed since the record was made."""
    recorded, present = json.loads(RECORD.read_bytes()), digests()
    return sorted(name for name in recorded.keys() | present.keys() if recorded.get(name) != present.get(name))


@cache
def digests() -> dict[str, str]:
    """Returns the digest of each numeric file, by its path in the package."""
    paths = sorted(path for pattern in _NUMERIC_FILES for path in _PACKAGE.glob(pattern))
    return {path.relative_to(_PACKAGE).as_posix(): digest(path.read_bytes()) for path in paths}


def digest(source: bytes) -> str:
    """Returns a hash of the code that comments, docstrings and layout do not change."""
    return _short_hash(_as_text(ast.parse(source)))


def _as_text(node: Any) -> str:
    """Writes out a syntax tree. Unlike `ast.dump`, it gives the same text in every version of Python."""
    if isinstance(node, list):
        return "[" + ",".join(_as_text(child) for child in node if not _is_docstring(child)) + "]"
    if isinstance(node, ast.AST):
        # Later versions of Python have more fields, which are empty in code that the earlier ones can read.
        fields = [f"{name}={_as_text(value)}" for name, value in ast.iter_fields(node) if value not in (None, [])]
        return f"{type(node).__name__}({','.join(fields)})"
    return ascii(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
