"""The data that the engine's parts share, and the base class of all parts.

The engine follows Butz and Wilson, "An algorithmic description of XCS", Soft Computing 6 (2002).
A *choice* is an index into the prediction array: an action, with the next memory register if
there is one.
"""

from typing import Any, ClassVar

import numpy as np

from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import FloatRows, Floats, IntRows, Ints
from prodsys.core.jit.classes import Compiled, verb
from prodsys.core.jit.intrinsics import as_unsigned, count_trailing_zeros
from prodsys.core.kernels import inner
from prodsys.core.registry import Registry

PART_CLASSES: Registry[type["Part"]] = Registry("part")

NONE = -1  # the absence of a rule or a choice


class Population(Compiled):
    """The parameters of all rules, as arrays indexed by slot. A rule is a macroclassifier.

    Parameters
    ----------
    capacity : int
        The maximum sum of numerosities (N).
    draws : ndarray of shape (2,)
        The random generator state.

    Attributes
    ----------
    total : int
        The current sum of numerosities.
    nursery : int
        The first of the two scratch slots, after all others, in which new rules are built.
    alive : ndarray of int
        A bitset of the occupied slots.
    extent : int
        The number of words of `alive` up to the last nonzero one.
    time : int
        The number of steps learned from.
    tolerance : float
        The error below which a rule is accurate (epsilon_0), in units of payoff.
    numerosity, experience : ndarray of int
        Each rule's number of copies, and its number of updates.
    stamp : ndarray of int
        The time at which the genetic algorithm last ran in a niche that contained the rule.
    choice : ndarray of int
        The index in the prediction array that each rule advocates.
    prediction, error : ndarray of float
        Each rule's payoff prediction for the inputs last estimated, and its mean absolute error.
    fitness : ndarray of float
        The fitness of all copies of each rule together.
    niche_size : ndarray of float
        Each rule's action set size estimate.
    """

    capacity: int
    total: int
    nursery: int
    alive: Ints
    extent: int
    time: int
    tolerance: float
    draws: Ints
    numerosity: Ints
    experience: Ints
    stamp: Ints
    choice: Ints
    prediction: Floats
    error: Floats
    fitness: Floats
    niche_size: Floats

    def __init__(self, capacity: int, draws: Ints) -> None:
        self.capacity, self.nursery, self.draws = capacity, capacity + 2, draws
        self.alive = np.zeros(self.nursery // 64 + 1, dtype=np.int64)
        shape = 4, self.nursery + 2
        self.numerosity, self.experience, self.stamp, self.choice = np.zeros(shape, np.int64)
        self.prediction, self.error, self.fitness, self.niche_size = np.zeros(shape)


class Situation(Compiled):
    """The context of one step: inputs, match set, prediction array, action and outcome.

    Parameters
    ----------
    inputs, slots, choices : int
        The lengths of `inputs`, of `matched` and `acting`, and of `votes`.

    Attributes
    ----------
    inputs : ndarray of float
        The encoded observation, followed by the bits of the memory register.
    matched, match_count : ndarray of int, int
        The match set is ``matched[:match_count]``.
    acting, action_count : ndarray of int, int
        The action set is ``acting[:action_count]``.
    votes : ndarray of float
        The prediction array: NaN for a choice that no rule advocates, and minus infinity for one
        that the action mask excludes.
    exploring : bool
        Whether `choice` is exploratory.
    choice : int
        The selected index in `votes`.
    action : float
        The action as the environment takes it.
    register : int
        The memory register after this step.
    answer : float
        The correct answer, in a supervised task.
    reward, terminated : float, bool
        The outcome of the action.
    future : float
        The undiscounted value of the next state.
    """

    inputs: Floats
    matched: Ints
    match_count: int
    acting: Ints
    action_count: int
    votes: Floats
    exploring: bool
    choice: int
    action: float
    register: int
    answer: float
    reward: float
    terminated: bool
    future: float

    def __init__(self, inputs: int, slots: int, choices: int) -> None:
        self.inputs, self.votes = np.zeros(inputs), np.zeros(choices)
        self.matched, self.acting = np.zeros((2, slots), dtype=np.int64)


class Part(Compiled):
    """Base class of the engine's interchangeable components.

    A part keeps its parameters for a rule in one row, which the engine copies, compares and saves.

    Attributes
    ----------
    population : Population
        The parameters that all parts share.
    numbers, words : ndarray of shape (slot_count, width)
        The rows, viewed as float64 and as int64.
    saved : tuple of str
        The other attributes that a saved learner needs.
    optional_saved : tuple of str
        Those of them that a file may lack. They then keep the values that `prepare` set.
    stored_name : str
        The part's name in saved files and on the command line. By default its class name.
    requires_answers : bool
        Whether the part needs a supervised task, and so cannot learn from `act` and `reward`.
    """

    population: Population
    numbers: FloatRows
    words: IntRows
    saved: ClassVar[tuple[str, ...]] = ()
    optional_saved: ClassVar[tuple[str, ...]] = ()
    stored_name: ClassVar[str] = "Part"
    requires_answers: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.stored_name = vars(cls).get("stored_name", cls.__name__)
        PART_CLASSES.register(cls.stored_name, cls)

    def prepare(self, setup: Setup) -> None:
        """Initialize the fields once the task is known. `population` is already set.

        Parameters
        ----------
        setup : Setup
            The task's `inputs` and `actions`, and the learner's `settings`.
        """

    def allocate(self, width: int) -> None:
        """Allocate `numbers` and `words`, filled with zeros.

        Parameters
        ----------
        width : int
            The number of parameters of a rule.
        """
        self.words = np.zeros((len(self.population.numerosity), width), dtype=np.int64)
        self.numbers = self.words.view(np.float64)

    def state(self, rule: int) -> list[float]:
        """Return the parameters to save beside a rule's text.

        Parameters
        ----------
        rule : int
            The slot.

        Returns
        -------
        list of float
            By default the whole row.
        """
        return list(self.numbers[rule].tolist())

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        """Fill a row from a saved rule.

        Parameters
        ----------
        rule : int
            The slot.
        written : Rule
            The rule as it was parsed.
        state : list of float
            What `state` returned.
        """
        self.numbers[rule] = state

    def restored(self) -> None:
        """Validate the `saved` attributes after loading, and recompute what depends on them."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "words" in state:
            self.numbers = self.words.view(np.float64)

    @verb
    def admit(self, rule: int) -> None:
        """Handle the insertion of a rule into the population.

        Parameters
        ----------
        rule : int
            The slot.
        """

    @verb
    def retire(self, rule: int) -> None:
        """Handle the deletion of a rule's last copy.

        Parameters
        ----------
        rule : int
            The slot.
        """


@inner
def list_set_bits(words: Ints, indices: Ints) -> int:
    """Write the indices of the set bits of `words` to `indices`, and return their count."""
    count = 0
    for word_index in range(len(words)):
        word = words[word_index]
        while word:
            indices[np.uint64(count)] = 64 * word_index + count_trailing_zeros(word)
            count += 1
            word &= word - 1
    return count


@inner
def form_action_set(population: Population, situation: Situation) -> None:
    """Collect the matching rules that advocate `situation.choice`, without branching."""
    count, choice = 0, situation.choice
    for rule in as_unsigned(situation.matched[: situation.match_count]):
        situation.acting[np.uint64(count)] = rule
        count += population.choice[rule] == choice
    situation.action_count = count
