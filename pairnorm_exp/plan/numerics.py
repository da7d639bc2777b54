"""Says which code a trial runs, so that the store never answers with the result of other code.

`numerics.json` has a digest of each file of the package. `scripts/record-numerics` writes it, after it has seen the
plain path and the fast paths give the recorded numbers. While any file differs from that record, every trial has
another key, and `train/group.py` checks a fast path against the plain path before it uses it.
"""

import ast
import hashlib
import json
import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import PairNormError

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
# These folders only read finished trials, and no code that trains a trial imports them. Every other file is covered.
_AFTER_TRAINING = ("report/", "study/select/")
# An edit to the loop may take effect in any epoch, so no short check can show that a fast path still agrees with it.
TRAINING_LOOP = ("train/loop.py", "train/trainable.py", "train/objective.py", "train/descent.py", "train/best_epoch.py")


def version(targets: Iterable[str]) -> str:
    """Returns the part of a trial's key that names its numeric code. It is empty for the first release's numbers."""
    parts = [f"{target}@{VERSIONS[target]}" for target in sorted(VERSIONS.keys() & set(targets))]
    if not is_as_recorded():
        everything = json.dumps(_of_code(digests()), sort_keys=True)
        parts.append(f"edited~{_short_hash(everything.encode())}")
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


def note_on_edits() -> str | None:
    """Returns what a run tells its user about edited code, or None if the code is as recorded."""
    if is_as_recorded():
        return None
    if loop_is_edited():
        fast_paths = "The fast paths are off, because the training loop is among the edits."
    else:
        fast_paths = "A fast path is used where it agrees with the plain path for a few epochs."
    return (
        f"Built-in code has been edited ({', '.join(edited_files()[:3])}), so results of the earlier code are not "
        f"reused. {fast_paths} If the numbers are meant to stay, run scripts/record-numerics."
    )


def check_imported_code() -> None:
    """Refuses to go on if a module was imported after an edit that the trials' keys know nothing of."""
    for module in list(sys.modules):
        if module.startswith("pairnorm_exp.") and not _is_as_in_the_keys(module):
            raise PairNormError(f"{module} was edited after this run had planned its trials. Run the command again.")


@cache  # what has been imported stays as it is, whatever happens to its file later
def _is_as_in_the_keys(module: str) -> bool:
    path = Path(str(sys.modules[module].__file__))
    entry = digests().get(path.relative_to(_PACKAGE).as_posix()) if path.is_relative_to(_PACKAGE) else None
    if entry is None or not path.is_file():
        return True
    source = path.read_bytes()
    return entry.endswith(_short_hash(source)) or entry.startswith(digest(source))


def is_as_recorded() -> bool:
    """Says whether all the code that may change a trial's numbers is the recorded code."""
    return not edited_files()


def loop_is_edited() -> bool:
    """Says whether the plain training loop has been edited, in which case no fast path may stand in for it."""
    return any(name in TRAINING_LOOP for name in edited_files())


@cache
def edited_files() -> list[str]:
    """Returns the files whose code was changed, added or removed since the record was made."""
    recorded = _of_code(_recorded())
    present = _of_code(digests())
    return sorted(name for name in recorded.keys() | present.keys() if recorded.get(name) != present.get(name))


@cache
def digests() -> dict[str, str]:
    """Returns, by each covered file's path in the package, the `digest` of its code, a colon, and a hash of its bytes.

    Parsing the whole package would take most of a second. The second hash spares that for files that are unchanged.
    """
    recorded = _recorded()
    present = {}
    for path in sorted(_PACKAGE.rglob("*.py")):
        name = path.relative_to(_PACKAGE).as_posix()
        is_hidden = "/." in f"/{name}"  # as an editor's lock files and checkpoints are
        if is_hidden or name.startswith(_AFTER_TRAINING):
            continue
        source = path.read_bytes()
        of_bytes = _short_hash(source)
        is_unchanged = recorded.get(name, "").endswith(of_bytes)
        present[name] = recorded[name] if is_unchanged else f"{digest(source)}:{of_bytes}"
    return present


def _recorded() -> dict[str, str]:
    return json.loads(RECORD.read_bytes())


def _of_code(entries: dict[str, str]) -> dict[str, str]:
    return {name: entry.partition(":")[0] for name, entry in entries.items()}


def digest(source: bytes) -> str:
    """Returns a hash of the code that comments, docstrings, layout and the words of a raised error do not change."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # a half-written file must not stop the runs that never import it
        return _short_hash(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = [argument for argument in node.exc.args if not _is_text(argument)]
    return _short_hash(_as_text(tree).encode())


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


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
