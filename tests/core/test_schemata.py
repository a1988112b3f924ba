"""Ternary schemata."""

import numpy as np
import pytest

import prodsys as ps

SCHEMA = ps.Schema.parse("1# *0")


def test_schema_matches_text_and_arrays():
    assert SCHEMA.matches("1010")
    assert SCHEMA.matches(np.array([1, 1, 1, 0]))
    assert not SCHEMA.matches([True, False, False, True])


def test_schema_subsumes_only_more_specific_schemata():
    assert SCHEMA.subsumes(ps.Schema("11#0"))
    assert not SCHEMA.subsumes(ps.Schema("###0"))


def test_wildcards_pass_message_bits_through():
    assert SCHEMA.fill("0111") == "1110"


def test_order_and_defining_length():
    assert (SCHEMA.order, SCHEMA.defining_length) == (2, 3)
    assert ps.Schema("##").defining_length == 0


@pytest.mark.parametrize("bits", ["101", "10#1", [1, 0, 2, 0], [1, 0, 0.5, 0]])
def test_message_of_wrong_length_or_alphabet_is_rejected(bits):
    with pytest.raises(ps.ProdsysError):
        ps.Schema("1##0").matches(bits)
