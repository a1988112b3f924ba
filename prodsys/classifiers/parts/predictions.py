"""Payoff models: a constant, or a linear function of the inputs."""

import numpy as np

from prodsys.classifiers.parts.interfaces import Predictions
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import Floats, Ints
from prodsys.core.errors import ProdsysError
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import as_unsigned
from prodsys.core.kernels import inner

MAX_LINEAR_INPUTS = 64

_DIFFUSE_VARIANCE = 1000.0  # of unknown weights, relative to the noise variance


class Constant(Predictions):
    """A scalar prediction: the mean payoff at first, and then the Widrow-Hoff moving average."""

    learning_rate: float
    decay: float

    def prepare(self, setup: Setup) -> None:
        self.learning_rate = setup.settings.learning_rate
        self.decay = setup.settings.learning_rate_decay

    @verb
    def update(self, rules: Ints, inputs: Floats, payoff: float) -> None:
        population = self.population
        for rule in as_unsigned(rules):
            count = population.experience[rule]
            rate = max(self.learning_rate, 1.0 / count if self.decay == 1 else count**-self.decay)
            population.prediction[rule] += rate * (payoff - population.prediction[rule])


class LeastSquares(Predictions):
    """A linear prediction fitted by recursive least squares. Its short name is ``"linear"``.

    It uses the numeric inputs that allow no missing values, each scaled to [-1, 1]. A row is the
    intercept and the weights, followed by their covariance matrix. In a multi-step task the payoff
    changes with the policy, so process noise is added to the covariance as in a Kalman filter.
    """

    input_indices: Ints
    midpoints: Floats
    scales: Floats
    _features: Floats  # 1, then the scaled inputs
    _gain: Floats
    _offspring_variance: float
    _process_noise: float

    def prepare(self, setup: Setup) -> None:
        self.inputs = inputs = setup.condition_inputs
        is_usable = [
            not item.categories and not item.gaps and item.low < item.high for item in inputs
        ]
        self.input_indices = indices = np.flatnonzero(is_usable)
        if len(indices) > MAX_LINEAR_INPUTS:
            raise ProdsysError(
                f"a linear prediction takes at most {MAX_LINEAR_INPUTS} inputs, "
                f"got {len(indices)}; use prediction='constant'"
            )
        self.midpoints = inputs.midpoints[indices]
        self.scales = np.array([2 / (inputs[index].high - inputs[index].low) for index in indices])
        size = 1 + len(indices)
        self._features, self._gain = np.ones((2, size))
        is_stationary = setup.max_steps == 1
        self._offspring_variance = _DIFFUSE_VARIANCE if is_stationary else 1.0
        self._process_noise = 0.0 if is_stationary else setup.settings.learning_rate**2
        self.allocate(size + size**2)

    def describe(self, rule: int) -> list[float]:
        coefficients, weights = np.zeros(1 + len(self.inputs)), self.numbers[rule]
        slopes = weights[1 : len(self._features)] * self.scales
        coefficients[1 + self.input_indices] = slopes
        coefficients[0] = weights[0] - slopes @ self.midpoints
        return list(coefficients.tolist())

    @verb
    def start(self, rule: int, covered: bool) -> None:
        row, size = self.numbers[rule], len(self._features)
        # Reset the covariance to a multiple of the identity. An offspring keeps its weights.
        for index in range(0 if covered else size, len(row)):
            row[index] = 0.0
        variance = _DIFFUSE_VARIANCE if covered else self._offspring_variance
        for index in range(size):
            row[size + index * size + index] = variance
        if covered:
            row[0] = self.population.prediction[rule]

    @verb
    def estimate(self, rules: Ints, inputs: Floats) -> None:
        for term in range(len(self.input_indices)):
            scaled = (inputs[self.input_indices[term]] - self.midpoints[term]) * self.scales[term]
            self._features[1 + term] = 0.0 if np.isnan(scaled) else scaled
        for rule in rules:
            self.population.prediction[rule] = _compute_dot(self.numbers[rule], self._features)

    @verb
    def update(self, rules: Ints, inputs: Floats, payoff: float) -> None:
        # For the features x, weights w and covariance P, let g = Px (`gain`) and s = 1 + x.g.
        # Then w += g (payoff - w.x) / s, and P -= gg' / s.
        self.estimate(rules, inputs)
        features, gain, size = self._features, self._gain, len(self._features)
        for rule in rules:
            row = self.numbers[rule]
            for i in range(size):
                gain[i] = _compute_dot(row[size + i * size :], features)
            scale = 1.0 / (1.0 + max(_compute_dot(gain, features), 0.0))
            residual = payoff - self.population.prediction[rule]
            for i in range(size):
                row[i] += gain[i] * scale * residual
                covariances = row[size + i * size :]  # starts with row i of P
                for j in range(size):
                    covariances[j] -= gain[i] * gain[j] * scale
                covariances[i] += self._process_noise


@inner
def _compute_dot(weights: Floats, features: Floats) -> float:
    """Return the dot product of `features` with as many leading elements of `weights`."""
    total = 0.0
    for index in range(len(features)):
        total += weights[index] * features[index]
    return total
