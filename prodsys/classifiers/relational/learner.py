"""First-order XCS."""

from collections.abc import Mapping
from typing import Any

from prodsys.classifiers.michigan import Learner
from prodsys.classifiers.parts import Constant, Part
from prodsys.classifiers.relational.parts import (
    RelationalAccuracy,
    RelationalActions,
    RelationalConditions,
    RelationalSettings,
)
from prodsys.classifiers.relational.system import RelationalRules
from prodsys.classifiers.settings import Task


class FOXCS(Learner):
    """XCS with first-order rules, after Mellor. Its `system` is a `RelationalRules`.

    It learns in one `World`, and its rules run in any world with the same relations.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.
    condition, action, prediction, credit, discovery : Part, type or str, optional
        Replacements for the default parts. The relational condition and action are required.

    Raises
    ------
    ProdsysError
        If a setting or a part is unknown or invalid.
    """

    name = "foxcs"
    system_kind = RelationalRules.kind
    settings_class = RelationalSettings

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return super().default_settings(task, options) | {
            "population": max(1000, 20 * len(task.actions)),
            "learning_rate": 0.02,
            "discount": 0.7,
            "horizon": 1,
            "target_error": 0.002,
            "accuracy_power": 10,
            "specificity": 0.3,
            "ga_interval": 50,
            "ga_cooling": 0.0,
            "crossover": 0.0,
            "mutation": 0.4,
            "specify": False,
        }

    def default_parts(self, task: Task) -> dict[str, Part]:
        return super().default_parts(task) | {
            "condition": RelationalConditions(),
            "action": RelationalActions(),
            "prediction": Constant(),
            "credit": RelationalAccuracy(),
        }

    def _create_system(self) -> Any:
        conditions: Any = self.parts["condition"]
        section = self._create_learner_section()
        return RelationalRules(self._export_rules(), conditions.world, learner=section)
