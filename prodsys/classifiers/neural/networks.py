"""Conditions that are small neural networks with evolved weights."""

import functools

import numpy as np

from prodsys.classifiers.genetic_programming.encoding import check_expression_inputs
from prodsys.classifiers.parts import Conditions, Floats, verb
from prodsys.classifiers.settings import Setup
from prodsys.core.expressions import Expression, Name, Number, make_call
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_normal, next_uniform
from prodsys.core.settings import declare_field
from prodsys.core.validation import check_integer

MAX_INPUTS = MAX_HIDDEN_UNITS = 64

_BIAS, _OUTPUT_WEIGHT = -2, -1  # a hidden unit's last two parameters, after its input weights
_MIN_LOG_STEP = -3.0  # a mutation's step size is log-uniform from this to 0
_BIAS_STEP, _OUTPUT_WEIGHT_STEP = 0.5, 0.2  # relative to the step size


class Networks(Conditions):
    """Conditions that are networks with one hidden layer of rectified linear units.

    A condition matches where the network's output is below 1. Weights are evolved, with step sizes
    that follow the `spread` setting and each input's range. There is no subsumption. The design is
    after Bull and O'Hara (2002).

    Parameters
    ----------
    hidden : int, default 4
        The number of hidden units, from 1 to 64.

    Raises
    ------
    ProdsysError
        If `hidden` is out of range.
    """

    hidden_count: int = declare_field(key="hidden")
    input_scales: Floats  # 1 / range
    spread: float
    mutation_rate: float
    saved = ("hidden_count",)

    def __init__(self, hidden: int = 4) -> None:
        self.hidden_count = check_integer("hidden", hidden, 1, MAX_HIDDEN_UNITS)

    def prepare(self, setup: Setup) -> None:
        self.inputs = inputs = setup.condition_inputs
        check_integer("the number of network inputs", len(inputs), 1, MAX_INPUTS)
        check_expression_inputs(inputs)
        self.input_scales = np.array([1 / (feature.high - feature.low or 1) for feature in inputs])
        self.spread, self.mutation_rate = setup.settings.spread, setup.settings.mutation
        self.restored()

    def restored(self) -> None:
        check_integer("hidden", self.hidden_count, 1, MAX_HIDDEN_UNITS)
        self.allocate(self.hidden_count * (len(self.inputs) + 2))

    def describe(self, rule: int) -> Expression:
        def make_sum(terms: list[Expression]) -> Expression:
            return functools.reduce(functools.partial(make_call, "+"), terms)

        units: list[Expression] = []
        parameters = self.numbers[rule].reshape(self.hidden_count, -1)
        for *weights, bias, output_weight in parameters.tolist():
            pairs = zip(weights, self.inputs.positions, strict=True)
            terms = [make_call("*", Number(weight), Name(name)) for weight, name in pairs]
            activation = make_call("max", make_sum([Number(bias), *terms]), Number(0.0))
            units.append(make_call("*", Number(output_weight), activation))
        return make_call("<", make_sum(units), Number(1.0))

    @verb
    def holds(self, rule: int, inputs: Floats) -> bool:
        output = 0.0
        for unit in range(self.hidden_count):
            weights = _get_unit_weights(self, rule, unit)
            preactivation = weights[_BIAS]
            for index in range(len(inputs)):
                preactivation += weights[index] * inputs[index]
            output += weights[_OUTPUT_WEIGHT] * (0.0 if preactivation < 0 else preactivation)
        return output < 1.0

    @verb
    def cover(self, rule: int, inputs: Floats) -> None:
        # Every unit is inactive at `inputs`, and increases in a random direction.
        for unit in range(self.hidden_count):
            weights = _get_unit_weights(self, rule, unit)
            for index in range(len(weights)):
                weights[index] = 0.0
            _perturb_input_weights(self, weights, inputs, 2.0 / self.spread)
            weights[_BIAS] -= next_uniform(self.population.draws)
            weights[_OUTPUT_WEIGHT] = 1.0

    @verb
    def mutate(self, rule: int, inputs: Floats) -> None:
        rng_state = self.population.draws
        for unit in range(self.hidden_count):
            if next_uniform(rng_state) < self.mutation_rate:
                weights = _get_unit_weights(self, rule, unit)
                step_size = np.exp(_MIN_LOG_STEP * next_uniform(rng_state))
                _perturb_input_weights(self, weights, inputs, step_size / self.spread)
                weights[_BIAS] += _BIAS_STEP * step_size * next_normal(rng_state)
                weights[_OUTPUT_WEIGHT] += _OUTPUT_WEIGHT_STEP * step_size * next_normal(rng_state)

    @verb
    def cross(self, first: int, second: int) -> None:
        unit = next_below(self.population.draws, self.hidden_count)
        weights = _get_unit_weights(self, first, unit)
        others = _get_unit_weights(self, second, unit)
        for index in range(len(weights)):
            weights[index], others[index] = others[index], weights[index]


@inner
def _get_unit_weights(part: Networks, rule: int, unit: int) -> Floats:
    """Return a view of one hidden unit's parameters."""
    width = len(part.input_scales) + 2
    weights: Floats = part.numbers[rule][unit * width : (unit + 1) * width]
    return weights


@inner
def _perturb_input_weights(
    part: Networks, weights: Floats, inputs: Floats, step_size: float
) -> None:
    """Add Gaussian noise to the input weights, keeping the preactivation at `inputs` constant."""
    for index in range(len(inputs)):
        change = step_size * next_normal(part.population.draws) * part.input_scales[index]
        weights[index] += change
        weights[_BIAS] -= change * inputs[index]
