"""A record as checksummed JSON, the same in the store and in a journal."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from ..plan.records import Record, Result

_RECORD = TypeAdapter(Record)


def encode(record: Record, **more: Any) -> str:
    fields = {**more, "key": record.key, "status": record.status}
    if record.result and record.environment:
        fields |= {"result": record.result.columns(), "environment": asdict(record.environment)}
        fields |= {"diagnosis": asdict(record.diagnosis)} if record.diagnosis else {}
    else:
        fields["error"] = record.error
    return json.dumps({**fields, "checksum": checksum(fields)})


def decode(text: bytes, checksummed: bool = True) -> Record | None:
    """None if it is damaged. The journals of format 1 have no checksum, so there only the impossible is noticed."""
    try:
        fields = json.loads(text)
        if (checksummed or "checksum" in fields) and fields.pop("checksum") != checksum(fields):
            return None
        if scores := fields.get("result"):
            fixed = {name: scores.pop(name) for name in ("best_epoch", "seconds", "by_distance")}
            fields["result"] = {**fixed, "scores": scores}
        record = _RECORD.validate_python({"status": "ok", **fields})
        return record if (_possible(record.result) if record.result else record.status == "failed") else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def _possible(result: Result) -> bool:
    shares = [value for name, value in result.scores.items() if name.endswith(("_acc", "_f1", "_auc"))]
    nodes, correct = (sum(row[i] for row in result.by_distance) for i in (1, 2))
    agrees = abs((result.scores["test_acc"] or 0) * nodes - correct) < 1e-6
    return agrees and all(0 <= (share or 0) <= 1 + 1e-9 for share in shares)


def checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
