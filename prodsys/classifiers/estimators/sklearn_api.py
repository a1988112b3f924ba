"""Rules for a table, as scikit-learn estimators."""

import numbers
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_random_state, column_or_1d

from prodsys.classifiers.estimators.ensemble import compute_probabilities
from prodsys.classifiers.estimators.fitting import fit_rules
from prodsys.classifiers.explanation import find_deciding_rules, find_first_matches
from prodsys.classifiers.system import Classifier, ClassifierRule
from prodsys.core import progress
from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.randomness import resolve_seed
from prodsys.core.validation import check_real
from prodsys.environments.cells.spelling import find_column_index
from prodsys.environments.columns import infer_features
from prodsys.environments.features import EncodedRows
from prodsys.environments.supervised import Table

_MAX_WEIGHT = 1e100


class NotFittedError(ProdsysError, exceptions.NotFittedError):  # type: ignore[misc]
    """An estimator was used before `fit`."""


class _RuleEstimator(BaseEstimator):  # type: ignore[misc]
    system_: Classifier

    def __init__(
        self,
        *,
        compact: bool = False,
        max_rules: int | None = None,
        population: int | None = None,
        trials: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.compact, self.max_rules = compact, max_rules
        self.population, self.trials, self.random_state = population, trials, random_state

    def explain(self, X: Any) -> list[list[ClassifierRule]]:
        """Find the rules that decide each prediction.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text and missing values. Named columns are matched by name.

        Returns
        -------
        list of list of Rule
            For each row, its supporting rules by descending weight.
        """
        rows = self._encode_rows(X)
        return [*find_deciding_rules(self.system_, rows)]

    def _fit(self, rows: Any, labels: NDArray[Any], sample_weight: Any, regression: bool) -> None:
        """Set the fitted attributes last, so that an error leaves the previous fit unchanged."""
        rows, options = _check_rows(rows), self.get_params()
        table = Table(rows, labels, inputs=infer_features(rows), regression=regression)
        weights = _check_weights(sample_weight, len(labels))
        if not regression:
            with _convert_errors(), np.errstate(invalid="ignore"):
                check_classification_targets(labels)
            classes = labels[np.unique(table.labels, return_index=True)[1]]
            class_indices = table.labels.astype(np.int64)
            totals = np.bincount(class_indices, weights).astype(np.float64)
            factors = _compute_class_weights(options.pop("class_weight"), classes, totals)
            weights = weights * factors.take(class_indices)
        if not (is_used := weights > 0).any():
            raise ProdsysError("every row's weight is zero; at least one must be positive")
        if not is_used.all():
            used_rows = rows[is_used]
            table = Table(
                used_rows, labels[is_used], inputs=infer_features(used_rows), actions=table.actions
            )
        seed = _resolve_random_state(options.pop("random_state"))
        fitted = fit_rules(table, seed, weights=weights[is_used], **options)
        self.system_, self.feature_importances_, self._class_probabilities = fitted
        if not regression:
            self.classes_ = classes
        self.seed_, self.n_features_in_ = seed, len(table.inputs)
        self.__dict__.pop("feature_names_in_", None)
        if _has_column_names(rows):
            self.feature_names_in_ = np.array(rows.columns, dtype=object)

    def _encode_rows(self, rows: Any) -> EncodedRows:
        if not hasattr(self, "system_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call `fit` first")
        rows, inputs = _check_rows(rows), self.system_.inputs
        if hasattr(self, "feature_names_in_") and _has_column_names(rows):
            # The encoder would read columns that are named x0, x1 ... by position.
            for name in self.system_.used_input_names.difference(rows.columns):
                find_column_index([*rows.columns], name)
        elif hasattr(rows, "columns"):
            if _has_column_names(rows):
                name = type(self).__name__
                message = f"X has feature names, but {name} was fitted without feature names"
                progress.show_warning(message)
            rows = rows.to_numpy()
        if not hasattr(rows, "columns") and rows.shape[1] != len(inputs):
            raise ProdsysError(  # scikit-learn's checks require this wording
                f"X has {rows.shape[1]} features, but {type(self).__name__} "
                f"is expecting {len(inputs)} features as input"
            )
        values = inputs.encode(rows, gaps=True, used_names=self.system_.used_input_names)
        return EncodedRows.from_array(values, inputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class RuleClassifier(ClassifierMixin, _RuleEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that predicts by a weighted vote of rules or a decision list.

    Parameters
    ----------
    compact : bool, default False
        Whether to distill the vote into a short decision list.
    max_rules : int, optional
        The maximum length of that list, by default 150. Giving it implies `compact`.
    population : int, optional
        The maximum number of rules from covering, and from boosting, in each run of discovery.
        By default it follows the table.
    trials : int, optional
        The number of rows that each run presents for covering; by default 3 * `population`.
    random_state : int or numpy.random.RandomState, optional
        The seed. By default it is drawn from NumPy's global generator.
    class_weight : dict or "balanced", optional
        A factor on the row weights of each class; 1 for a class that the dict omits.
        ``"balanced"`` gives all classes the same total weight.

    Attributes
    ----------
    system_ : Classifier
        The fitted rules.
    seed_ : int
        The seed that reproduces the fit.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the rules' total effect; all 0 if no rule tests a column.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    """

    def __init__(
        self,
        *,
        compact: bool = False,
        max_rules: int | None = None,
        population: int | None = None,
        trials: int | None = None,
        random_state: Any = None,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        super().__init__(
            compact=compact,
            max_rules=max_rules,
            population=population,
            trials=trials,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the rules. After an error, the previous fit is unchanged.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text and missing values. Named columns are matched by name.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), optional
            The non-negative weight of each row in the loss. A row with weight 0 is omitted.

        Returns
        -------
        self
            The estimator.

        Raises
        ------
        ProdsysError
            If a label is missing, a column is malformed, or a weight is invalid.
        """
        self._fit(X, _check_labels(y), sample_weight, regression=False)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a class for each row.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text and missing values. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class labels.
        """
        rows = self._encode_rows(X)
        positions = {action: index for index, action in enumerate(self.system_.actions)}
        return self.classes_[[positions[action] for action in self.system_.predict(rows).tolist()]]

    def predict_proba(self, X: Any) -> FloatArray:
        """Estimate the class probabilities.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text and missing values. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        rows = self._encode_rows(X)
        if self._class_probabilities is None:
            return compute_probabilities(self.system_.votes(rows))
        return self._class_probabilities[find_first_matches(self.system_, rows)]


class RuleRegressor(RegressorMixin, _RuleEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that predicts by a weighted mean of rules or a decision list.

    Parameters
    ----------
    compact : bool, default False
        Whether to distill the vote into a short decision list.
    max_rules : int, optional
        The maximum length of that list, by default 150. Giving it implies `compact`.
    population : int, optional
        The maximum number of rules from covering, and from boosting, in each run of discovery.
        By default it follows the table.
    trials : int, optional
        The number of rows that each run presents for covering; by default 3 * `population`.
    random_state : int or numpy.random.RandomState, optional
        The seed. By default it is drawn from NumPy's global generator.

    Attributes
    ----------
    system_ : Classifier
        The fitted rules.
    seed_ : int
        The seed that reproduces the fit.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the rules' total effect; all 0 if no rule tests a column.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the rules. After an error, the previous fit is unchanged.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text and missing values. Named columns are matched by name.
        y : array-like of shape (n_samples,)
            The target values.
        sample_weight : array-like of shape (n_samples,), optional
            The non-negative weight of each row in the loss. A row with weight 0 is omitted.

        Returns
        -------
        self
            The estimator.

        Raises
        ------
        ProdsysError
            If a label is missing, a column is malformed, or a weight is invalid.
        """
        self._fit(X, _check_labels(y), sample_weight, regression=True)
        return self

    def predict(self, X: Any) -> FloatArray:
        """Predict a number for each row.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text and missing values. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        rows = self._encode_rows(X)
        return self.system_.predict(rows)


def _resolve_random_state(random_state: Any) -> int:
    """Return a seed. None stands for NumPy's global generator, as in scikit-learn."""
    if isinstance(random_state, numbers.Real):
        return resolve_seed(random_state)  # type: ignore[arg-type]
    with _convert_errors():
        return int(check_random_state(random_state).randint(2**31))


def _has_column_names(rows: Any) -> bool:
    return hasattr(rows, "columns") and all(isinstance(name, str) for name in rows.columns)


def _check_rows(rows: Any) -> Any:
    """Return a data frame unchanged, and anything else as a numeric or object array."""
    if hasattr(rows, "iloc") and rows.ndim == 2 and rows.size:
        return rows
    first_row = rows[0] if isinstance(rows, list | tuple) and rows else None
    is_dict = isinstance(rows, Mapping) and not issparse(rows)  # a DOK matrix is a dict too
    if is_dict or isinstance(first_row, Mapping):
        raise ProdsysError(
            "X must be an array or a data frame, not a dict or a list of dicts; "
            "convert it with pandas.DataFrame(X)"
        )
    with _convert_errors():
        cells = check_array(rows, dtype=None, ensure_all_finite=False)
    if cells.dtype.kind in "biuf":
        return cells
    make_hashable = np.frompyfunc(lambda cell: cell if cell.__hash__ else str(cell), 1, 1)
    return make_hashable(np.asarray(rows, dtype=object))


def _check_labels(labels: Any) -> NDArray[Any]:
    if labels is None:
        raise ProdsysError("fit requires y to be passed, but the target y is None")
    if isinstance(labels, str):
        raise ProdsysError(
            f"y must have one label for each row, got the text {format_excerpt(labels)}; "
            f"for a column of X, call fit(X.drop(columns={labels!r}), X[{labels!r}])"
        )
    with _convert_errors():
        return column_or_1d(labels, warn=True)  # type: ignore[no-any-return]


def _check_weights(sample_weight: Any, row_count: int) -> FloatArray:
    with _convert_errors():
        weights = np.asarray(1 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.shape not in ((), (row_count,)):
        raise ProdsysError(f"sample_weight must have the shape ({row_count},), got {weights.shape}")
    for weight in (weights.min(), weights.max()):
        check_real("sample_weight", weight, 0, _MAX_WEIGHT)
    return np.broadcast_to(weights, row_count)


def _compute_class_weights(
    class_weight: Any, classes: NDArray[Any], totals: FloatArray
) -> FloatArray:
    """Return the factor for each of `classes`, whose rows have the total weights `totals`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.mean() / np.where(totals > 0, totals, 1)  # type: ignore[no-any-return]
    factors = {} if class_weight is None else class_weight
    if not isinstance(factors, Mapping):
        raise ProdsysError(f"class_weight must be a dict, 'balanced' or None, got {factors!r}")
    labels = classes.tolist()
    unknown_keys = [key for key in factors if key not in labels]
    # A cross-validation fold may lack a class, so an unknown key alone is no error.
    if unknown_keys and not all(label in factors for label in labels):
        raise ProdsysError(
            f"class_weight has the key {unknown_keys[0]!r}; the classes are {reprlib.repr(labels)}"
        )
    weights = [
        check_real(f"class_weight[{label!r}]", factors.get(label, 1), 0, _MAX_WEIGHT)
        for label in labels
    ]
    return np.array(weights)


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ProdsysError(str(error)) from error
