"""A saved model is the folder `model/` of a run. It holds JSON, safetensors and LightGBM's text, and no pickle.

model.json describes it, and holds the SHA-256 of each other file.
"""

import hashlib
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor

from ..data.target import are_numbers, only_labels_where
from ..errors import DataError
from ..plan.records import Interval, Layout
from ..plan.trial import StoredForm, Trial
from ..tables.text import Vocabulary
from ..train.ensemble import FittedEnsemble
from ..train.fitted import FittedMethod, FittedModel
from .encoding import checksum, with_checksum
from .fits import storable
from .replacing import outgoing, replace_folder
from .runfolder import MODEL

# Format 2 adds the kinds that the user declared for columns, the labels' type, and the labels of unused nodes. Each has
# a default that does what format 1 did. Format 3 adds relations, times, vocabularies and regression in the same way.
FORMAT = 3
PYTHON = "python"  # the folder of the plug-ins' source


@dataclass(frozen=True)
class Nodes:
    """The nodes of the graph that the model was trained on."""

    ids: list[str]
    parts: list[str]  # train, val, test, unused or unlabelled
    labels: list[int]  # -1 for the validation and test nodes, and for those without a label
    numbers: list[float | None] | None = None  # a regression has these in place of `labels`, with None for -1

    @classmethod
    def of(cls, ids: list[str], parts: list[str], y: Tensor) -> "Nodes":
        if not are_numbers(y):
            return cls(ids, parts, labels=y.tolist())
        return cls(ids, parts, labels=[], numbers=[None if math.isnan(number) else number for number in y.tolist()])

    @property
    def y(self) -> Tensor:
        """The labels as a `Dataset` holds them."""
        if self.numbers is None:
            return torch.tensor(self.labels)
        return torch.tensor([math.nan if number is None else number for number in self.numbers])

    @property
    def train_labels(self) -> Tensor:
        """The labels that the model was trained with, and none for all other nodes."""
        return only_labels_where(torch.tensor([part == "train" for part in self.parts]), self.y)


@dataclass(frozen=True)
class SavedModel:
    """A fitted model, with all that it takes to score a user's tables with it."""

    name: str
    fitted: FittedModel
    classes: list[str]
    features: int
    layout: Layout | None
    nodes: Nodes
    scale: float  # this and the bias calibrate the logits
    bias: list[float]
    interval: Interval | None = None  # of a regression
    vocabularies: list[Vocabulary] = field(default_factory=list)  # one for each text column

    @property
    def outputs(self) -> int:
        """The number of logits for each node. A regression has no classes, and one number."""
        return len(self.classes) or 1


@dataclass(frozen=True)
class _Description:
    """The content of model.json."""

    name: str
    classes: list[str]
    features: int
    layout: Layout | None
    members: list[StoredForm]
    mixture: dict[str, Any] | None  # an ensemble's calibration and weights, with a row for each member
    scale: float
    bias: list[float]
    interval: Interval | None = None
    files: dict[str, str] = field(default_factory=dict)
    format: int = FORMAT


_DESCRIPTION = TypeAdapter(_Description)
_NODES = TypeAdapter(Nodes)


def write_model(run_folder: Path, model: SavedModel, source: dict[str, bytes]) -> None:
    """Saves the model, without the members that have no weight. An earlier model stays until this one is complete.

    Args:
        source: the plug-ins' files, by their path.
    """
    members = [member for member, _ in model.fitted.weighted_members()]
    files = {"nodes.json": _NODES.dump_json(model.nodes)}
    files |= {f"{PYTHON}/{name}": content for name, content in source.items()}
    for number, member in enumerate(members):
        files |= _member_files(number, member)
    for number, vocabulary in enumerate(model.vocabularies):
        files |= _vocabulary_files(number, vocabulary)
    description = _Description(
        name=model.name,
        classes=model.classes,
        features=model.features,
        layout=model.layout,
        members=[member.trial.stored_form for member in members],
        mixture=_mixture_rows(model.fitted),
        scale=model.scale,
        bias=model.bias,
        interval=model.interval,
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    )
    fields = _DESCRIPTION.dump_python(description, mode="json")
    files["model.json"] = json.dumps(with_checksum(fields), indent=1).encode()
    replace_folder(run_folder / MODEL, files, superseded=_listed_files(run_folder / MODEL))


def _listed_files(folder: Path) -> set[Path]:
    """Returns the files of the model that is saved in this folder, by their path below it."""
    try:
        return {Path(name) for name in json.loads((folder / "model.json").read_bytes())["files"]}
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def _member_files(number: int, member: FittedMethod) -> dict[str, bytes]:
    tensors = {"scaler": member.scaler}
    texts = {}
    for name, value in (member.state or {}).items():
        if isinstance(value, str):
            texts[f"{number}.{name}.txt"] = value.encode()
        else:
            tensors[f"state.{name}"] = storable(value)
    return {f"{number}.safetensors": safetensors.torch.save(tensors), **texts}


def _vocabulary_files(number: int, vocabulary: Vocabulary) -> dict[str, bytes]:
    tensors = {"idf": torch.from_numpy(vocabulary.idf), "axes": torch.from_numpy(vocabulary.axes)}
    return {
        f"text{number}.json": json.dumps(vocabulary.words).encode(),
        f"text{number}.safetensors": safetensors.torch.save(tensors),
    }


def _vocabulary(number: int, files: dict[str, bytes]) -> Vocabulary:
    tensors = safetensors.torch.load(files[f"text{number}.safetensors"])
    words = json.loads(files[f"text{number}.json"])
    return Vocabulary(words=words, idf=tensors["idf"].numpy(), axes=tensors["axes"].numpy())


def _mixture_rows(fitted: FittedModel) -> dict[str, Any] | None:
    if not isinstance(fitted, FittedEnsemble):
        return None
    has_weight = fitted.mixture.weights > 0
    return {name: rows[has_weight].tolist() for name, rows in fitted.mixture._asdict().items()}


def model_folder(folder: Path) -> Path:
    """Returns a run folder's `model/`, or the folder itself if that is a saved model."""
    for candidate in (folder / MODEL, folder, outgoing((folder / MODEL).resolve())):
        if (candidate / "model.json").is_file():
            return candidate
    raise DataError(
        f"{folder} holds no saved model ({MODEL}/model.json). Train one with predict=true or save=true; "
        "if that cannot save the model, it says why."
    )


def read_model(folder: Path) -> SavedModel:
    """Reads the folder that `model_folder` returns, and refuses it if any file is damaged."""
    description = _read_description(folder / "model.json")
    files = {name: _read_checked(folder / name, digest) for name, digest in description.files.items()}
    members = [_member(number, stored, files) for number, stored in enumerate(description.members)]
    fitted: FittedModel = members[0]
    if description.mixture is not None:
        state = {name: torch.tensor(rows, dtype=torch.float64) for name, rows in description.mixture.items()}
        fitted = FittedEnsemble(members=members, state=state)
    text_columns = sum(feature.text for feature in description.layout.features) if description.layout else 0
    return SavedModel(
        name=description.name,
        fitted=fitted,
        classes=description.classes,
        features=description.features,
        layout=description.layout,
        nodes=_NODES.validate_json(files["nodes.json"]),
        scale=description.scale,
        bias=description.bias,
        interval=description.interval,
        vocabularies=[_vocabulary(number, files) for number in range(text_columns)],
    )


def _member(number: int, stored: StoredForm, files: dict[str, bytes]) -> FittedMethod:
    tensors = safetensors.torch.load(files[f"{number}.safetensors"])
    scaler = tensors.pop("scaler")
    state: dict[str, Any] = {name.removeprefix("state."): tensor for name, tensor in tensors.items()}
    for name, content in files.items():
        if name.startswith(f"{number}.") and name.endswith(".txt"):
            state[name.removeprefix(f"{number}.").removesuffix(".txt")] = content.decode()
    return FittedMethod(trial=Trial.from_stored(stored), scaler=scaler, state=state)


def _read_checked(path: Path, digest: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise _damaged(path, error.strerror) from error
    if hashlib.sha256(content).hexdigest() != digest:
        raise _damaged(path, "its checksum is wrong")
    return content


def _read_description(path: Path) -> _Description:
    try:
        fields = json.loads(path.read_bytes())
        its_format = int(fields["format"])
        if its_format > FORMAT:
            raise DataError(f"{path} has format {its_format}; this release reads up to {FORMAT}. Upgrade pairnorm-exp.")
        if fields.pop("checksum") != checksum(fields):
            raise _damaged(path, "its checksum is wrong")
        return _DESCRIPTION.validate_python(fields)
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(path, "it cannot be read") from error


def _damaged(path: Path, cause: str | None) -> DataError:
    return DataError(f"{path} is damaged or absent ({cause}). Copy the model again, or train it again.")
