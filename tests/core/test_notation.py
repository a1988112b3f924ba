"""The lexical syntax of rules and labels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prodsys as ps
from prodsys.core.documents import Document
from prodsys.core.notation import RuleText, format_label, parse_label, unquote


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("F -> FF", ("F", "FF", "", "")),
        ("F->FF", ("F", "FF", "", "")),
        ("F=FF", ("F", "FF", "", "")),
        ("F → F−F", ("F", "F−F", "", "")),
        ("F --> F+", ("F", "F+", "", "")),
        ("F -> F->G", ("F", "F->G", "", "")),
        ("F->G -> H", ("F->G", "H", "", "")),
        ("-->+", ("-", "+", "", "")),
        ("B ->", ("B", "", "", "")),
        ("B -> : 0.5", ("B", "", "0.5", "")),
        ("A(x) : x=1 -> B : 1/3  # a third", ("A(x)", "B", "1/3", "x=1")),
        ("A : * -> B", ("A", "B", "", "")),
        ("# -> 1", ("#", "1", "", "")),
        ("# : n == 3 -> 1, # : 0.5", ("#", "1, #", "0.5", "n == 3")),
        ("0# -> #", ("0#", "#", "", "")),
        ("A -> B;C//D#E", ("A", "B;C//D#E", "", "")),
        ("`:` -> `# ->`", ("`:`", "`# ->`", "", "")),
    ],
)
def test_rule_text_is_split_into_parts(line, parts):
    assert RuleText.parse(line)[:4] == parts


def test_attributes_follow_with():
    text = RuleText.parse("01# -> 1 : 2 with fitness=0.5 weights=1,2, name = `a b=c`")
    assert text.weight == "2"
    assert text.attributes == {"fitness": "0.5", "weights": "1,2", "name": "`a b=c`"}


@pytest.mark.parametrize(
    "line", ["F FF", "-> F", "A -> B : 1 : 2", "A -> B :", "A -> B with a=1 a=2"]
)
def test_a_malformed_rule_is_rejected(line):
    with pytest.raises(ps.ProdsysError):
        RuleText.parse(line)


symbols = st.text("AB01#:`->=→ []with", max_size=8)


@given(symbols.filter(bool), symbols, st.none() | st.floats(0, 1e300))
def test_rule_strings_round_trip(condition, result, weight):
    rule = ps.Rule(condition, result, weight, attributes={"n": 1})
    (text,) = Document.parse(str(rule)).rules
    assert ps.Rule.from_text(text, unquote(text.condition), unquote(text.result)) == rule


def test_a_schema_of_one_wildcard_is_not_a_comment():
    rule = ps.Rule(ps.Schema("#"), ps.Schema("#"), 2)
    (text,) = Document.parse(str(rule)).rules
    assert (ps.Schema.parse(text.result), text.weight) == (ps.Schema("#"), "2")


@given(st.text())
def test_label_round_trips(label):
    text = str(Document({"name": format_label(label)}))
    assert Document.parse(text).take("name", parse_label) == label
