"""scikit-learn estimators for DataFrames whose rows are linked. They hold what `fit_model` returns."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..errors import ConfigError, DataError, Note, PairNormWarning, RowsReplaced, as_line
from ..plan.trust import FolderCode
from ..report import leaderboard_of
from ..study.select.results import Results, read_results
from ..study.store.locking import locked
from ..study.store.replacing import keep_updated_rows, line_on_kept_rows, replace_model
from ..tabular.new_graph import joined_graph, layout_of
from ..tabular.predictions import as_given
from ..tabular.reading.for_model import parse_tables
from ..tabular.reading.frames import as_pandas
from ..tabular.reading.given import GivenTables
from ..tabular.reading.stored_types import in_stored_type
from ..tabular.saved.code_check import warning_about_code
from ..tabular.saved.estimator import EstimatorFacts, estimator_files, read_estimator_facts
from ..tabular.saved.memory import Memory
from ..tabular.saved.memory_files import edge_table, memory_files, read_memory
from ..tabular.saved.model import SavedModel
from ..tabular.saved.model_files import PYTHON, model_files, read_files_below
from ..tabular.saved.saving import nodes_to_remember, source_files
from ..tabular.scorer import Request, score_graph
from ..tabular.updating import updated
from .estimator_fit import fit_tables
from .estimator_inputs import (
    KEEP_THE_INDEX,
    column_named,
    edge_tables,
    edges_between_rows,
    has_no_ids,
    labels_for,
    rows_by_id,
    warn_the_caller,
)
from .estimator_overrides import (
    LISTS_OF_TEXTS,
    SINGLE_VALUES,
    as_list,
    in_terms_of_parameters,
    naming_parameters,
    threads_in,
    users_overrides,
)
from .isolation import finding_plug_ins
from .saved import load_run, open_model
from .turns import ONE_AT_A_TIME
from .vetting import check_saved_overrides


class _NodeEstimator(BaseEstimator):
    """Holds all that the two estimators share. `NodeClassifier` explains their parameters."""

    _task: ClassVar[str]

    def __init__(
        self,
        edges: pd.DataFrame | Sequence[pd.DataFrame] | None = None,
        *,
        link_by: Sequence[str] = (),
        directed: bool = False,
        type_column: str | None = None,
        bipartite: bool = False,
        text: Sequence[str] = (),
        time_column: str | None = None,
        edge_time_column: str | None = None,
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        dates: Sequence[str] = (),
        ignore: Sequence[str] = (),
        id_column: str | None = None,
        label_column: str | None = None,
        split_column: str | None = "split",
        source_column: str = "source",
        target_column: str = "target",
        weight_column: str | None = "weight",
        date_format: str | None = None,
        day_first: bool | None = None,
        time_zone: str | None = None,
        decimal: str | None = None,
        max_categories: int = 100,
        missing_values: Sequence[str] = ("NA", "NaN"),
        validation_fraction: float = 0.1,
        test_fraction: float = 0.1,
        random_state: int | None = 0,
        overrides: Sequence[str] | Mapping[str, Any] = (),
        store: str | PathLike[str] | None = None,
        verbose: bool = False,
    ) -> None:
        self.edges = edges
        self.link_by = link_by
        self.directed = directed
        self.type_column = type_column
        self.bipartite = bipartite
        self.text = text
        self.time_column = time_column
        self.edge_time_column = edge_time_column
        self.categorical = categorical
        self.numeric = numeric
        self.dates = dates
        self.ignore = ignore
        self.id_column = id_column
        self.label_column = label_column
        self.split_column = split_column
        self.source_column = source_column
        self.target_column = target_column
        self.weight_column = weight_column
        self.date_format = date_format
        self.day_first = day_first
        self.time_zone = time_zone
        self.decimal = decimal
        self.max_categories = max_categories
        self.missing_values = missing_values
        self.validation_fraction = validation_fraction
        self.test_fraction = test_fraction
        self.random_state = random_state
        self.overrides = overrides
        self.store = store
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Trains on the rows that have a label, and remembers all rows and edges.

        Args:
            X: a DataFrame whose index holds the ids, or a polars or an Arrow table with a column `id`.
            y: each row's label, with None or NaN where there is none.
        """
        X = as_pandas(X)
        edges = edge_tables(self.edges)
        if not edges and not as_list(self.link_by):
            edges = [pd.DataFrame(columns=[self.source_column, self.target_column])]
        has_edges = any(map(len, edges))
        frame = self._as_frame(X, has_edges, reset=True)
        id_name = str(self.id_column or frame.index.name or "id")
        rows = rows_by_id(frame, id_name, prefer_column=self.id_column is not None)
        labels = labels_for(y, X, ids=rows.index, has_edges=has_edges)
        self._check_labels(labels.dropna().infer_objects())
        label_name = self.label_column or (labels.name if isinstance(labels.name, str) else "label")
        if column_named(rows, label_name) is not None:
            raise DataError(
                f"X has a column {label_name!r}, which is the name of the labels. Drop it from X or, if it is a "
                "feature, give the labels another name with label_column."
            )
        parameters = self.get_params(deep=False) | {"id_column": id_name, "label_column": label_name}
        nodes = rows.reset_index().assign(**{label_name: labels})
        tables = GivenTables(nodes, edges_between_rows(edges, rows.index, parameters))

        notes: list[Note] = []
        with ONE_AT_A_TIME, finding_plug_ins(), naming_parameters():
            chosen = fit_tables(tables, parameters, self._task, notes)
            model = chosen.delivery.model.without_own_logits()
            memory = Memory(
                nodes_to_remember(chosen.delivery.dataset, chosen.delivery.split),
                parse_tables(layout_of(model), model.classes, nodes, edges or None),
                has_ids=has_edges or not has_no_ids(frame, rows.index),
            )
            self._adopt(model, source_files(model), code=None)
        self.leaderboard_ = _leaderboard(chosen.results)
        if chosen.assessment.importance:
            self.importance_ = pd.Series(dict(chosen.assessment.importance), name="importance").rename_axis("source")
        self._memory = memory
        self._columns = list(map(str, frame.columns))
        self._tell(notes)
        return self

    def _as_frame(self, X: Any, has_edges: bool, reset: bool) -> pd.DataFrame:
        """Returns X as a DataFrame. With `reset`, it sets `n_features_in_` and `feature_names_in_`."""
        if isinstance(X, pd.DataFrame):
            if reset:
                validate_data(self, X.rename(columns=str), skip_check_array=True)
            return X
        if isinstance(X, pd.Series):
            raise DataError("X is a Series. Give a DataFrame, such as X.loc[[id]] for one row.")
        if has_edges:
            raise DataError(f"X is {type(X).__name__}, which has no ids for the edges to name. {KEEP_THE_INDEX}")
        if any(not name.isdigit() for name in as_list(self.link_by)):
            raise DataError(f"X is {type(X).__name__}, which has no columns for link_by to name. {KEEP_THE_INDEX}")
        array = check_array(X, dtype=None, ensure_all_finite="allow-nan", ensure_min_samples=2 if reset else 1)
        validate_data(self, array, reset=reset, skip_check_array=True)
        return pd.DataFrame(array, columns=None if reset else self._columns or None).infer_objects()

    def _check_labels(self, known: pd.Series) -> None:
        """Refuses labels that are not of this estimator's kind. The readers find all other faults."""

    def _tell(self, notes: Sequence[Note]) -> None:
        """Gives the warnings among the notes as Python's. With `verbose`, it prints all the notes."""
        for note in {str(note): note for note in notes}.values():
            if self.verbose:
                print(in_terms_of_parameters(as_line(note)))
            if isinstance(note, PairNormWarning):
                advice = f" {KEEP_THE_INDEX}" if isinstance(note, RowsReplaced) else ""
                warn_the_caller(type(note)(in_terms_of_parameters(str(note)) + advice))

    def _adopt(self, model: SavedModel, source: Mapping[str, bytes], code: FolderCode | None) -> None:
        """Makes this the estimator's model.

        Args:
            source: the files of its plug-ins, to be saved with it.
            code: where those are imported from, if the model was loaded.
        """
        self._model = model
        self._source = source
        self._code = code
        self.expected_score_ = model.expected.score if model.expected else None
        self.expected_interval_ = model.expected.interval if model.expected else None
        scores = {expectation.evidence: expectation.score for expectation in model.expectations}
        self.expected_scores_ = pd.Series(scores, dtype=float, name="score").rename_axis("evidence")
        if hasattr(self, "importance_"):  # it is that of an earlier fit
            del self.importance_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_memory")

    def predictions(self, X: Any, edges: Any = None) -> pd.DataFrame:
        """Returns the columns of predictions.csv for the rows of X, by their ids.

        Args:
            X: rows that are added to the remembered graph, or replace those with the same ids, for this call only.
            edges: further edges, for this call only.
        """
        return self._predictions(X, edges, explain=False)

    def explain(self, X: Any, edges: Any = None) -> pd.DataFrame:
        """Returns what `predictions` does, with the three sources that have moved each prediction most."""
        return self._predictions(X, edges, explain=True)

    def _predictions(self, X: Any, edges: Any, explain: bool) -> pd.DataFrame:
        check_is_fitted(self)
        model = self._model
        layout = layout_of(model)
        new_edges = edge_tables(edges)
        rows, counts_rows = self._new_rows(as_pandas(X), new_edges)

        notes: list[Note] = list(filter(None, [warning_about_code(model)]))
        request = Request(explain=explain, threads=threads_in(self.overrides))
        with ONE_AT_A_TIME, self._code.running() if self._code else finding_plug_ins(), naming_parameters():
            given = parse_tables(layout, model.classes, rows.reset_index(), new_edges or None)
            table = score_graph(model, joined_graph(model, self._memory, given, counts_rows), request, notes.append)
        self._tell(notes)
        return table.drop(columns="id").set_axis(rows.index)

    def update(self, X: Any, y: Any, edges: Any = None) -> Self:
        """Adds rows, edges and labels to the remembered ones, without training. `save` keeps them.

        A known id gets its new values and its new label, so giving the same rows twice changes nothing.

        Args:
            X: the rows. For known ids and without edges, it may have no columns.
            y: their labels, as for `fit`, or None if they have none yet.
        """
        check_is_fitted(self)
        model = self._model
        layout = layout_of(model)
        X = as_pandas(X)
        new_edges = edge_tables(edges)
        rows, counts_rows = self._new_rows(X, new_edges)
        nodes = rows.reset_index()
        if y is not None:
            labels = labels_for(y, X, ids=rows.index, has_edges=self._has_edges(new_edges), may_be_all_gaps=True)
            self._check_labels(labels.dropna().infer_objects())
            nodes[layout.reading_options.label_column] = labels

        notes: list[Note] = []
        with ONE_AT_A_TIME, naming_parameters():
            given = parse_tables(layout, model.classes, nodes, new_edges or None, may_be_labels_alone=True)
            self._memory = updated(model, self._memory, given, notes.append, counts_rows)
        self._tell(notes)
        return self

    def _new_rows(self, X: Any, new_edges: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, bool]:
        """Returns the rows of X by their ids and without any label column, and whether those ids only count them."""
        options = layout_of(self._model).reading_options
        frame = self._as_frame(X, self._has_edges(new_edges), reset=False)
        rows = rows_by_id(frame, options.id_column or "id", prefer_column=self.id_column is not None)
        label_columns = list(filter(None, [column_named(rows, options.label_column)]))
        return rows.drop(columns=label_columns), has_no_ids(frame, rows.index)

    def _has_edges(self, new_edges: Sequence[pd.DataFrame]) -> bool:
        remembered = self._memory.tables
        return any(map(len, new_edges)) or (remembered is not None and remembered.has_edges)

    def _score_by(self, metric: Callable[..., Any], X: Any, y: Any, sample_weight: Any, edges: Any) -> float:
        X = as_pandas(X)
        predicted = self.predictions(X, edges)["predicted"]
        labels = labels_for(y, X, ids=predicted.index, has_edges=self._has_edges(edge_tables(edges)))
        is_known = labels.notna().to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_known]
        return float(metric(labels[is_known].tolist(), predicted[is_known].tolist(), sample_weight=weights))

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the model that `pairnorm-predict` and `load` read, and beside it the remembered rows and edges."""
        check_is_fitted(self)
        path = Path(folder).expanduser()
        if path.is_file():
            raise ConfigError(f"{folder} is a file. Save to a folder.")
        if (path / "run.json").exists():
            raise ConfigError(f"{folder} is a run folder, whose model would be lost. Save to another folder.")
        parameters = self.get_params(deep=False) | {"overrides": users_overrides(self.overrides)}
        parameters |= {key: as_list(parameters[key]) for key in LISTS_OF_TEXTS}
        del parameters["edges"]
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        facts = EstimatorFacts(parameters, self._columns, self.leaderboard_)
        files = model_files(self._model, self._source, more=estimator_files(facts))
        with locked(path):
            copy = keep_updated_rows(path, self._memory.updates)
            replace_model(path, files, memory_files(self._memory, self._model))
        if copy:
            warn_the_caller(PairNormWarning(line_on_kept_rows(copy)))

    @classmethod
    def load(cls, folder: str | PathLike[str], *, trust_code: bool = False) -> Self:
        """Returns the fitted estimator that `save` wrote, or one for a model that the command trained on tables.

        Args:
            trust_code: whether the model and its saved `overrides` may run any code, as for `load_run`.
        """
        path = load_run(folder).folder
        with ONE_AT_A_TIME:
            model, code = open_model(path, tell=lambda warning: None, trust_code=trust_code)  # `predict` gives any
        options = layout_of(model).options
        task = options.get("task", "classification")
        if task != cls._task:
            other = "NodeRegressor" if task == "regression" else "NodeClassifier"
            raise DataError(f"{code.folder} holds a model for {task}. Load it with {other}.load.")
        estimator = cls()
        estimator._adopt(model, read_files_below(code.folder, PYTHON), code)
        facts = read_estimator_facts(code.folder)
        if facts is None:
            parameters = {key: options[key] for key in (*LISTS_OF_TEXTS, *SINGLE_VALUES) if key in options}
            leaderboard = _leaderboard(read_results([path])) if (path / "run.json").exists() else pd.DataFrame()
            facts = EstimatorFacts(parameters, columns=[], leaderboard=leaderboard)
        check_saved_overrides(code, facts.parameters.get("overrides", []))
        memory = read_memory(code.folder, model)
        edges = [edge_table(table).to_pandas() for table in memory.tables.edges] if memory.tables else []
        estimator.set_params(edges=edges[0] if len(edges) == 1 else edges or None, **facts.parameters)
        if facts.columns:
            validate_data(estimator, pd.DataFrame(columns=facts.columns), skip_check_array=True)
        estimator.leaderboard_ = facts.leaderboard
        estimator._columns = facts.columns
        estimator._memory = memory
        return estimator


class NodeClassifier(ClassifierMixin, _NodeEstimator):
    """Predicts a class for each row of a DataFrame, from its own columns and from the rows that it is linked to.

        model = NodeClassifier(edges=edges).fit(X, y)  # or NodeClassifier(link_by=["user"])
        model.predict_proba(X_new, edges=new_edges)

    Args:
        edges: a DataFrame whose columns `source` and `target` hold ids of X's index, or a list of such DataFrames.
            Each of them is then a relation.
        link_by: columns of X whose equal values link rows.
        id_column, label_column: the names under which `pairnorm-predict` looks for the ids and the labels. By default
            they are the names of X's index and of y, or else `id` and `label`.
        validation_fraction: the share of the labelled rows that choose and calibrate the model.
        test_fraction: the share that only measures the score to expect. If those are under 20 rows, they validate too.
        random_state: the seed of the split and of training. None stands for 0, so that a fit can always be repeated.
        overrides: any other keys of the command, such as `["refit=true", "method=trees,label_gnn"]`, or the same as a
            dict. To train one model in place of those of `auto`, write `["experiment=null", "model=gcn"]`.
        store: a folder that keeps finished trials, so that fitting again reuses them. Without it, no file is left.
        verbose: whether to print how the tables were read. Either way, each warning is given as a `PairNormWarning`.

    The other parameters are the keys of `dataset=files` with the same names.

    Attributes:
        classes_: the classes, sorted.
        leaderboard_: a row for each method and for their ensemble, with the best first.
        expected_score_: the score to expect on new rows, from the test rows, or None without any. It is ROC-AUC for
            two classes, accuracy for more, and R² for a regression.
        expected_interval_: the two ends of its 95 % interval.
        expected_scores_: that score for each kind of evidence.
        importance_: the validation score that is lost without each source, if `overrides` has `explain=true`.
    """

    _task = "classification"

    def score(self, X: Any, y: Any, sample_weight: Any = None, edges: Any = None) -> float:
        """Returns the accuracy on those rows of X that have a label in y."""
        return self._score_by(accuracy_score, X, y, sample_weight, edges)

    def _check_labels(self, known: pd.Series) -> None:
        if pd.api.types.is_float_dtype(known) and type_of_target(known.to_numpy(float), input_name="y") == "continuous":
            raise DataError("Unknown label type: y has continuous numbers, and not classes. Use NodeRegressor.")

    def _adopt(self, model: SavedModel, source: Mapping[str, bytes], code: FolderCode | None) -> None:
        super()._adopt(model, source, code)
        layout = layout_of(model)
        label_type = layout.label_type
        if layout.labels_from_text_file:  # it has no types, so the classes get the one that pandas would read
            fitting_types = [name for name in ("int64", "bool") if in_stored_type(model.classes, name) is not None]
            label_type = fitting_types[0] if fitting_types else None
        classes = as_given(model.classes, label_type).to_numpy()
        order = np.argsort(classes)
        self.classes_ = classes[order]
        self._probability_columns = [f"p_{model.classes[number]}" for number in order]

    def predict_proba(self, X: Any, edges: Any = None) -> np.ndarray:
        """Returns each row's calibrated probability of each of `classes_`. The arguments are those of `predictions`."""
        probabilities = self.predictions(X, edges)[self._probability_columns].to_numpy(float)
        return probabilities / probabilities.sum(1, keepdims=True)

    def predict(self, X: Any, edges: Any = None) -> np.ndarray:
        """Returns each row's most probable class. The arguments are those of `predictions`."""
        return self.predictions(X, edges)["predicted"].to_numpy()

    def _predictions(self, X: Any, edges: Any, explain: bool) -> pd.DataFrame:
        table = super()._predictions(X, edges, explain)
        return table.assign(predicted=self.classes_[table[self._probability_columns].to_numpy().argmax(1)])


class NodeRegressor(RegressorMixin, _NodeEstimator):
    """Predicts a number for each row of a DataFrame. It takes the parameters of `NodeClassifier`.

    It has the same methods too, except `predict_proba`. `predict` returns the numbers, and `score` their R².
    `predictions` also gives each number's 90 % interval, in the columns `low` and `high`.
    """

    _task = "regression"

    def score(self, X: Any, y: Any, sample_weight: Any = None, edges: Any = None) -> float:
        """Returns the R² on those rows of X that have a label in y."""
        return self._score_by(r2_score, X, y, sample_weight, edges)

    def predict(self, X: Any, edges: Any = None) -> np.ndarray:
        """Returns each row's number. The arguments are those of `predictions`."""
        return self.predictions(X, edges)["predicted"].to_numpy(float)


def _leaderboard(results: Results) -> pd.DataFrame:
    """Returns a run's leaderboard with the methods first, and without the columns that say nothing here."""
    table = leaderboard_of(results).dropna(axis=1, how="all").drop(columns=["dataset", "split", "plain_path"])
    first = [name for name in table if name in ("rank", "method") or name.startswith(("val_", "test_"))]
    return table[[*first, *(name for name in table if name not in first)]]
