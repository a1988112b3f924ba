"""XCS as Butz and Wilson describe it, with its parameters under their published symbols."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from prodsys.classifiers.learners import XCS
from prodsys.classifiers.parts import Constant, Part
from prodsys.classifiers.parts.published import PublishedAccuracy, PublishedGenetic
from prodsys.classifiers.settings import LearnerSettings, Task
from prodsys.classifiers.symbols import SETTING_NAMES, PublishedSettings, normalize_symbols
from prodsys.core.errors import ProdsysError
from prodsys.environments.base import Environment

# A saved model does not record these, so they must never change.
_FIXED_SETTINGS = {
    "horizon": 1, "target_error": 0.01, "spread": 0.6, "ga_cooling": 0.0, "niche": "action",
    "mutation": 0.0, "learning_rate_decay": 1.0,
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class _EngineSettings(PublishedSettings, LearnerSettings):
    """The published parameters together with the settings that are derived from them."""


class PublishedXCS(XCS):
    """The learner that `XCS.from_published` creates.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.
    """

    name = "published"
    settings_class = _EngineSettings
    setting_names = tuple(PublishedSettings.get_specs())
    part_roles = ()

    def __init__(self, *, seed: int | None = None, **parameters: Any) -> None:
        super().__init__(seed=seed, **normalize_symbols(parameters))

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        parameters = PublishedSettings(**options)
        choice_count = len(task.actions) << parameters.memory
        if (parameters.theta_mna or 0) > choice_count:
            raise ProdsysError(
                f"theta_mna must be at most the {choice_count} actions, got {parameters.theta_mna}"
            )
        derived = {name: getattr(parameters, symbol) for symbol, name in SETTING_NAMES.items()}
        return derived | _FIXED_SETTINGS | {
            "specificity": 1 - parameters.p_hash,
            "action_mutation": parameters.mu,
            "theta_mna": choice_count or None,
        }  # fmt: skip

    def default_parts(self, task: Task) -> dict[str, Part]:
        parts = {"credit": PublishedAccuracy(), "discovery": PublishedGenetic()}
        return super().default_parts(task) | parts | {"prediction": Constant()}

    def _build_engine(self, task: Task, environment: Environment | None = None) -> None:
        super()._build_engine(task, environment)
        self.engine.adds_exploit_episodes = True
        self.engine.updates_exploit_steps = task.max_steps > 1
