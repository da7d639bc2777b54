"""assessment.json says how the chosen model did on the test nodes, in more detail than a trial's result has."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from ..errors import DataError
from ..plan.records import Assessment
from .disk import write_whole
from .encoding import checksum, with_checksum

FORMAT = 1
NAME = "assessment.json"
_ASSESSMENT = TypeAdapter(Assessment)


def write_assessment(folder: Path, assessment: Assessment) -> None:
    fields = {"format": FORMAT, **_ASSESSMENT.dump_python(assessment, mode="json")}
    write_whole(folder / NAME, json.dumps(with_checksum(fields)))


def read_assessment(folder: Path) -> Assessment | None:
    """Returns None for a run that chose no single model."""
    if not (folder / NAME).exists():
        return None
    try:
        fields = json.loads((folder / NAME).read_bytes())
        if fields.pop("checksum") != checksum(fields):
            raise ValueError("its checksum is wrong")
        return _ASSESSMENT.validate_python(fields)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f"{folder / NAME} is damaged. Delete it, or run the sweep's command again.") from error
