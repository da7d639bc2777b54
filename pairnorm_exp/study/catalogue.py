"""Finds a sweep's trials and ensembles by their keys, which are all that its table knows of them."""

from collections.abc import Sequence

from ..plan.trial import NO_NORM, Ensemble, Trial
from .planning import JobPlan, Part


class Catalogue:
    """The trials of a sweep, each with the part of a job that it was planned in, and the ensembles made of them."""

    def __init__(self, plans: Sequence[JobPlan]) -> None:
        self.trials: dict[str, Trial] = {}
        self.ensembles: dict[str, Ensemble] = {}
        self._parts: dict[str, Part] = {}
        for plan in plans:
            for part in plan.parts:
                for trial in part.trials:
                    self.trials[trial.key] = trial
                    self._parts[trial.key] = part

    def find(self, key: str) -> Trial | Ensemble:
        return self.ensembles[key] if key in self.ensembles else self.trials[key]

    def part_of(self, trial: Trial | Ensemble) -> Part:
        """Returns the part that a trial belongs to. An ensemble has its task and its data from its first member's."""
        return self._parts[trial.members[0].key if isinstance(trial, Ensemble) else trial.key]

    def rivals_of(self, trial: Trial | Ensemble) -> list[Trial]:
        """Returns the members of the ensembles that have the same task, data and repeat as this trial."""
        data = self.part_of(trial).data.fingerprint
        rivals: dict[str, Trial] = {}
        for ensemble in self.ensembles.values():
            if (ensemble.task, ensemble.repeat, ensemble.members[0].data) == (trial.task, trial.repeat, data):
                rivals |= {member.key: member for member in ensemble.members}
        return list(rivals.values())

    def name_of(self, trial: Trial | Ensemble) -> str:
        """Returns the name of the trial's method: the option of `method`, or else its model and its norm."""
        if isinstance(trial, Ensemble):
            return trial.name
        names = self.part_of(trial).job.names
        if "method" in names:
            return names["method"]
        if trial.method.norm == NO_NORM:
            return trial.method.model.name
        return f"{trial.method.model.name} + {trial.method.norm.name}"
