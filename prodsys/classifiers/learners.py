"""Michigan-style learners: XCS, XCSF, UCS and ZCS, as choices of parts for one engine."""

from collections.abc import Mapping
from typing import Any, cast

from prodsys.classifiers.agents import LEARNER_CLASSES
from prodsys.classifiers.defaults import compute_combining_settings
from prodsys.classifiers.michigan import Learner
from prodsys.classifiers.parts import (
    Combining,
    Constant,
    Discrete,
    Estimate,
    Hierarchical,
    LeastSquares,
    Part,
    Rehearsal,
    Rehearsed,
    Strength,
    Supervised,
)
from prodsys.classifiers.settings import Task
from prodsys.classifiers.symbols import PublishedSettings
from prodsys.core.settings import expose_settings


class XCS(Learner):
    """Accuracy-based reinforcement learning: a rule is fit if it predicts its payoff accurately.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.
    condition, action, prediction, credit, discovery : Part, type or str, optional
        Replacements for the default parts. These and the settings depend on the first task.

    References
    ----------
    S. W. Wilson, "Classifier fitness based on accuracy", Evolutionary Computation 3(2), 1995.

    Examples
    --------
    >>> from prodsys.environments import Multiplexer
    >>> Multiplexer(6).score(XCS(seed=1).learn(Multiplexer(6), trials=5000))
    1.0
    """

    name = "xcs"

    @staticmethod
    @expose_settings(PublishedSettings)
    def from_published(*, seed: int | None = None, **parameters: Any) -> "XCS":
        """Create the XCS of Butz and Wilson, from its parameters under their published symbols.

        Each trial of `learn` is an explore episode followed by an exploit episode, so `trials`
        counts explore trials. The defaults suit rewards of 0 and 1,000.

        Parameters
        ----------
        seed : int, optional
            The seed of the learner and of its training episodes.

        Returns
        -------
        XCS

        Raises
        ------
        ProdsysError
            If a parameter is unknown or invalid.

        References
        ----------
        M. V. Butz and S. W. Wilson, "An algorithmic description of XCS", Soft Computing 6, 2002.

        P. L. Lanzi, "A study of the generalization capabilities of XCS", ICGA 1997 (specify).

        M. V. Butz, D. E. Goldberg and P. L. Lanzi, "Gradient descent methods in learning classifier
        systems", IEEE Transactions on Evolutionary Computation 9(5), 2005 (gradient).
        """
        return cast(XCS, LEARNER_CLASSES.lookup("published")(seed=seed, **parameters))

    def _get_combining_settings(self, task: Task) -> dict[str, Any]:
        is_default = type(self).default_parts is XCS.default_parts and not self.parts
        return compute_combining_settings(task, self._options) if is_default else {}

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return super().default_settings(task, options) | self._get_combining_settings(task)

    def default_parts(self, task: Task) -> dict[str, Part]:
        parts = super().default_parts(task)
        if self._get_combining_settings(task):
            return parts | {"credit": Hierarchical(), "discovery": Combining()}
        if self.parts.keys() - {"condition"}:
            return parts
        # A supervised task can rebalance its own classes, as `Table` does, and needs no replay.
        if task.max_steps == 1 and not task.supervised:
            return parts | {"credit": Rehearsed(), "discovery": Rehearsal()}
        return parts


class XCSF(Learner):
    """XCS for function approximation: each rule fits a local model, by default a linear one.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.
    condition, action, prediction, credit, discovery : Part, type or str, optional
        Replacements for the default parts. These and the settings depend on the first task.

    References
    ----------
    S. W. Wilson, "Classifiers that approximate functions", Natural Computing 1, 2002.
    """

    name = "xcsf"

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        single_step = {
            "population": 1000 * min(len(task.inputs) ** 2, 4) * max(len(task.actions), 1),
            "spread": min(0.07 * len(task.inputs), 0.6),
            "target_error": 0.002, "learning_rate": 0.05, "accuracy_power": 5, "mutation": 0.3,
            "ga_interval": 50,
        }  # fmt: skip
        return super().default_settings(task, options) | (
            single_step if task.max_steps == 1 else {}
        )

    def default_parts(self, task: Task) -> dict[str, Part]:
        action = Discrete() if task.actions else Estimate()
        prediction = LeastSquares() if len(task.inputs) <= 32 else Constant()
        return super().default_parts(task) | {"action": action, "prediction": prediction}


class UCS(Learner):
    """Supervised classification: a rule is fit if its action is the correct class.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.
    condition, action, prediction, credit, discovery : Part, type or str, optional
        Replacements for the default parts. These and the settings depend on the first task.

    References
    ----------
    E. Bernado-Mansilla and J. M. Garrell-Guiu, "Accuracy-based learning classifier systems:
    models, analysis and applications to classification tasks", Evolutionary Computation 11(3),
    2003.
    """

    name = "ucs"

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return super().default_settings(task, options) | {
            "learning_rate": 0.001, "accuracy_power": 10, "action_mutation": 0.0,
            "ga_interval": 25, "crossover": 0.8, "mutation": 0.3, "deletion_experience": 20,
        }  # fmt: skip

    def default_parts(self, task: Task) -> dict[str, Part]:
        return super().default_parts(task) | {"credit": Supervised()}


class ZCS(Learner):
    """Strength-based reinforcement learning, with roulette action selection.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.
    condition, action, prediction, credit, discovery : Part, type or str, optional
        Replacements for the default parts. These and the settings depend on the first task.

    References
    ----------
    S. W. Wilson, "ZCS: a zeroth level classifier system", Evolutionary Computation 2(1), 1994.
    """

    name = "zcs"

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return super().default_settings(task, options) | {
            "population": max(400, 50 * len(task.actions) << options.get("memory", 0)),
            "specificity": min(0.67, 11 / len(task.inputs)),
            "learning_rate": 0.2, "discount": 0.71, "exploration": 1.0, "horizon": 1,
            "ga_interval": 4, "ga_cooling": 0.0, "niche": "population", "selection": "roulette",
            "crossover": 0.5, "mutation": 0.005, "action_mutation": 0.002, "spread": 0.6,
            "subsumption": False, "specify": False,
        }  # fmt: skip

    def default_parts(self, task: Task) -> dict[str, Part]:
        return super().default_parts(task) | {"prediction": Constant(), "credit": Strength()}
