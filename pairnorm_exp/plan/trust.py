"""Decides which code a saved model or a run folder may run. Either may come from someone else."""

import inspect
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from ..errors import UntrustedCode
from . import CONF, PLUG_IN_PATH
from .config import GIVEN_DATA
from .copies import importing_from
from .targets import QUICKER_NORMS, guarded_by, locate

_LIBRARIES = ("torch.nn.", "torch.optim.", "torch_geometric.nn.")
_LIBRARY_BASES = ("Module", "Optimizer", "LRScheduler")
# The first compiles its arguments into Python, and the second downloads and loads the model that they name.
_CODE_FROM_ARGUMENTS = ("torch_geometric.nn.sequential", "torch_geometric.nn.nlp")
# These are our own targets too, though no file in conf/ names them.
_NOT_IN_ANY_YAML = (
    GIVEN_DATA,
    "pairnorm_exp.nn.causal.CausalPairNorm",
    "pairnorm_exp.nn.causal.CausalPairNormSCS",
    "pairnorm_exp.nn.causal.CausalPairNormSI",
    *QUICKER_NORMS.values(),
    "pairnorm_exp.train.penalties.dirichlet_energy",
)


@dataclass(frozen=True)
class FolderCode:
    """The plug-ins of a saved model or a run folder, and whether the user trusts them.

    Without that trust, nothing is imported from the folder. The user's own identical files run in the copies' place.
    """

    folder: Path
    python_folder: str  # below `folder`
    listed: Collection[str]  # the files that it says it has, by their path below `python_folder`
    trusted: bool
    also_allowed: Collection[str] = ()  # further targets, such as those that the user has typed

    @contextmanager
    def running(self) -> Iterator[None]:
        """Inside the block, the plug-ins can be imported, and any target that needs more trust is refused."""
        if self.trusted:
            source = self.folder / self.python_folder
            with importing_from(source, [path.name for path in source.glob("*")]):
                yield
            return
        unknown = [name for name in self.listed if not self._user_has(name)]
        if unknown:
            files = ", ".join(f"{self.python_folder}/{name}" for name in unknown)
            raise self.refusal(
                f"Python files that the working folder lacks, or has with other content: {files}. "
                f"If they are yours, work in the folder that has {', '.join(unknown)}"
            )
        with importing_from(Path.cwd(), self.listed), guarded_by(lambda target: self.check([target])):
            yield

    def check(self, targets: Iterable[object]) -> None:
        """Refuses the targets that need more trust. It is called inside `running`."""
        if self.trusted:
            return
        with guarded_by(None):
            refused = [self._with_its_file(str(target)) for target in targets if not self._allows(str(target))]
        if refused:
            raise self.refusal(", ".join(dict.fromkeys(refused)))

    def refusal(self, what: str) -> UntrustedCode:
        """Returns the error for something in the folder that could run code."""
        return UntrustedCode(
            f"{self.folder} would run code that is not pairnorm's own: {what}. If you trust whoever made that "
            "folder, add --trust-code, or trust_code=True in Python."
        )

    def _user_has(self, name: str) -> bool:
        copy = self.folder / self.python_folder / name
        is_inside = copy.resolve().is_relative_to(self.folder.resolve())  # a link would equal any file of the user's
        return is_inside and copy.is_file() and Path(name).is_file() and copy.read_bytes() == Path(name).read_bytes()

    def _allows(self, target: str) -> bool:
        """Says whether the target needs no trust. It imports only from the libraries and the user's own files."""
        if target in self.also_allowed or target in our_components():
            return True
        modules = {_module_of(name) for name in self.listed if name.endswith(".py")}
        is_users = target.rpartition(".")[0] in modules
        is_in_library = target.startswith(_LIBRARIES) and "._" not in target
        may_be_imported = PLUG_IN_PATH.fullmatch(target) and (is_users or is_in_library)
        if not may_be_imported:
            return False
        # A dotted name can reach whatever its modules have imported. So what counts is where that was defined.
        found = locate(target)
        return _is_library_class(found) or (is_users and getattr(found, "__module__", None) in modules)

    def _with_its_file(self, target: str) -> str:
        name = f"{self.python_folder}/{target.rpartition('.')[0].replace('.', '/')}.py"
        with suppress(OSError):
            if (self.folder / name).is_file():
                return f"{target} ({name})"
        return target


@cache
def our_components() -> frozenset[str]:
    """Returns the models, norms and other parts of a trial that we offer for a config to name."""
    return _targets_in("**/*.yaml").difference(our_loaders()).union(_NOT_IN_ANY_YAML)


@cache
def our_loaders() -> frozenset[str]:
    """Returns the functions that read our datasets. They also download, so a saved model may not name them."""
    return _targets_in("dataset/*.yaml")


def _targets_in(pattern: str) -> frozenset[str]:
    text = "\n".join(path.read_text("utf-8") for path in CONF.glob(pattern))
    return frozenset(re.findall(r"_target_: (pairnorm_exp\.[\w.]+)", text))


def _module_of(file: str) -> str:
    return ".".join(PurePosixPath(file).with_suffix("").parts).removesuffix(".__init__")


def _is_library_class(found: object) -> bool:
    """Says whether this is a layer, an optimizer or a schedule of torch or torch_geometric."""
    if not inspect.isclass(found) or found.__module__.startswith(_CODE_FROM_ARGUMENTS):
        return False
    return found.__module__.startswith(_LIBRARIES) and any(base.__name__ in _LIBRARY_BASES for base in found.__mro__)
