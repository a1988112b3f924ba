"""A custom condition representation: discs, which fit a round class better than intervals do."""

import numpy as np

from prodsys.classifiers import UCS
from prodsys.classifiers.parts import Conditions, verb
from prodsys.core.expressions import parse_expression
from prodsys.core.randomness import next_below, next_normal, next_uniform
from prodsys.environments import Table


class Discs(Conditions):
    """A rule's row is a centre and a radius."""

    def prepare(self, setup):
        self.allocate(3)

    def describe(self, rule):
        x, y, radius = self.numbers[rule].tolist()
        return parse_expression(f"hypot(x - {x}, y - {y}) <= {radius}")

    @verb
    def holds(self, rule, inputs):
        x, y, radius = self.numbers[rule]
        return np.hypot(inputs[0] - x, inputs[1] - y) <= radius

    @verb
    def cover(self, rule, inputs):
        self.numbers[rule, 0], self.numbers[rule, 1] = inputs[0], inputs[1]
        self.numbers[rule, 2] = 0.3 * next_uniform(self.population.draws)

    @verb
    def mutate(self, rule, inputs):
        rng_state = self.population.draws
        self.numbers[rule, next_below(rng_state, 3)] += 0.02 * next_normal(rng_state)


def create_table(seed):
    points = np.random.default_rng(seed).random((4000, 2))
    is_inside = np.hypot(*(points - 0.5).T) < 0.3
    return Table(points, np.where(is_inside, "hit", "miss"), names=["x", "y"])


training_set, test_set = create_table(1), create_table(2)
for name, condition in [("intervals", "intervals"), ("discs", Discs())]:
    agent = UCS(condition=condition, population=400, seed=1).learn(training_set, trials=30_000)
    best = next(rule for rule in agent.system.rules if rule.result == "hit")
    print(f"{name}: test accuracy {test_set.score(agent):.1%}; {best.condition} -> hit")
