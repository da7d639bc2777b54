"""Writes a record as JSON with a checksum. It is the same in the store and in a journal."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from ...plan.records import OPTIONAL_FACTS, SCORES, Record, Result

_RECORD = TypeAdapter(Record)
_SHARES = [name for name in SCORES if not name.endswith(("_loss", "_ap"))]  # a user's own `ap` may be any number


def encode(record: Record, **more: Any) -> str:
    """Returns one line of JSON, which starts with the further fields."""
    fields = {**more, "key": record.key, "status": record.status}
    if record.result and record.environment:
        fields["result"] = record.result.columns()
        fields["environment"] = asdict(record.environment)
        if record.diagnosis:
            fields["diagnosis"] = asdict(record.diagnosis)
    else:
        fields["error"] = record.error
    return json.dumps(with_checksum(fields))


def decode(text: bytes, checksummed: bool = True) -> Record | None:
    """Returns the record, or None if it is damaged.

    The journals of format 1 have no checksum, so in them only impossible numbers are noticed.
    """
    try:
        fields = json.loads(text)
        if (checksummed or "checksum" in fields) and fields.pop("checksum") != checksum(fields):
            return None
        if fields.get("result"):
            scores = fields["result"]
            others = {name: scores.pop(name) for name in ("best_epoch", "seconds", "by_distance")}
            others |= {name: scores.pop(name, None) for name in OPTIONAL_FACTS}
            fields["result"] = {**others, "scores": scores}
        record = _RECORD.validate_python({"status": "ok", **fields})
        is_whole = _is_possible(record.result) if record.result else record.status == "failed"
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    return record if is_whole else None


def _is_possible(result: Result) -> bool:
    """Says whether all shares lie between 0 and 1, and the test accuracy agrees with the counts by distance."""
    if "test_acc" not in result.scores:  # a regression's scores have no such bounds
        return "test_r2" in result.scores
    shares = [value or 0 for name, value in result.scores.items() if name in _SHARES]
    test_nodes = sum(nodes for _, nodes, _ in result.by_distance)
    correct_nodes = sum(correct for _, _, correct in result.by_distance)
    agrees = abs((result.scores["test_acc"] or 0) * test_nodes - correct_nodes) < 1e-6
    return agrees and all(0 <= share <= 1 + 1e-9 for share in shares)


def checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def with_checksum(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"checksum": checksum(fields)}
