"""Stratified validation folds, as few and as small as an accurate estimate allows."""

import math

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import BoolArray

_MAX_FOLD_COUNT = 5
_VALIDATION_ROW_COUNT = 1500  # over all folds
_TARGET_MINORITY_COUNT = 300  # validation rows outside the largest class; fewer enlarge a fold
_MIN_MINORITY_COUNT = 30  # the same; fewer add another fold
_MIN_CLASS_SIZE = 3


def create_folds(data: TrainingSet, rng: Generator) -> list[BoolArray]:
    """Return disjoint stratified masks of validation rows. A large table needs only one."""
    row_count = len(data.labels)
    majority_count = np.unique_counts(data.labels).counts.max()
    minority_count = (row_count - majority_count) or row_count
    # Each fold takes every `stride`-th row, in the order of the labels with random ties.
    stride = min(row_count // _VALIDATION_ROW_COUNT, minority_count // _TARGET_MINORITY_COUNT)
    stride = max(stride, _MAX_FOLD_COUNT)
    ranks = np.lexsort((rng.random(row_count), data.labels)).argsort()
    fold_indices = ranks % stride
    fold_indices[find_rare_rows(data)] = -1
    fraction = max(_VALIDATION_ROW_COUNT / row_count, _MIN_MINORITY_COUNT / minority_count)
    fold_count = min(math.ceil(fraction * stride), stride)
    return [fold_indices == index for index in range(fold_count)]


def find_rare_rows(data: TrainingSet) -> BoolArray:
    """Return the mask of the rows whose class is too small to spare one for validation."""
    _, classes, counts = np.unique(data.labels, return_inverse=True, return_counts=True)
    return np.less(counts[classes], _MIN_CLASS_SIZE if data.class_count else 0)
