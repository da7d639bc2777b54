"""Measures how long some trials will take, by training a few epochs of each kind."""

from collections.abc import Hashable, Sequence
from contextlib import closing, suppress
from statistics import fmean

from ..data import Graph
from ..data.prepare import prepare
from ..kernels import clock
from ..kernels.allowance import allowing
from ..train.group import fit_group
from ..train.interface import Extras
from ..train.machine import load_optimizers, torch_threads
from .datasets import Datasets
from .planning import PlannedTrial
from .training import alike_in_all_but_size, shares_work

_FEWEST_EPOCHS = 3
_FEWEST_SECONDS = 0.2


def measure_seconds(trials: Sequence[PlannedTrial], datasets: Datasets) -> float:
    """Returns about how long one core would train these trials, if none of them stopped early."""
    by_kind: dict[Hashable, list[PlannedTrial]] = {}
    for planned in trials:
        by_kind.setdefault(_kind_of(planned), []).append(planned)
    load_optimizers()
    with torch_threads(1):
        return sum(_seconds_of(alike, datasets) for alike in by_kind.values())


def _kind_of(planned: PlannedTrial) -> Hashable:
    """Returns what is equal for trials whose epochs take about equally long at one depth."""
    return planned.config.dataset.loader, planned.trial.method.structure


def _seconds_of(alike: Sequence[PlannedTrial], datasets: Datasets) -> float:
    """Times the trial whose depth is nearest the mean, or all those of one seed if they share their work."""
    mean_depth = fmean(planned.trial.method.depth for planned in alike)
    typical = min(alike, key=lambda planned: abs(planned.trial.method.depth - mean_depth))
    sample = [typical]
    if shares_work(typical):
        sample = next(group for group in alike_in_all_but_size(alike) if typical in group)

    dataset = datasets.get(typical.config)
    began = clock.now()
    graph = prepare(dataset, typical.trial.inputs).graph.to(typical.expected.device(typical.trial))
    preparing = clock.now() - began
    graphs = len({planned.trial.inputs for planned in alike})
    return graphs * preparing + _training_seconds(sample, graph) * len(alike) / len(sample)


class _Enough(BaseException):
    """Ends training once its pace is known."""


def _training_seconds(sample: Sequence[PlannedTrial], graph: Graph) -> float:
    """Starts to train the trials, and returns the time so far plus that of their other epochs at the same pace."""
    shares_done: dict[str, float] = {}
    marks: list[tuple[float, float]] = []  # after each epoch, the time and the share of all the work that is done

    def on_epoch(key: str, epoch: int, epochs: int) -> None:
        shares_done[key] = epoch / epochs
        marks.append((clock.now(), sum(shares_done.values()) / len(sample)))
        if len(marks) >= _FEWEST_EPOCHS and marks[-1][0] - marks[0][0] > _FEWEST_SECONDS:
            raise _Enough

    expected = sample[0].expected
    trials = [planned.trial for planned in sample]
    memory = expected.room_for(trials) - expected.graph
    outcomes = fit_group(graph, trials, expected.path(trials[0]), Extras(), memory)
    began = clock.now()
    with suppress(_Enough), allowing(on_epoch=on_epoch), closing(outcomes):
        for _ in outcomes:
            pass
        return clock.now() - began
    (first_time, first_share), (last_time, last_share) = marks[0], marks[-1]
    pace = (last_time - first_time) / max(last_share - first_share, 1e-9)
    return last_time - began + pace * (1 - last_share)
