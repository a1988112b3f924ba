"""The base class of all learners, which adds prediction, saving and resuming to training."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.settings import Task
from prodsys.classifiers.system import Classifier
from prodsys.classifiers.training import LoopType, Trainable
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_count, prefix_errors
from prodsys.core.files import PathLike, read_text
from prodsys.core.notation import parse_bool, parse_count
from prodsys.core.registry import Registry
from prodsys.core.systems import SYSTEM_CLASSES, System
from prodsys.core.validation import check_integer
from prodsys.environments.base import MAX_STEPS
from prodsys.environments.features import EncodedRows
from prodsys.environments.observations import ObservationInputs

LEARNER_CLASSES: Registry[type["Agent[Any, Any]"]] = Registry(
    "learner",
    dict.fromkeys(["xcs", "xcsf", "ucs", "zcs"], "prodsys.classifiers.learners")
    | dict.fromkeys(["holland", "scs"], "prodsys.classifiers.holland.learners")
    | dict.fromkeys(["fuzzy", "elf"], "prodsys.classifiers.fuzzy.learners")
    | {
        "published": "prodsys.classifiers.published",
        "gcs": "prodsys.classifiers.gcs",
        "ocs": "prodsys.classifiers.holland.organizations.learner",
        "foxcs": "prodsys.classifiers.relational.learner",
        "neural": "prodsys.classifiers.neural.learner",
    },
)

MAX_POPULATION_CELLS = 200_000_000  # the population size times the input count

SystemType = TypeVar("SystemType", bound=System[Any, Any, Any])


class Agent(Trainable[LoopType], Generic[LoopType, SystemType]):
    """Base class of all learners. A subclass with a `name` is known to `load` and the command.

    Attributes
    ----------
    name : str
        The name in saved files.
    """

    name: ClassVar[str]
    _system: SystemType | None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            LEARNER_CLASSES.register(cls.name, cls)

    # Subclass interface

    @abstractmethod
    def _create_system(self) -> SystemType:
        """Export the rules, with a ``[learner]`` section that starts with `_create_header`."""

    @abstractmethod
    def _restore_state(self, system: SystemType, section: Document) -> None:
        """Fill the new engine from a saved system and the rest of its ``[learner]`` section."""

    # The trained model

    def predict(self, rows: Any, *, gaps: bool = False, action_mask: Any = None) -> NDArray[Any]:
        """Compute the greedy output for each row, as `system` does. The learner does not change.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count)
            The rows, dicts by input name, or a list of observations of the `Gym` trained on.
        gaps : bool, default False
            Allow missing values in every input.
        action_mask : array-like of shape (row_count, action_count), optional
            1 where an action is allowed.

        Returns
        -------
        ndarray of shape (row_count,)
            Action labels, or numbers.

        Raises
        ------
        ProdsysError
            If the learner has no task, or a row is invalid.
        """
        return self.recall(rows, None, gaps=gaps, action_mask=action_mask)[0]

    def recall(
        self, rows: Any, registers: Any, *, gaps: bool = False, action_mask: Any = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Predict with state: compute the greedy outputs and the next memory registers.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count)
            As in `predict`.
        registers : array-like of shape (row_count,), or None
            The current register for each row. None is the initial state.
        gaps, action_mask
            As in `predict`.

        Returns
        -------
        outputs : ndarray of shape (row_count,)
            Action labels, or numbers.
        registers : ndarray of shape (row_count,)
            The next registers.
        """
        if action_mask is None:
            return self._infer(rows, registers, gaps)
        self._check_accepts_action_mask()
        system: Any = self.system
        return system.recall(rows, registers, gaps=gaps, action_mask=action_mask)  # type: ignore[no-any-return]

    def _infer(self, rows: Any, registers: Any, gaps: bool) -> tuple[NDArray[Any], NDArray[Any]]:
        system: Any = self.system
        if isinstance(inputs := self.task.inputs, ObservationInputs):
            rows = EncodedRows.from_array(inputs.encode(rows, gaps), inputs)
        if hasattr(system, "recall"):
            return system.recall(rows, registers, gaps=gaps)  # type: ignore[no-any-return]
        outputs = system.predict(rows, gaps=gaps)
        return outputs, np.zeros(len(outputs), dtype=np.int64)

    @property
    def memory(self) -> int:
        """The number of bits of state that `recall` carries between steps."""
        return getattr(self.system, "memory", 0)

    @property
    def system(self) -> SystemType:
        """An immutable snapshot of the rules, with the state from which training can resume."""
        with self._lock:
            if self._system is None:
                self._system = self._create_system()
            return self._system

    def __repr__(self) -> str:
        if self._engine is None:
            return f"<{type(self).__name__} new>"
        rules, trials = format_count(self.size, "rule"), format_count(self.trials, "trial")
        return f"<{type(self).__name__} of {rules} after {trials}>"

    # Saving and loading

    def save(self, path: PathLike) -> None:
        """Write the rules, settings and random state to a `.rules` file.

        Parameters
        ----------
        path : str or path-like
            The output file. It is replaced atomically.
        """
        self.system.save(path)

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> Self:
        """Read a saved learner, which continues exactly as if it had not been stopped.

        Parameters
        ----------
        path : str or path-like
            A file that `save` wrote.
        **options
            Keywords of the constructor: settings to change, or custom parts that take arguments.

        Returns
        -------
        Self

        Raises
        ------
        ProdsysError
            If the file is invalid, or does not hold a learner of this class.
        """
        text = read_text(path)
        with prefix_errors(str(path)):
            document = Document.parse(text)
            document.take_format_version()
            system_class = SYSTEM_CLASSES.lookup(document.take("kind", str.lower, Classifier.kind))
            if not hasattr(system_class, "learner"):
                raise ProdsysError(f"rules of kind {system_class.kind} are not a saved learner")
            system = system_class.from_document(document)
            document.check_all_taken()
            return cls.from_system(system, **options)

    @classmethod
    def from_system(cls, system: Any, **options: Any) -> Self:
        """Create a learner from the `system` of another, as `load` does from a file.

        Parameters
        ----------
        system : System
            Rules with a ``[learner]`` section.
        **options
            Keywords of the constructor, except `seed`.

        Returns
        -------
        Self

        Raises
        ------
        ProdsysError
            If `system` does not hold a learner of this class.
        """
        if system.learner is None:
            raise ProdsysError("these rules have no [learner] section, so training cannot resume")
        section = Document(dict(system.learner.settings))
        name = section.require("name", str.lower)
        if not issubclass(learner_class := LEARNER_CLASSES.lookup(name), cls):
            raise ProdsysError(f"the learner is {name}, not {cls.__name__.lower()}")
        if system.kind != (expected_kind := learner_class.system_kind):
            raise ProdsysError(f"the rules of {name} must be of kind {expected_kind}")
        if "seed" in options:
            raise ProdsysError("a saved learner resumes its random state, and takes no new seed")
        stored = {"seed": section.require("seed", parse_count)}
        learner = learner_class(
            **stored | learner_class._read_saved_options(system, section) | options
        )
        max_steps = check_integer(
            "max_steps", section.require("max_steps", parse_count), 1, MAX_STEPS
        )
        supervised = section.require("supervised", parse_bool)
        learner._build_engine(Task(system.inputs, system.actions, max_steps, supervised))
        learner._in_trial = section.take("in_trial", parse_bool, False)
        learner._restore_state(system, section)
        section.check_all_taken()
        return learner

    def _create_header(self) -> dict[str, Any]:
        """Return the entries of ``[learner]`` from which `from_system` builds the engine."""
        header = {"name": self.name, "seed": self.seed, "max_steps": self.task.max_steps}
        header |= {"supervised": self.task.supervised, "in_trial": self._in_trial or None}
        return header | self._export_settings()
