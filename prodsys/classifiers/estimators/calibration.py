"""Temperature scaling of votes toward a baseline, on validation rows."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from prodsys.classifiers.estimators.ensemble import RuleEnsemble
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import FloatArray

_MAX_SCALE = 4.0
_SCALE_TOLERANCE = 0.01
_MIN_LOG_LIKELIHOOD_RATIO = 2.0  # against the baseline; below it the scale is 0


def fit_scale(votes: FloatArray, baseline: FloatArray, data: TrainingSet) -> tuple[float, float]:
    """Return the lowest loss of ``baseline + scale * (votes - baseline)``, and that scale.

    `votes` has the shape (class_count or 1, row_count). Label smoothing keeps the scale finite if
    no row is misclassified. The scale is 0 unless the loss is significantly below the baseline's.
    """
    baseline, targets = baseline[:, None], data.labels[None]
    if data.class_count:
        targets = np.arange(data.class_count)[:, None] == data.labels

    # Smooth the class targets by Laplace's rule of succession, at the effective sample size.
    residuals = targets - (softmax(baseline) if data.class_count else baseline)
    sample_size = _estimate_sample_size(data.weights, (residuals**2).sum(axis=0))
    smoothing = 1 / (sample_size + 2)
    smoothed = (1 - smoothing) * targets + smoothing / len(votes)

    deviations, fractions = votes - baseline, data.weights / data.weights.sum()

    def compute_loss(scale: float) -> float:
        scaled = baseline + scale * deviations
        if not data.class_count:
            return float(fractions @ (scaled[0] - data.labels) ** 2)
        scaled -= scaled.max(axis=0)
        cross_entropies = np.log(np.exp(scaled).sum(axis=0)) - (smoothed * scaled).sum(axis=0)
        return float(fractions @ cross_entropies)

    result = minimize_scalar(
        compute_loss, bounds=(0, _MAX_SCALE), options={"xatol": _SCALE_TOLERANCE}
    )

    # A likelihood-ratio test against the baseline.
    baseline_loss = compute_loss(0)
    gain = baseline_loss - result.fun  # in log-likelihood per row
    if not data.class_count and baseline_loss:
        gain /= 2 * baseline_loss  # for Gaussian errors with the baseline's variance
    is_significant = gain * sample_size > _MIN_LOG_LIKELIHOOD_RATIO
    return (result.fun, result.x) if is_significant else (baseline_loss, 0.0)


def _estimate_sample_size(weights: FloatArray, squared_residuals: FloatArray) -> float:
    """Return the total weight divided by the design effect; the row count for equal weights."""
    weights = weights / weights.max()
    variances = weights * (squared_residuals + 1e-12)
    return float(weights.sum() * variances.sum() / (weights @ variances))


def scale_votes(ensemble: RuleEnsemble, baseline: FloatArray, scale: float) -> RuleEnsemble:
    """Return the ensemble whose votes are ``baseline + scale * (votes - baseline)``."""
    # In regression the baseline is 0, so only the values are scaled.
    if ensemble.values is not None:
        default_rule_only = np.eye(1, len(ensemble.weights))[0]
        weights = ensemble.weights if scale else default_rule_only
        return ensemble._replace(weights=weights, values=scale * ensemble.values)

    # The unconditional rules absorb the baseline. A common shift keeps their weights non-negative
    # and does not change the softmax.
    weights = scale * ensemble.weights
    intercepts = weights[: len(baseline)] + (1 - scale) * baseline
    weights[: len(baseline)] = intercepts - intercepts.min()
    return ensemble._replace(weights=weights)
