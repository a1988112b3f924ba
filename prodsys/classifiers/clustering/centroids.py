"""A prediction part that makes XCSF's accuracy measure the compactness of a rule."""

import numpy as np

from prodsys.classifiers.parts import Conditions, FloatRows, Floats, Ints, Predictions, verb
from prodsys.classifiers.settings import Setup

_PRIOR_COUNT = 4  # the number of samples that an inherited centroid counts as


class CentroidDistance(Predictions):
    """Predicts the distance from the inputs to the running mean of the inputs that a rule matched.

    With a target of 0, a rule's error is its mean distance, so accurate rules are compact.
    """

    conditions: Conditions
    learning_rate: float

    def prepare(self, setup: Setup) -> None:
        self.learning_rate = setup.settings.learning_rate
        self.conditions = setup.get_part("condition", Conditions)  # type: ignore[type-abstract]
        self.allocate(len(setup.condition_inputs))

    @verb
    def fill_coverage(self, rows: FloatRows, coverage: FloatRows) -> None:
        """Set `coverage`, of shape (slots, rows), to 1 wherever a rule matches a row."""
        matched = np.empty(len(coverage), dtype=np.int64)
        for row in range(len(rows)):
            for rule in matched[: self.conditions.match(rows[row], matched)]:
                coverage[rule, row] = 1.0

    @verb
    def start(self, rule: int, covered: bool) -> None:
        if covered:
            self.numbers[rule, 0] = np.nan  # no centroid until the first update

    @verb
    def estimate(self, rules: Ints, inputs: Floats) -> None:
        for rule in rules:
            centroid, squared = self.numbers[rule], 0.0
            for index in range(len(inputs)):
                squared += (inputs[index] - centroid[index]) ** 2
            self.population.prediction[rule] = 0.0 if np.isnan(squared) else np.sqrt(squared)

    @verb
    def update(self, rules: Ints, inputs: Floats, payoff: float) -> None:
        for rule in rules:
            centroid, is_new = self.numbers[rule], np.isnan(self.numbers[rule, 0])
            rate = max(self.learning_rate, 1.0 / (self.population.experience[rule] + _PRIOR_COUNT))
            for index in range(len(inputs)):
                moved = centroid[index] + rate * (inputs[index] - centroid[index])
                centroid[index] = inputs[index] if is_new else moved
