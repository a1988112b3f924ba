import numpy as np
import pytest

import prodsys as ps


def parse_probabilities(*probabilities, size=6):
    rows = "\n".join(f"{'.1 ' * size}{probability}" for probability in probabilities)
    return ps.parse(f"name {'(3D)' if size == 12 else ''} {{\n{rows}\n}}")


@pytest.mark.parametrize(
    "text",
    [
        "two {\n.5 0 0 .5 0 0 .25\n.5 0 0 .5 1 -2 .75\n}",
        "Title\r\n\r\ntwo{ .5,0,0,.5,0,0,.25, ; a }\r\n\t5e-1 0 0\r\n+.5 1. -2 .75}\x1a junk {",
    ],
)
def test_layout_is_insignificant(text):
    assert ps.parse(text) == ps.IFS([[0.5, 0, 0, 0.5, 0, 0], [0.5, 0, 0, 0.5, 1, -2]], [0.25, 0.75])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.2, 0.2, 0.2], [0.2, 0.2, 0.6]),
        ([-0.1429, 0.4902, 0.4902, 0.0098, 0.0098], [0, 0.3473, 0.4902, 0.0098, 0.1527]),
        ([1, 1, 2], [0.25, 0.25, 0.5]),
        ([0, 0], [0.5, 0.5]),
    ],
)
def test_probabilities_have_fractint_semantics(values, expected):
    assert parse_probabilities(*values).weights == pytest.approx(expected)


def test_zero_probability_ends_3d_map_list():
    assert parse_probabilities(0.3, 0.3, 0, 0.4, size=12).weights == pytest.approx([0.3, 0.7, 0, 0])


def test_seven_rows_of_six_are_seven_maps():
    assert parse_probabilities(*[""] * 7).maps.shape == (7, 6)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 2 3 }", "3 numbers"),
        ("\n1 2 3 4 5 6 seven }", "line 2: 'seven'"),
        ("0,5 0,0 0,0 0,5 0,0 0,0 1,0 }", "decimals take a point"),
        ("1 2 3 4 5 6 1", "truncated"),
        ("1e999 2 3 4 5 6 1 }", "finite"),
    ],
)
def test_invalid_entry_is_rejected(tmp_path, body, message):
    (path := tmp_path / "bad.ifs").write_text(f"bad {{ {body}")
    with pytest.raises(ps.ProdsysError, match=message):
        ps.load(path)


def test_corpus_entries_render(corpus):
    for path in (corpus / "ifs").iterdir():
        for name in ps.entries(path):
            system = ps.load(path, name)
            assert ps.parse(system.to_text()) == system
            assert np.asarray(system.render(64, seed=1)).std() > 5, name
