"""Which numeric code a trial runs, so that the store never answers with the result of other code.

A correction raises its method's entry in `VERSIONS`. Any other edit is noticed too: `numerics.json` has a digest of
each definition as it was when `scripts/record-numerics` last saw every method give its recorded numbers.
"""

import ast
import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .config import Component
from .metrics import METRICS

# By `_target_`; 1 where absent. "plug-in" stands for all of the users' own.
VERSIONS: dict[str, int] = {}

RECORDED = Path(__file__).with_name("numerics.json")
_FILES = (
    "kernels/*.py",
    "nn/*.py",
    "train/**/*.py",
    *(f"data/{f}.py" for f in ("graph", "impute", "matrix", "missing", "prepare")),
)
_EVERY_TRIAL = ("prepare", "trainer_for", "train", "score", *(m.function.rpartition(".")[2] for m in METRICS.values()))


class Definition(NamedTuple):
    name: str
    digest: str
    mentions: frozenset[str]


def version(components: Sequence[Component]) -> str:
    """Empty for the first release's numerics, whose keys had no such part."""
    targets = {one.target if one.built_in else "plug-in" for one in components}
    raised = [f"{target}@{VERSIONS[target]}" for target in sorted(targets & VERSIONS.keys())]
    return " ".join(raised + [f"{place}~{definitions()[place].digest}" for place in edited(components)])


def digests() -> dict[str, str]:
    return {place: one.digest for place, one in definitions().items()}


def edited(components: Sequence[Component]) -> tuple[str, ...]:
    """The definitions that these components can reach and that are not as recorded."""
    own = any(not one.built_in and not one.target.startswith("torch") for one in components)  # it may call any
    return _edited(frozenset(one.target.rpartition(".")[2] for one in components if one.built_in), own)


def untouched(*prefixes: str) -> bool:
    """Whether the definitions whose `file:name` starts so are as recorded. If not, no fast path may stand in."""
    return not any(place.startswith(prefixes) for place in _differing())


@cache
def _differing() -> list[str]:
    recorded, known = json.loads(RECORDED.read_bytes()), definitions()
    return [place for place in recorded if place in known and known[place].digest != recorded[place]]


@cache
def _edited(names: frozenset[str], everything: bool) -> tuple[str, ...]:
    recorded, known = json.loads(RECORDED.read_bytes()), definitions()
    wanted = {*names, *_EVERY_TRIAL, *(known[place].name for place in recorded if everything and place in known)}
    reached: set[str] = set()
    while fresh := [place for place, one in known.items() if one.name in wanted and place not in reached]:
        reached.update(fresh)
        wanted.update(*(known[place].mentions for place in fresh))
    return tuple(sorted(place for place in reached if recorded.get(place) != known[place].digest))


@cache
def definitions() -> dict[str, Definition]:
    """The functions, classes and constants of the numeric code, by `file:name`."""
    package, found = Path(__file__).parents[1], {}
    for path in sorted(p for pattern in _FILES for p in package.glob(pattern) if p.name != "costs.py"):
        for node in ast.parse(path.read_bytes()).body:
            targets = getattr(node, "targets", [getattr(node, "target", node)])
            names = [n.id for t in targets if t is not node for n in ast.walk(t) if isinstance(n, ast.Name)]
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                names = [node.name]
            tokens = list(_tokens(node))
            digest = hashlib.sha256(" ".join(tokens).encode()).hexdigest()[:8]
            for name in names:
                found[f"{path.relative_to(package).as_posix()}:{name}"] = Definition(name, digest, frozenset(tokens))
    return found


def _tokens(node: Any) -> Iterator[str]:
    """The syntax less docstrings, annotations and messages. Unlike `ast.dump`, it is the same in every Python."""
    if isinstance(node, list):
        for one in node:
            yield from _tokens(one)
    elif not isinstance(node, ast.AST):
        yield from [] if node is None else [str(node)]
    elif not isinstance(node, ast.JoinedStr) and not isinstance(getattr(node, "value", None), str):
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield f"({type(node).__name__}"
            for field, value in ast.iter_fields(node):
                yield from _tokens(None if field in ("annotation", "returns", "exc") else value)
            yield ")"
    elif isinstance(node, ast.Constant):
        yield repr(node.value)
