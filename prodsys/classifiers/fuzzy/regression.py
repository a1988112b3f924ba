"""Strength-based credit assignment for fuzzy function approximation.

A rule's strength is its accumulated payoff, stored in ``population.fitness``, and its degree is how
well its antecedent matches the input, from 0 to 1. Outputs are measured as positions in the output
partition, where fuzzy set i peaks at position i.

The training loop calls the hooks of the `Credit` interface, which `FuzzyStrength` implements. The
decorator `verb` compiles a method with Numba. A `Situation` is the record of one training step: the
inputs, the match set, the system's output (``votes[0]``) and the correct output (``answer``).
Rules are passed as indices into the population's arrays.
"""

from typing import ClassVar

import numpy as np

from prodsys.classifiers.fuzzy.inference import compute_centroid, compute_position
from prodsys.classifiers.fuzzy.parts import FuzzyCredit
from prodsys.classifiers.parts import NONE, Floats, Situation, verb
from prodsys.classifiers.settings import Setup
from prodsys.core.errors import ProdsysError

_INITIAL_STRENGTH = 0.01  # the strengths in a niche sum to about 1
_EPSILON = 1e-100  # keeps strengths positive and normal
_MAX_INVERSE_STRENGTH = 1e4  # bounds a rule's deletion vote


class FuzzyStrength(FuzzyCredit):
    """Each rule bids its strength times its degree, and the payoff decreases with the error.

    The payoff is divided among the rules whose consequent lies on the target's side of the output,
    in proportion to their bid and their proximity to the target.

    Attributes
    ----------
    learning_rate : float
        The step size of the strength update.
    payoff_weights : ndarray of float
        Scratch space for each rule's unnormalized share of the payoff.
    miss : float
        The absolute error of the last output, as a fraction of the output range. It is inherited
        from `Credit`, and the training loop adds it to its cumulative error.
    """

    decision: ClassVar[str] = "vote"
    requires_answers = True
    learning_rate: float
    payoff_weights: Floats

    def prepare(self, setup: Setup) -> None:
        """Check that the task is supervised, read the settings and allocate `payoff_weights`."""
        if not setup.supervised:
            raise ProdsysError("FuzzyLCS needs a supervised task; ELF learns from rewards")
        super().prepare(setup)
        self.learning_rate = setup.settings.learning_rate
        self.payoff_weights = np.zeros_like(self.population.error)

    @verb
    def lacking(self, situation: Situation) -> int:
        """Return the index of the output set for which covering must create a rule.

        It is the set nearest to the target, or `NONE` if a rule matches the input well enough.
        """
        return NONE if self.is_covered(situation) else int(self.compute_target(situation) + 0.5)

    @verb
    def compute_target(self, situation: Situation) -> float:
        """Return the position of the correct output in the output partition."""
        output = self.consequents
        return compute_position(situation.answer, output.low, output.high, output.set_count)

    @verb
    def start(self, rule: int, situation: Situation) -> None:
        """Initialize the strength of a `rule` that covering has created."""
        self.population.fitness[rule] = _INITIAL_STRENGTH

    @verb
    def inherit(self, child: int, parent: int, mate: int) -> None:
        """Initialize the strength of the offspring `child`, regardless of its parents'."""
        self.population.fitness[child] = _INITIAL_STRENGTH

    @verb
    def update(self, situation: Situation) -> None:
        """Record the output's error in `miss`, and update the strengths of the match set."""
        strength, degrees = self.population.fitness, self.antecedents.degrees
        rules, output = situation.matched[: situation.match_count], situation.votes[0]
        target, total_weight = self.compute_target(situation), _EPSILON

        # Compute each rule's share of the payoff, which is 1 minus the relative error.
        self.miss = abs(target - output) / (self.consequents.set_count - 1)
        for rule in rules:
            # `words[rule, 0]` is the consequent as a bit mask, with bit i set for output set i.
            centroid = compute_centroid(self.consequents.words[rule, 0])
            reduces_error = (centroid - output) * (target - output) >= -1e-9
            proximity = np.exp(-((centroid - target) ** 2))
            self.payoff_weights[rule] = reduces_error * proximity * degrees[rule] * strength[rule]
            total_weight += self.payoff_weights[rule]

        # Each rule receives its share and pays its bid, both scaled by the learning rate.
        for rule in rules:
            payoff = (1.0 - self.miss) * self.payoff_weights[rule] / total_weight + _EPSILON
            strength[rule] += self.learning_rate * (payoff - degrees[rule] * strength[rule])
            self.population.experience[rule] += 1

    @verb
    def deletion_vote(self, rule: int, mean_fitness: float) -> float:
        """Return the weight with which `rule` is selected for deletion.

        Each of its `numerosity` copies contributes the inverse of the strength per copy.
        """
        numerosity = self.population.numerosity[rule]
        inverse_strength = numerosity / self.population.fitness[rule]
        return float(numerosity * min(inverse_strength, _MAX_INVERSE_STRENGTH))
