"""A run folder, opened from Python."""

import sys
from collections.abc import Callable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..errors import DataError, Note, as_line
from ..plan.config import parse_threads
from ..plan.trust import FolderCode
from ..report import arrange_as_recorded
from ..study.select.results import Results, read_results
from ..study.store.assessment import read_assessment
from ..study.store.disk import check_names
from ..study.store.locking import locked
from ..study.store.replacing import MODEL_INDEX, keep_updated_rows, line_on_kept_rows, listed_files, replace_remembered
from ..study.store.runfolder import MODEL
from .turns import ONE_AT_A_TIME

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch import nn

    from ..tabular.saved.model import SavedModel


class Run:
    """The tables, figures and saved model of one run folder. `load_run` returns it."""

    def __init__(self, folder: Path, trust_code: bool = False) -> None:
        self.folder = folder
        self.trust_code = trust_code

    def __repr__(self) -> str:
        return f"load_run({str(self.folder)!r})"

    @cached_property
    def _results(self) -> Results:
        results, _ = arrange_as_recorded(read_results([self.folder]))
        return results

    @property
    def trials(self) -> pd.DataFrame:
        """The rows of results.csv."""
        return self._results.trials

    @property
    def summary(self) -> pd.DataFrame:
        """The rows of summary.csv."""
        return self._results.summary

    @property
    def choices(self) -> pd.DataFrame:
        """The rows of choices.csv."""
        return self._results.choices

    @property
    def history(self) -> pd.DataFrame:
        """The rows of history.csv. There are none without `diagnose=true`."""
        return self._results.history

    @property
    def layers(self) -> pd.DataFrame:
        """The rows of layers.csv. There are none without `diagnose=true`."""
        return self._results.layers

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name, drawn anew with matplotlib."""
        from ..report.figures import draw_figures

        return draw_figures(self._results, read_assessment(self.folder))

    @cached_property
    def model(self) -> "nn.Module":
        """The saved model, in evaluation mode; for an ensemble, a `ModuleList` of its members.

        `model(x, edge_index, edge_weight=None)` gives its logits, uncalibrated. x is as the dataset has it, with NaN
        where a value is missing. It is the model that validation chose, for every node: unlike `predict`, it does not
        adapt to a node's evidence, and it takes PairNorm's statistics from x.
        """
        from ..tabular.saved.modules import as_module

        with ONE_AT_A_TIME:
            return as_module(*open_model(self.folder, _warn, trust_code=self.trust_code))

    def predict(
        self,
        nodes: Any = None,
        edges: Any = None,
        *,
        data: Any = None,
        alone: bool = False,
        all_labels: bool = False,
        explain: bool = False,
        threads: int | None = None,
        quiet: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Scores new rows with the saved model, and returns the columns of predictions.csv.

        Tables with all the old ids are the whole graph. Any others are joined to the rows that the model remembers,
        and only their own rows are returned.

        Args:
            nodes, edges: paths or DataFrames, with the columns that the model was trained on. Either may be a list.
                A model that was trained without an edge table needs none.
            data: in their place, a networkx graph or a graph file; or a torch_geometric `Data` in which the old nodes
                have their old numbers.
            alone: the tables are a graph of their own, so nothing is joined to them.
            all_labels: predict the model's own train, validation and test rows from all known labels too.
            explain: add the columns `reason_1` to `reason_3`.
            threads: use no more than so many. By default, all cores are used.
            quiet: print nothing, not even warnings.
            reading: keys of `dataset=files` that differ for these tables, such as `encoding`.
        """
        from ..tabular.new_graph import graph_for, read_given
        from ..tabular.saved.memory import Memory
        from ..tabular.saved.memory_files import read_memory
        from ..tabular.scorer import Request, score_graph

        request = Request(all_labels=all_labels, explain=explain, threads=parse_threads(threads))
        tell = _say_nothing if quiet else _warn
        with ONE_AT_A_TIME:
            model, code = open_model(self.folder, tell, trust_code=self.trust_code)
            given = read_given(model, nodes=nodes, edges=edges, data=data, reading=reading)
            graph = graph_for(model, Memory() if alone else read_memory(code.folder, model), given, alone)
            with code.running():
                return score_graph(model, graph, request, tell)

    def update(
        self, nodes: Any = None, edges: Any = None, *, data: Any = None, quiet: bool = False, **reading: Any
    ) -> None:
        """Adds rows, edges and labels to those that the saved model remembers in its folder. Nothing is trained.

        A known id gets its new values and its new label. For known ids, a table of only ids and labels is enough.
        The arguments are those of `predict`.
        """
        from ..tabular.new_graph import read_given
        from ..tabular.reading.parsed import ParsedTables
        from ..tabular.saved.memory_files import memory_files, read_memory
        from ..tabular.updating import updated

        run_folder = self.folder.parent if (self.folder / MODEL_INDEX).is_file() else self.folder
        if run_folder != self.folder and self.folder.name != MODEL:
            raise DataError(f"{self.folder} is a model alone. To update it, name it {MODEL}/, beside its remembered/.")
        notes: list[Note] = []
        with ONE_AT_A_TIME, locked(run_folder):
            model, code = open_model(run_folder, notes.append, trust_code=self.trust_code)
            given = read_given(model, nodes=nodes, edges=edges, data=data, reading=reading, to_update=True)
            if not isinstance(given, ParsedTables):
                raise DataError("Tensors cannot be remembered. Give predict the whole graph instead.")
            memory = read_memory(code.folder, model)
            new_memory = updated(model, memory, given, notes.append)
            if new_memory is not memory:
                if copy := keep_updated_rows(run_folder, new_memory.updates):
                    notes.append(line_on_kept_rows(copy))
                replace_remembered(run_folder, memory_files(new_memory, model))
        for note in [] if quiet else notes:
            _warn(note)


def open_model(
    folder: Path, tell: Callable[[Note], None], *, trust_code: bool = False
) -> tuple["SavedModel", FolderCode]:
    """Returns the model that is saved in or below the folder, and its plug-ins.

    Args:
        tell: gets a warning if the code is not that which trained the model.
        trust_code: whether the model may run any code. `load_run` says what it may run without.
    """
    from ..tabular.saved.code_check import checked_code, warning_about_code
    from ..tabular.saved.model_files import model_folder, read_model

    folder = model_folder(folder)
    check_names(map(str, listed_files(folder)), folder)
    model = read_model(folder)
    code = checked_code(model, folder, trust_code)
    warning = warning_about_code(model)
    if warning:
        tell(warning)
    return model, code


def _say_nothing(note: Note) -> None:
    pass


def _warn(note: Note) -> None:
    print(as_line(note), file=sys.stderr)


def load_run(folder: str | PathLike[str], *, trust_code: bool = False) -> Run:
    """Opens a folder that `pairnorm` or `run()` wrote, wherever it has been copied to.

    Args:
        trust_code: whether its saved model may run any code. Without it, the model may use only the built-in parts,
            the classes of `torch.nn` and `torch_geometric.nn`, and plug-ins whose files you have, unchanged, in the
            working folder. Reading the tables and figures never runs any of the folder's code.
    """
    path = Path(folder).expanduser().absolute()
    if not any((path / name).is_file() for name in ("run.json", "model.json", "model/model.json")):
        raise DataError(f"{folder} holds no run (no run.json or model.json). Give a folder that pairnorm wrote.")
    return Run(path, trust_code)
