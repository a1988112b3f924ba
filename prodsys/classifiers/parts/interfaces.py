"""The interfaces of the four parts that hold a rule: condition, action, prediction and credit.

The fifth part, `Discovery`, operates on the whole population and is defined with it.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from prodsys.classifiers.actions import Result
from prodsys.classifiers.conditions import Condition
from prodsys.classifiers.parts.base import NONE, Part, Situation, list_set_bits
from prodsys.core.arrays import Floats, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import as_unsigned


class Conditions(Part):
    """A condition representation. Rules with equal condition and action rows are merged."""

    @abstractmethod
    def describe(self, rule: int) -> Condition:
        """Convert a rule's condition to its written form.

        Parameters
        ----------
        rule : int
            The slot.

        Returns
        -------
        Schema, Clauses or Expression
        """

    @verb
    @abstractmethod
    def holds(self, rule: int, inputs: Floats) -> bool:
        """Test whether a rule matches.

        Parameters
        ----------
        rule : int
            The slot.
        inputs : ndarray of shape (input_count,)
            An encoded row.

        Returns
        -------
        bool
        """

    @verb
    @abstractmethod
    def cover(self, rule: int, inputs: Floats) -> None:
        """Give a rule a random condition that matches `inputs`.

        Parameters
        ----------
        rule : int
            The slot.
        inputs : ndarray of shape (input_count,)
            An encoded row.
        """

    @verb
    @abstractmethod
    def mutate(self, rule: int, inputs: Floats) -> None:
        """Mutate a condition at the part's own rate.

        Parameters
        ----------
        rule : int
            The slot.
        inputs : ndarray of shape (input_count,)
            The current row, which the result should preferably still match (niche mutation).
        """

    @verb
    def cross(self, first: int, second: int) -> None:
        """Apply crossover to two conditions in place. By default it does nothing.

        Parameters
        ----------
        first, second : int
            The slots.
        """

    @verb
    def subsumes(self, general: int, special: int) -> bool:
        """Test whether one condition matches every input that another matches.

        Parameters
        ----------
        general, special : int
            The slots.

        Returns
        -------
        bool
            False by default, which disables subsumption.
        """
        return False

    @verb
    def match(self, inputs: Floats, matched: Ints) -> int:
        """Form the match set. By default it calls `holds` for every rule.

        Parameters
        ----------
        inputs : ndarray of shape (input_count,)
            An encoded row.
        matched : ndarray of shape (slot_count,)
            Receives the matching slots in ascending order.

        Returns
        -------
        int
            The size of the match set.
        """
        count = 0
        for index in range(list_set_bits(self.population.alive[: self.population.extent], matched)):
            if self.holds(matched[index], inputs):
                matched[count] = matched[index]
                count += 1
        return count


class Actions(Part):
    """An action representation, which decodes a choice into an action.

    Attributes
    ----------
    choices : int
        The length of the prediction array, which `prepare` must set.
    """

    choices: int

    @abstractmethod
    def describe(self, rule: int) -> Result:
        """Convert a rule's action to its written form.

        Parameters
        ----------
        rule : int
            The slot.

        Returns
        -------
        int, str or another result of a Classifier's rule
        """

    @verb
    def cover(self, rule: int, situation: Situation, choice: int) -> None:
        """Make a new rule advocate a choice.

        Parameters
        ----------
        rule : int
            The slot.
        situation : Situation
            The current step.
        choice : int
            An index into the prediction array.
        """

    @verb
    def mutate(self, rule: int) -> None:
        """Mutate an action at the part's own rate.

        Parameters
        ----------
        rule : int
            The slot.
        """

    @verb
    def offer(self, situation: Situation) -> None:
        """Compute actions that depend on the inputs: set `population.choice` for the match set.

        Parameters
        ----------
        situation : Situation
            The current step.
        """

    @verb
    @abstractmethod
    def enact(self, situation: Situation) -> None:
        """Decode `situation.choice` into `situation.action`.

        Parameters
        ----------
        situation : Situation
            The current step. The matching rules that then advocate its choice are the action set.
        """


class Predictions(Part):
    """A payoff model. By default the estimate is the constant in `population.prediction`."""

    def describe(self, rule: int) -> list[float]:
        """Return the coefficients of a rule's prediction.

        Parameters
        ----------
        rule : int
            The slot.

        Returns
        -------
        list of float
            A constant, optionally followed by a slope for every input.
        """
        return [float(self.population.prediction[rule])]

    @verb
    def start(self, rule: int, covered: bool) -> None:
        """Initialize the model of a new rule.

        Parameters
        ----------
        rule : int
            The slot.
        covered : bool
            Whether covering made the rule. Otherwise it is a copy of its parent.
        """

    @verb
    def estimate(self, rules: Ints, inputs: Floats) -> None:
        """Set `population.prediction` for some rules.

        Parameters
        ----------
        rules : ndarray of int
            The slots.
        inputs : ndarray of shape (input_count,)
            An encoded row.
        """

    @verb
    @abstractmethod
    def update(self, rules: Ints, inputs: Floats, payoff: float) -> None:
        """Move the models of some rules toward a payoff.

        Parameters
        ----------
        rules : ndarray of int
            The slots, whose experience has already been incremented.
        inputs : ndarray of shape (input_count,)
            An encoded row.
        payoff : float
            The target.
        """


class Credit(Part):
    """A credit assignment scheme, with its action selection and its deletion weights.

    Attributes
    ----------
    decision : {"vote", "payoff"}
        The `decision` with which a Classifier agrees with `vote`.
    predictions : Predictions
        The learner's prediction part.
    payoff : float
        The target of the last update.
    miss : float
        The system error at the last update, from 0 to about 1.
    updates_only_action_set : bool
        Whether `update` leaves the rest of the match set unchanged, which makes deletion faster.
    """

    predictions: Predictions
    decision: ClassVar[str]
    payoff: float
    miss: float
    updates_only_action_set: bool

    @verb
    @abstractmethod
    def lacking(self, situation: Situation) -> int:
        """Find an uncovered choice.

        Parameters
        ----------
        situation : Situation
            The current step.

        Returns
        -------
        int
            The choice for which covering must create a rule, or `NONE`.
        """

    @verb
    @abstractmethod
    def start(self, rule: int, situation: Situation) -> None:
        """Initialize the fitness and other parameters of a covering rule.

        Parameters
        ----------
        rule : int
            The slot.
        situation : Situation
            The current step.
        """

    @verb
    @abstractmethod
    def inherit(self, child: int, parent: int, mate: int) -> None:
        """Initialize the fitness and other parameters of an offspring.

        Parameters
        ----------
        child : int
            The slot of the offspring, which starts as a copy of `parent`.
        parent, mate : int
            The slots of its parents. They are equal if there was no crossover.
        """

    @verb
    @abstractmethod
    def update(self, situation: Situation) -> None:
        """Update the rules from the outcome of a step, and set `payoff` and `miss`.

        Parameters
        ----------
        situation : Situation
            The completed step.
        """

    @verb
    @abstractmethod
    def deletion_vote(self, rule: int, mean_fitness: float) -> float:
        """Compute a rule's deletion weight.

        Parameters
        ----------
        rule : int
            The slot.
        mean_fitness : float
            The population's mean fitness per copy.

        Returns
        -------
        float
            A positive weight for all copies of the rule together. It must not decrease as
            `mean_fitness` increases.
        """

    @verb
    def vote(self, situation: Situation) -> None:
        """Fill the prediction array. By default each choice gets its advocates' total fitness.

        Parameters
        ----------
        situation : Situation
            The current step.
        """
        population, votes = self.population, situation.votes
        for choice in range(len(votes)):
            votes[choice] = 0.0
        for rule in as_unsigned(situation.matched[: situation.match_count]):
            votes[population.choice[rule]] += population.fitness[rule]
        for choice in range(len(votes)):
            if votes[choice] == 0:
                votes[choice] = np.nan

    @verb
    @abstractmethod
    def explore(self, situation: Situation) -> int:
        """Select an exploratory choice.

        Parameters
        ----------
        situation : Situation
            The current step.

        Returns
        -------
        int
            The choice to take instead of the greedy one.
        """

    @verb
    def untried(self, situation: Situation) -> int:
        """Find an unexplored choice, to take regardless of the exploration probability.

        Parameters
        ----------
        situation : Situation
            The current step.

        Returns
        -------
        int
            The choice, or by default `NONE`.
        """
        return NONE

    @verb
    def worth(self, situation: Situation) -> float:
        """Estimate the value of a state, from which the previous step bootstraps.

        Parameters
        ----------
        situation : Situation
            The state, with its prediction array and greedy choice.

        Returns
        -------
        float
            By default the vote of the greedy choice, or 0 if no rule matches.
        """
        vote: float = situation.votes[situation.choice]
        return 0.0 if np.isnan(vote) else vote
