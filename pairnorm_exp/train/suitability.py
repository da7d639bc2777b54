"""Refuses a method that cannot do a task, or that would ignore a setting."""

from torch import nn

from ..data.dataset import Dataset
from ..data.prepare import has_scoring_graph
from ..errors import ConfigError, Unsuited
from ..plan import targets
from ..plan.trial import Trial
from .capabilities import Capabilities, capabilities_of
from .interface import Procedure


def check_suitability(trial: Trial, sample: nn.Module, dataset: Dataset) -> None:
    """Raises `Unsuited` if the trial's method cannot do this dataset's task. The sample is the trial's model."""
    can = capabilities_of(sample)
    if isinstance(sample, Procedure):
        _check_procedure(sample, trial)
    elif trial.method.train.batch_nodes:
        _check_caches_no_graph(sample)
    if dataset.is_regression and not can.predicts_numbers:
        raise Unsuited(
            f"model={trial.method.model.name} predicts only classes, and dataset.task=regression needs numbers"
        )
    if dataset.context.times is not None:
        _check_respects_time(can, trial, dataset)
    if has_scoring_graph(dataset, trial.task.missing_pattern):
        _check_scores_another_graph(can, trial, dataset)


def _check_respects_time(can: Capabilities, trial: Trial, dataset: Dataset) -> None:
    """A method that trains itself says so. Networks, norms and fillings are tried out, and need declare nothing."""
    from .causality import what_sees_later_rows

    culprit: str | None = f"model={trial.method.model.name}"
    if can.respects_time:
        culprit = what_sees_later_rows(trial, dataset, is_network=not can.trains_itself)
    if culprit:
        raise Unsuited(f"{culprit} lets a row see later rows, which dataset.time_column forbids")


def _check_scores_another_graph(can: Capabilities, trial: Trial, dataset: Dataset) -> None:
    """Refuses a method that knows only the graph that it was fitted on."""
    from ..data.diffusion import fisf

    if not can.scores_other_graphs:
        culprit = f"model={trial.method.model.name}"
    elif targets.locate(trial.method.impute.target) is fisf:
        culprit = "impute=fisf"
    else:
        return
    setting = "dataset.inductive=true" if dataset.inductive else f"missing_pattern={trial.task.missing_pattern.name}"
    raise ConfigError(f"{setting} scores on another graph than it trains on, which {culprit} cannot. Leave one out.")


def _check_procedure(model: Procedure, trial: Trial) -> None:
    """Refuses a model that trains itself, if it could not be called or would ignore a setting."""
    name = f"model={trial.method.model.name}"
    settings = trial.method.train
    if settings.epochs == 0:
        raise ConfigError(f"{name} trains itself, so it has no untrained layers to measure. Choose a network.")
    taken = capabilities_of(model).takes_options
    ignored = [option for option in settings.changed_options if option not in taken]
    if ignored:
        option = ignored[0]
        key = f"{option}._target_" if option in settings.plug_ins else option
        fix = "Leave that key out."
        if option in ("batch_nodes", "sample_nodes"):
            fix += " With experiment=auto, set it for single methods in for_large_graphs.overrides."
        raise ConfigError(f"{name} trains itself, without train.{key}. {fix}")
    try:
        targets.bind_arguments(model.fit, ("graph", "settings", "select_by"), ())
    except TypeError as error:
        raise ConfigError(f"{name} trains itself, so it needs a method fit(graph, settings, select_by).") from error


def _check_caches_no_graph(model: nn.Module) -> None:
    """Refuses a model with a layer of torch_geometric's that would use the first batch's edges for all the others."""
    for module in model.modules():
        if getattr(module, "cached", False) is True:
            raise ConfigError(
                f"{type(module).__name__} has cached=true, so it would keep the edges of the first batch. "
                "Leave that out, or train.batch_nodes."
            )
