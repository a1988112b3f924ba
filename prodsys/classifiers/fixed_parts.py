"""The base class of learners whose parts depend on each other and cannot be replaced."""

from collections.abc import Mapping
from typing import Any

from prodsys.classifiers.michigan import Learner
from prodsys.classifiers.settings import Task

# A saved model records only the settings that its learner accepts, so these must never change.
_FIXED_SETTINGS = {
    "memory": 0,
    "discount": 0.9,
    "horizon": 1,
    "exploration": 0.0,
    "target_error": 0.005,
    "accuracy_power": 20,
    "spread": 0.6,
    "ga_interval": 50,
    "ga_cooling": 0.0,
    "niche": "action",
    "selection": "tournament",
    "crossover": 0.5,
    "mutation": 0.3,
    "action_mutation": 0.02,
    "specify": False,
    "subsumption": False,
    "subsumption_experience": 50,
    "deletion_experience": 10,
}


class FixedPartsLearner(Learner):
    """A learner that accepts only the settings in `setting_names`, and no parts."""

    part_roles = ()

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _FIXED_SETTINGS[name] for name in _FIXED_SETTINGS.keys() - self.setting_names}
