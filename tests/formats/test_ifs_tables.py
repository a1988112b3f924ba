import pytest

import prodsys as ps

MAPS = [[0.5, 0, 0, 0.5, 0, 0], [0.5, 0, 0, 0.5, 2, 0], [0.5, 0, 0, 0.5, 0, 1]]
PROBABILITIES = [0.4, 0.3, 0.3]
ROWS = "0.5 0 0 0.5 0 0 0.4\n0.5 0 0 0.5 2 0 0.3\n0.5 0 0 0.5 0 1 0.3"
COLUMNS = ".5 .5 .5\n0 0 0\n0 0 0\n.5 .5 .5\n0 2 0\n0 0 1\n.4 .3 .3"


def add_labels(labels, text):
    return "\n".join(map(" ".join, zip(labels, text.splitlines(), strict=True)))


NUMBERED = "w a b c d e f p\n" + add_labels("123", ROWS)


@pytest.mark.parametrize("suffix", [".ifs", ".txt"])
@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        NUMBERED,
        NUMBERED.upper().replace(" ", ",").replace("\n", "\r\n\r\n"),
        NUMBERED.replace(" ", ";").replace(".", ","),
        NUMBERED.replace(" ", "\t").replace(".", ","),
        NUMBERED.replace("0.5", "1/2").replace("0.4", "2/5"),
        NUMBERED.replace("0.5", "½").replace("0.3", "30%"),
        NUMBERED.replace(" ", " | ").replace("p\n", "p\n|---|---|\n"),
        f"Table 3: IFS code for a triangle, page 86\n\n{NUMBERED}",
        f"Sierpinski triangle\n{ROWS} ; top",
        add_labels("123", ROWS),
        NUMBERED.removeprefix("w"),
        add_labels(["f1", "f2", "f3"], ROWS),
        "a b c d e f p\n" + add_labels(["w1", "w2", "w3"], ROWS),
        "w a b c d e f p Portion generated\n" + add_labels("123", ROWS).replace(".3", ".3 A leaf"),
        "p a b e c d f\n.4 .5 0 0 0 .5 0\n.3 .5 0 2 0 .5 0\n.3 .5 0 0 0 .5 1",
        COLUMNS,
        add_labels("abcdefp", COLUMNS),
        "map 1 2 3\n" + add_labels("abcdefp", COLUMNS),
        ROWS.replace("\n", " "),
    ],
)
def test_table_layouts_give_same_system(text, suffix, tmp_path):
    (path := tmp_path / f"table{suffix}").write_text(text, "utf-8")
    system = ps.load(path)
    assert system.maps.tolist() == MAPS
    assert system.weights == pytest.approx(PROBABILITIES)


def test_numbered_rows_without_probabilities_are_not_shifted():
    rows = "\n".join(" ".join(map(str, row)) for row in MAPS)
    assert ps.parse(add_labels("123", rows)) == ps.IFS(MAPS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COLUMNS.rpartition("\n")[0], "cannot tell whether this 6 x 3 table"),
        (
            "\n".join(
                f"{row} {row}" for row in COLUMNS.replace(".4 .3 .3", ".2 .2 .1").split("\n")
            ),
            "cannot tell",
        ),
        (ROWS.replace("2 0", "2"), "line 2: expected 7 numbers as on line 1, got 6"),
        (NUMBERED.replace("2 0 ", "2 "), "line 3: expected the 7 numbers"),
        (NUMBERED.replace("2 0 ", "2 0 0 "), "line 3: expected the 7 numbers"),
        (NUMBERED.replace("2 0 ", "2 x "), "line 3: 'x' is not a number"),
        ("r s θ φ e f p\n" + ROWS, "line 1: unknown IFS columns"),
        ("width height angle scale left right chance\n" + ROWS, "unknown IFS columns"),
        (add_labels("abcdefq", COLUMNS), "expected the labels a to f"),
    ],
)
def test_ambiguous_or_ragged_table_is_rejected(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(text)


def test_probabilities_of_a_table_are_relative_weights():
    table = ".5 0 0 .5 0 0 .1\n.5 0 0 .5 1 0 .1\n.5 0 0 .5 0 1 .1"
    assert ps.parse(table).weights == pytest.approx([1 / 3] * 3)


def test_mixed_number_is_the_sum_of_its_parts():
    assert ps.parse("½ 0 0 ½ 1½ −2¼").maps.tolist() == [[0.5, 0, 0, 0.5, 1.5, -2.25]]
