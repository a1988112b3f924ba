"""Parsing of `.rules` documents, and the locations in their errors."""

import pytest

import prodsys as ps
from prodsys.core.documents import Document
from prodsys.core.expressions.evaluator import parse_number


def parse_document(text):
    document = Document.parse(text)
    entries = (
        document.take("angle", parse_number),
        document.take("line_width", parse_number),
        [rule.result for rule in document.take_rules()],
        document.take_section("colours").take_data(),
    )
    document.check_all_taken()
    return entries


CLEAN = "angle: 25\nline_width: 2\nF -> FF\n[colours]\n1 2 3\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper(),
        "My first plant\n\n" + CLEAN,
        "# a comment\n#\n" + CLEAN.replace("25", "25  # degrees"),
        CLEAN.replace("angle:", "Angle =").replace("line_width", "Line width"),
        CLEAN.replace("angle:", "Angle"),
    ],
)
def test_typed_variants_parse_equally(text):
    assert parse_document(text) == (25, 2, ["FF"], ["1 2 3"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("angel: 25", "line 1: unknown setting 'angel'; did you mean 'angle'"),
        ("Angel 25\nline_width: 1", "line 1: 'Angel 25' is neither"),
        ("angle: 1\n\nangle: 2", "line 3: angle was already set on line 1"),
        ("angle: 1\nF FF", "line 2: 'F FF' is neither"),
        ("angle: wide", "line 1: angle: 'wide' is not a number"),
        ("angle: 25,7", "line 1: angle: .* decimal point"),
        ("[colors]", r"line 1: unknown section .*did you mean '\[colours\]'"),
        ("[colours]\nA -> B", "line 2, rule 'A -> B': no rules belong"),
    ],
)
def test_errors_name_their_line(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        parse_document(text)


@pytest.mark.parametrize("title", ["Model of a plant", "Rules for a plant", "Data of a plant"])
def test_a_title_above_the_settings_is_ignored(title):
    text = "axiom: F\nF -> F+F"
    assert ps.parse(f"{title}\n{text}") == ps.parse(text)
