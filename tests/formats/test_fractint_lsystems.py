import numpy as np
import pytest

import prodsys as ps
from prodsys.core.files import read_text
from prodsys.formats.fractint.lsystems import read_entries


def parse_entry(axiom, *rules, angle=4):
    return ps.parse("\n".join(["Name {", f"Angle {angle}", f"Axiom {axiom}", *rules, "}"]))


@pytest.mark.parametrize(
    ("axiom", "end"),
    [
        ("f", (1, 0)),
        ("+F", (0, 1)),
        ("!+F", (0, -1)),
        ("G-F", (1, -1)),
        ("+D", (1, 0)),
        ("\\90F", (1, 0)),
        ("\\90MD", (0, 2)),
        ("!/90D", (0, 1)),
        ("@2F@.25F", (2.5, 0)),
        ("@Q4F", (2, 0)),
        ("@iq4F", (0.5, 0)),
        ("@QI4F", (0.5, 0)),
        ("F@F", (1, 0)),
        ("[@2!\\90+]+FD", (1, 1)),
        ("F]F", (1, 0)),
        ("F[+F", (1, 1)),
        ("F%?(F", (2, 0)),
    ],
)
def test_commands_move_the_turtle_to_the_expected_position(axiom, end):
    np.testing.assert_allclose(
        parse_entry(axiom).geometry(0).segments[-1, 1], (*end, 0), atol=1e-12
    )


@pytest.mark.parametrize("axiom", ["|F", "!|F"])
def test_bar_turns_clockwise_by_whole_units(axiom):
    x, y, _ = parse_entry(axiom, angle=5).geometry(0).segments[0, 1]
    assert np.degrees(np.arctan2(y, x)) == pytest.approx(-144)


def test_color_commands_set_and_shift_the_index():
    system = parse_entry("F[C4F<2F]>1F")
    assert system.geometry(0).colors.tolist() == [15, 4, 6, 14]
    assert system.resolve_style().palette[4] == (170, 0, 0, 255)


@pytest.mark.parametrize("background", [None, "white"])
def test_initial_color_contrasts_with_the_background(background):
    image = parse_entry("F+F").render(64, background=background, line_width=60).convert("L")
    assert image.getextrema() == (0, 255)


def test_repeated_rules_are_concatenated_and_numbers_are_not_rewritten():
    assert parse_entry("x@2y2C3", "X=F[", "x=+F]", "2=G", "y=", "c=D").run(1) == "F[+F]@(2)GD"


def test_unmatched_bracket_ends_only_its_own_rule():
    assert parse_entry("XF", "X=G]G").run(1) == "GF"


def test_invalid_entry_does_not_affect_the_others():
    text = "a {\nAngle 4\nAxiom F\n\nb {\nAngle 4\nAxiom F\nFF=F\n}\nc&d* {\nAngle=6 {\nAxiom +F\n}"
    assert ps.parse(text, "c&d*").angle == 60
    with pytest.raises(ps.ProdsysError, match=r"line 1: the \{ is never closed"):
        ps.parse(text, "a")
    with pytest.raises(ps.ProdsysError, match="entry 'b': line 8: 'FF=F' is not"):
        ps.parse(text, "b")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("Axiom +F", "no `Angle n`"),
        ("Angle 4\nAxiom", "no `Axiom"),
        ("Angle 2.5\nAxiom F", "whole"),
    ],
)
def test_invalid_entry_is_rejected(body, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(f"a {{\n{body}\n}}")


def test_every_corpus_entry_draws_and_round_trips(corpus):
    empty = []
    for path in sorted((corpus / "l").glob("*.l")):
        for name, read, _ in read_entries(read_text(path)):
            system = read()
            assert ps.parse(system.to_text()).settings == system.settings, name
            if not len(system.geometry().segments):
                empty.append(name)
    assert empty == ["Tri-9-4-a"]  # it has no F or D
