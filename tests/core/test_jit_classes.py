"""Fields and virtual methods of `Compiled` classes."""

import copy
import pickle

import numpy as np
import pytest

from prodsys import ProdsysError
from prodsys.core.arrays import FloatRows, Ints
from prodsys.core.jit.classes import Compiled, verb


class Shape(Compiled):
    scale: float
    call_count: int

    @verb
    def compute_area(self, index: int) -> float:
        return self.scale


class Boxes(Shape):
    sides: FloatRows

    @verb
    def compute_area(self, index):
        self.call_count += 1
        if index >= len(self.sides):
            raise IndexError("no such box")
        return self.scale * self.sides[index, 0] * self.sides[index, 1]


class AreaSummer(Compiled):
    shape: Shape

    @verb
    def sum_areas(self, indices: Ints) -> float:
        total = 0.0
        for index in indices:
            total += self.shape.compute_area(index)
        return total


@pytest.fixture
def summer():
    boxes, area_summer = Boxes(), AreaSummer()
    boxes.scale, boxes.sides = 2, np.asfortranarray([[1, 2], [3, 4], [5, 6]])
    area_summer.shape = boxes
    return area_summer


def test_a_kernel_calls_the_override_and_shares_fields_with_python(summer):
    assert summer.sum_areas([0, 2]) == 2 * (2 + 30)
    assert summer.shape.call_count == 2
    summer.shape.sides = [[10, 10]]
    assert summer.sum_areas([0]) == 200


def test_swapping_a_part_does_not_recompile_its_caller(summer):
    summer.sum_areas([0])
    summer.shape = Shape()
    summer.shape.scale = 7
    assert summer.sum_areas([5, 5]) == 14
    assert len(AreaSummer.sum_areas.dispatcher.overloads) == 1


def test_a_method_called_through_a_base_class_is_not_overridden(summer):
    assert (summer.shape.compute_area(1), Shape.compute_area(summer.shape, 1)) == (24, 2)


def test_an_unused_method_is_not_compiled_and_raises_if_it_is_called(summer):
    class Unmeasured(Shape):
        @verb
        def compute_area(self, index):
            return 1.0

        def _list_unused_methods(self):
            return ["compute_area"]

    summer.shape = Unmeasured()
    assert not Unmeasured.compute_area.dispatcher.overloads
    with pytest.raises(RuntimeError, match="_list_unused_methods"):
        summer.sum_areas([0])


def test_exception_propagates_through_methods(summer):
    with pytest.raises(IndexError, match="no such box"):
        summer.sum_areas([3])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])  # noqa: S301
def test_a_copy_is_independent(summer, clone):
    duplicate = clone(summer)
    duplicate.shape.sides[0] = 0
    assert (summer.sum_areas([0, 1]), duplicate.sum_areas([0, 1])) == (28, 24)


def test_invalid_field_values_are_rejected(summer):
    with pytest.raises(ProdsysError, match="never sets its field sides"):
        summer.shape = Boxes()
    with pytest.raises(ProdsysError, match="expected a Shape"):
        summer.shape = summer
    with pytest.raises(ProdsysError, match="2 dimensions"):
        summer.shape.sides = [1, 2]
    assert summer.sum_areas([0]) == 4
