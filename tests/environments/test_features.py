"""Inference, encoding and validation of input features."""

import numpy as np
import pandas as pd
import pytest

import prodsys as ps
from prodsys.environments import Input, Inputs


def test_inputs_are_inferred_from_a_data_frame_and_matched_by_name():
    frame = pd.DataFrame({"size": [1.5, None, 3], "hue": ["red", "blue", None], "n": [1, 2, 3]})
    size, hue, count = inputs = Inputs.from_data(frame)
    assert (size.low, size.high, size.gaps, count.gaps) == (1.5, 3, True, False)
    assert (hue.categories, hue.gaps) == (("blue", "red"), True)
    expected = [[1.5, 1, 1], [np.nan, 0, 2], [3, np.nan, 3]]
    np.testing.assert_equal(inputs.encode(frame[["n", "hue", "size"]]), expected)
    with pytest.raises(ps.ProdsysError, match="no column 'hue'"):
        inputs.encode(frame[["n", "size"]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, 2]], "row 1, input 'x1': expected 0 or 1"),
        ([[0, 1], [np.nan, 1]], "row 2, input 'x0'"),
        ([[0, 1, 1]], r"shape \(rows, 2\)"),
        ([0, 1], r"shape \(rows, 2\)"),
        ([[0, 1], [1]], "differ in length"),
        ([[0, "yes"]], "input 'x1'"),
    ],
)
def test_invalid_rows_are_rejected_with_their_location(rows, message):
    with pytest.raises(ps.ProdsysError, match=message):
        Inputs.from_spec(2).encode(rows)


@pytest.mark.parametrize("row_type", [dict, pd.Series])
def test_single_row_is_matched_by_name_as_a_data_frame_is(row_type):
    inputs = Inputs([Input("net weight"), Input("age")])
    assert inputs.encode_row(row_type({"Age": 30, "NET_WEIGHT": 2})).tolist() == [2, 30]
    with pytest.raises(ps.ProdsysError, match="no column 'net weight'"):
        inputs.encode_row(row_type({"age": 30, "height": 2}))


def test_dicts_are_matched_by_name():
    rules = ["wind > 30 & sky is rain -> coat", "sky is sun -> hat", "any -> shirt"]
    inputs = [Input("wind"), Input("sky", categories=("rain", "sun")), Input("unused")]
    system = ps.Classifier(rules, inputs, decision="first")
    records = [{"Sky": "rain", "wind": 40, "id": 7}, {"wind": 40.0, "sky": "sun"}]
    assert system.predict(records[0]).tolist() == ["coat"]
    assert system.predict(records).tolist() == ["coat", "hat"]
    assert system.predict({"sky": ["rain"] * 2, "wind": [3, 40]}).tolist() == ["shirt", "coat"]
    assert Inputs.from_spec(2).encode({"x1": True, "x0": 0}).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "create_column", [iter, np.array, pd.Series, lambda cells: dict(enumerate(cells)).values()]
)
def test_dict_of_iterables_gives_one_row_per_item(create_column):
    inputs = Inputs([Input("sky", categories=("rain", "sun"), gaps=True)])
    assert inputs.encode({"sky": create_column(["sun", "rain"])}).tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"x0": 0, "x1": 1}, {"x0": 0}], "row 2.*no column 'x1'.*missing value, use None$"),
        ([{"x0": 0, "X1": 1, "x1 ": 1}], "2 columns are named 'x1'$"),
        ({"a": 0, "b": 1}, "no column 'x0'"),
        ([{"x0": 0, "x1": 1}, [0, 1]], "row 2.*expected a dict"),
        ([{"x0": 0, "x1": [1, 0]}], "input 'x1'"),
        ({"x0": [0, 1], "x1": [1]}, "columns of one length"),
        ({"x0": [0, 1], "x1": 1}, "columns of one length"),
        ({"x0": pd.Series([0, 1]), "x1": pd.Series([0, 1])[::-1]}, "equal indexes"),
        ({"x0": pd.DataFrame([0, 1]), "x1": pd.DataFrame([0, 1])}, "key 'x0'.*1-D sequence"),
        ({"x0": {0: 1}, "x1": {0: 1}}, "key 'x0'.*1-D sequence"),
        ({"x0": {0, 1}, "x1": {0, 1}}, "key 'x0'.*1-D sequence"),
    ],
)
def test_invalid_dicts_are_rejected(rows, message):
    with pytest.raises(ps.ProdsysError, match=message):
        Inputs.from_spec(2).encode(rows)


def test_categories_given_as_one_string_are_rejected():
    with pytest.raises(ps.ProdsysError, match="categories must be a list"):
        Input("sky", categories="sun")
