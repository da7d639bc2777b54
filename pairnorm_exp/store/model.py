"""A saved model: `model/` in a run folder. JSON, safetensors and LightGBM's text; nothing is pickled.

model.json describes it and holds the SHA-256 of each other file.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import TypeAdapter
from torch import Tensor

from ..errors import DataError
from ..plan.records import Layout
from ..plan.trial import Trial
from ..train.interface import State
from .disk import write_whole
from .encoding import checksum
from .fits import plain
from .runfolder import MODEL

FORMAT = 1
PYTHON = "python"  # the folder of the plug-ins' source


@dataclass(frozen=True)
class Nodes:
    """The graph that the model was trained on."""

    ids: list[str]
    parts: list[str]  # train, val, test, unused or unlabelled
    labels: list[int]  # of the train nodes; -1 elsewhere


@dataclass(frozen=True)
class Description:
    name: str
    classes: list[str]
    features: int
    layout: Layout | None
    members: list[Trial]
    mixture: dict[str, Any] | None  # an ensemble's calibration and weights, a row per member
    scale: float  # these two calibrate the logits
    bias: list[float]
    files: dict[str, str] = field(default_factory=dict)
    format: int = FORMAT


@dataclass(frozen=True)
class SavedModel:
    description: Description
    nodes: Nodes
    scalers: list[Tensor]  # for each member
    states: list[State]


_DESCRIPTION, _NODES = TypeAdapter(Description), TypeAdapter(Nodes)


def write_model(run_folder: Path, model: SavedModel, source: dict[str, bytes]) -> None:
    files = {"nodes.json": _NODES.dump_json(model.nodes)} | {f"{PYTHON}/{name}": one for name, one in source.items()}
    for number, (scaler, state) in enumerate(zip(model.scalers, model.states, strict=True)):
        tensors = {f"state.{name}": plain(one) for name, one in state.items() if not isinstance(one, str)}
        files[f"{number}.safetensors"] = safetensors.torch.save(tensors | {"scaler": scaler})
        files |= {f"{number}.{name}.txt": one.encode() for name, one in state.items() if isinstance(one, str)}
    for name, content in files.items():
        write_whole(run_folder / MODEL / name, content)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    fields = _DESCRIPTION.dump_python(replace(model.description, files=digests), mode="json")
    write_whole(run_folder / MODEL / "model.json", json.dumps(fields | {"checksum": checksum(fields)}, indent=1))


def model_folder(folder: Path) -> Path:
    """A run folder's `model/`, or the folder itself if that is one."""
    for candidate in (folder / MODEL, folder):
        if (candidate / "model.json").is_file():
            return candidate
    raise DataError(
        f"{folder} holds no saved model ({MODEL}/model.json). Train one with predict=true or save=true; "
        "if that cannot save the model, it says why."
    )


def read_model(folder: Path) -> SavedModel:
    """folder: as `model_folder` gives it."""
    description, files = _description(folder / "model.json"), {}
    for name, digest in description.files.items():
        try:
            files[name] = (folder / name).read_bytes()
        except OSError as error:
            raise _damaged(folder / name, error.strerror) from error
        if hashlib.sha256(files[name]).hexdigest() != digest:
            raise _damaged(folder / name, "its checksum is wrong")
    scalers, states = [], list[State]()
    for number in range(len(description.members)):
        tensors = safetensors.torch.load(files[f"{number}.safetensors"])
        scalers.append(tensors.pop("scaler"))
        texts = {name: one for name, one in files.items() if name.startswith(f"{number}.") and name.endswith(".txt")}
        states.append({name.removeprefix("state."): one for name, one in tensors.items()})
        states[-1] |= {name.split(".")[1]: one.decode() for name, one in texts.items()}
    return SavedModel(description, _NODES.validate_json(files["nodes.json"]), scalers, states)


def _description(path: Path) -> Description:
    try:
        fields = json.loads(path.read_bytes())
        if (written := int(fields["format"])) <= FORMAT:
            if fields.pop("checksum") != checksum(fields):
                raise _damaged(path, "its checksum is wrong")
            return _DESCRIPTION.validate_python(fields)
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(path, "it cannot be read") from error
    raise DataError(f"{path} has format {written}; this release reads up to {FORMAT}. Upgrade pairnorm-exp.")


def _damaged(path: Path, cause: str | None) -> DataError:
    return DataError(f"{path} is damaged or absent ({cause}). Copy the model again, or train it again.")
