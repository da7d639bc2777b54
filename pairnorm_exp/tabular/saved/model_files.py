"""A saved model is the folder `model/` of a run. It holds JSON, safetensors and LightGBM's text, and no pickle.

model.json describes it, and holds the SHA-256 of each other file. `memory_files.py` has the folder beside it.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor

from ...errors import DataError
from ...plan.moved import with_present_names
from ...plan.trial import StoredForm, Trial
from ...study.store.assessment import Expectation
from ...study.store.encoding import checksum, with_checksum
from ...study.store.fits import storable
from ...study.store.replacing import MODEL_INDEX, outgoing
from ...study.store.runfolder import MODEL
from ...train.ensemble import FittedEnsemble
from ...train.fitted import FittedMethod, FittedModel
from ...train.lone_nodes import NormStatistics
from ..reading.layout import Layout
from ..reading.text import Vocabulary
from ..trust.interval import Interval, Margins
from .memory import Nodes, TrainedOn
from .model import SavedModel, Situation, TypicalValues

# Format 2 adds the kinds that the user declared for columns, the labels' type, and the labels of unused nodes. Each has
# a default that does what format 1 did. Format 3 adds relations, times, vocabularies and regression in the same way.
# Format 4 adds the situations, the statistics of PairNorm and the columns' typical values. Format 5 adds each
# vocabulary's tokenizer, the offsets of large numbers, the edges' times, and whether a label was negative. It
# has the scores to expect, and leaves nodes.json to the memory.
FORMAT = 5
PYTHON = "python"  # the folder of the plug-ins' source
NODES_FILE = "nodes.json"
_TYPICAL = "typical.safetensors"

Index = TypeVar("Index")


@dataclass(frozen=True)
class _SituationDescription:
    """A situation in model.json."""

    members: list[int]  # their places among the model's
    mixture: dict[str, Any] | None
    scale: float
    bias: list[float]
    margins: Margins | None


@dataclass(frozen=True)
class _Description:
    """The content of model.json."""

    name: str
    classes: list[str]
    features: int
    layout: Layout | None
    members: list[StoredForm]
    mixture: dict[str, Any] | None  # an ensemble's calibration and weights, with a row for each of the first members
    scale: float
    bias: list[float]
    interval: Interval | None = None
    situations: dict[str, _SituationDescription] = field(default_factory=dict)
    reads_labels: bool | None = None
    offsets: list[float] | None = None
    expected: Expectation | None = None
    expectations: list[Expectation] = field(default_factory=list)
    has_negative_val_label: bool = False  # with nodes.json elsewhere, a negative train label counts too
    trained_on: TrainedOn | None = None  # None beside nodes.json
    files: dict[str, str] = field(default_factory=dict)
    format: int = FORMAT


_DESCRIPTION = TypeAdapter(_Description)
NODES = TypeAdapter(Nodes)


def model_files(
    model: SavedModel, source: Mapping[str, bytes], more: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    """Returns the model's files by their path below `model/`. The members that have no weight are left out.

    Args:
        source: the plug-ins' files, by their path.
        more: any other files that model.json is to list.
    """
    members = model.members
    files = {f"{PYTHON}/{name}": content for name, content in source.items()}
    files |= more or {}
    for number, member in enumerate(members):
        files |= _member_files(number, member)
    for number, vocabulary in enumerate(model.vocabularies):
        files |= _vocabulary_files(number, vocabulary)
    if model.typical:
        files[_TYPICAL] = safetensors.torch.save({name: storable(row) for name, row in model.typical._asdict().items()})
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
        situations={kind: _describe_situation(situation, members) for kind, situation in model.situations.items()},
        reads_labels=model.reads_labels,
        offsets=model.offsets,
        expected=model.expected,
        expectations=model.expectations,
        has_negative_val_label=model.has_negative_label,
        trained_on=model.trained_on,
        files=digests_of(files),
    )
    files[MODEL_INDEX] = as_index(_DESCRIPTION.dump_python(description, mode="json"))
    return files


def read_files_below(folder: Path, subfolder: str) -> dict[str, bytes]:
    """Returns the files in a subfolder of a saved model, by their path below that, or refuses a damaged one."""
    prefix = f"{subfolder}/"
    listed = _read_description(folder / "model.json").files
    return {
        name.removeprefix(prefix): read_checked(folder / name, digest)
        for name, digest in listed.items()
        if name.startswith(prefix)
    }


def digests_of(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def as_index(fields: dict[str, Any]) -> bytes:
    """Returns the content of the file that describes a folder."""
    return json.dumps(with_checksum(fields), indent=1).encode()


def _describe_situation(situation: Situation, members: list[FittedMethod]) -> _SituationDescription:
    fitted = situation.fitted
    return _SituationDescription(
        members=[members.index(member) for member, _ in fitted.weighted_members()] if fitted else [],
        mixture=_mixture_rows(fitted),
        scale=situation.scale,
        bias=situation.bias,
        margins=situation.margins,
    )


def _member_files(number: int, member: FittedMethod) -> dict[str, bytes]:
    tensors = {"scaler": member.scaler}
    for call, (running, longest_row) in enumerate(member.norm_statistics):
        tensors |= {f"norm.{call}.{name}": storable(value) for name, value in running.items()}
        tensors[f"longest_row.{call}"] = storable(longest_row)
    texts = {}
    for name, value in (member.state or {}).items():
        if isinstance(value, str):
            texts[f"{number}.{name}.txt"] = value.encode()
        else:
            tensors[f"state.{name}"] = storable(value)
    return {f"{number}.safetensors": safetensors.torch.save(tensors), **texts}


def _vocabulary_files(number: int, vocabulary: Vocabulary) -> dict[str, bytes]:
    tensors = {"idf": torch.from_numpy(vocabulary.idf), "axes": torch.from_numpy(vocabulary.axes)}
    tensors["tokenizer"] = torch.tensor(vocabulary.tokenizer)
    return {
        f"text{number}.json": json.dumps(vocabulary.words).encode(),
        f"text{number}.safetensors": safetensors.torch.save(tensors),
    }


def _vocabulary(number: int, files: dict[str, bytes]) -> Vocabulary:
    tensors = safetensors.torch.load(files[f"text{number}.safetensors"])
    words = json.loads(files[f"text{number}.json"])
    tokenizer = int(tensors.get("tokenizer", 1))
    return Vocabulary(words=words, idf=tensors["idf"].numpy(), axes=tensors["axes"].numpy(), tokenizer=tokenizer)


def _mixture_rows(fitted: FittedModel | None) -> dict[str, Any] | None:
    if not isinstance(fitted, FittedEnsemble):
        return None
    return {name: rows.tolist() for name, rows in fitted.weighted_mixture._asdict().items()}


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
    files = {name: read_checked(folder / name, digest) for name, digest in description.files.items()}
    members = [_member(number, stored, files) for number, stored in enumerate(description.members)]
    text_columns = sum(feature.text for feature in description.layout.features) if description.layout else 0
    trained_on, has_negative_label = description.trained_on, description.has_negative_val_label
    if trained_on is None:
        nodes = NODES.validate_json(files[NODES_FILE])
        trained_on = TrainedOn.of(nodes, salt=str(description.files))
        offset = description.layout.label_offset if description.layout else 0.0
        has_negative_label |= bool((nodes.y < -offset).any())
    return SavedModel(
        name=description.name,
        fitted=_mixed(members, description.mixture),
        classes=description.classes,
        features=description.features,
        layout=description.layout,
        trained_on=trained_on,
        scale=description.scale,
        bias=description.bias,
        interval=description.interval,
        vocabularies=[_vocabulary(number, files) for number in range(text_columns)],
        situations={kind: _situation(described, members) for kind, described in description.situations.items()},
        reads_labels=description.reads_labels,
        offsets=description.offsets,
        expected=description.expected,
        expectations=description.expectations,
        has_negative_label=has_negative_label,
        typical=TypicalValues(**safetensors.torch.load(files[_TYPICAL])) if _TYPICAL in files else None,
    )


def _mixed(members: list[FittedMethod], mixture: dict[str, Any] | None) -> FittedModel:
    """Returns the ensemble of as many of the first members as the mixture has rows or, without one, the first."""
    if mixture is None:
        return members[0]
    state = {name: torch.tensor(rows, dtype=torch.float64) for name, rows in mixture.items()}
    return FittedEnsemble(members=members[: len(state["weights"])], state=state)


def _situation(described: _SituationDescription, members: list[FittedMethod]) -> Situation:
    own_members = [members[number] for number in described.members]
    return Situation(
        fitted=_mixed(own_members, described.mixture) if own_members else None,
        scale=described.scale,
        bias=described.bias,
        margins=described.margins,
    )


def _member(number: int, stored: StoredForm, files: dict[str, bytes]) -> FittedMethod:
    tensors = safetensors.torch.load(files[f"{number}.safetensors"])
    state: dict[str, Any] = _below("state.", tensors)
    for name, content in files.items():
        if name.startswith(f"{number}.") and name.endswith(".txt"):
            state[name.removeprefix(f"{number}.").removesuffix(".txt")] = content.decode()
    calls = range(len(_below("longest_row.", tensors)))
    statistics = [NormStatistics(_below(f"norm.{call}.", tensors), tensors[f"longest_row.{call}"]) for call in calls]
    trial = Trial.from_stored(stored)
    return FittedMethod(trial=trial, scaler=tensors["scaler"], state=state, norm_statistics=statistics)


def _below(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Returns the tensors whose names start with the prefix, by the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def read_checked(path: Path, digest: str) -> bytes:
    """Returns a file's content, or refuses it if that has another SHA-256."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise _damaged(path, error.strerror) from error
    if hashlib.sha256(content).hexdigest() != digest:
        raise _damaged(path, "its checksum is wrong")
    return content


def read_index(path: Path, latest_format: int, parse: Callable[[dict[str, Any]], Index]) -> Index:
    """Returns what `parse` makes of the fields that `as_index` wrote, or refuses a damaged or a newer file."""
    try:
        fields = json.loads(path.read_bytes())
        its_format = int(fields["format"])
        if its_format > latest_format:
            raise DataError(
                f"{path} has format {its_format}; this release reads up to {latest_format}. Upgrade pairnorm-exp."
            )
        if fields.pop("checksum") != checksum(fields):
            raise _damaged(path, "its checksum is wrong")
        return parse(fields)
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(path, "it cannot be read") from error


def _read_description(path: Path) -> _Description:
    return read_index(path, FORMAT, lambda fields: _DESCRIPTION.validate_python(with_present_names(fields)))


def _damaged(path: Path, cause: str | None) -> DataError:
    return DataError(f"{path} is damaged or absent ({cause}). Copy the model again, or train it again.")
