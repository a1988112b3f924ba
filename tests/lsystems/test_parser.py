from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prodsys as ps
from prodsys.core.expressions import Name, Number
from prodsys.lsystems.productions import Pattern, Term, Terms

ALL_SETTINGS = """
kind: lsystem
modules: Leaf Bud
constants: a=30, half = a/2
axiom: Bud(half) L e a f
angle: half
steps: 3
draws: F Leaf
ignore: +-`#`
schedule: grow*2 rest*
tropism: 0, -1
angle_jitter: 2
width_unit: 0.5
interpretation_depth: 3
foreign_commands: ignore
background: black
Bud(x) -> F[+Leaf]Bud(x/2) : 2

[table grow]
F -> FF

[table rest]

[interpretation]
Leaf -> {f+f+f}
"""


def test_every_setting_and_section_round_trips():
    system = ps.parse(ALL_SETTINGS)
    reloaded = ps.parse(system.to_text())
    assert reloaded.settings == system.settings
    assert (system.angle, len(system.start), system.settings["draws"]) == (15, 5, ("F", "Leaf"))


symbols = st.sampled_from("AF+-<>=*ε?P:#`()→− ,;.&|\\0") | st.characters(categories=["L", "S", "P"])
symbols = symbols.filter(lambda symbol: symbol not in "[]%")
numbers = st.lists(st.floats(allow_nan=False, allow_infinity=False).map(Number), max_size=2)
words = st.lists(st.builds(Term, symbols, numbers.map(tuple)), max_size=6).map(Terms)
plain_words = st.lists(st.builds(Term, symbols, st.just(())), max_size=3).map(Terms)


@given(
    words, plain_words, plain_words.filter(len), plain_words, words, st.sampled_from(["", "Leaf"])
)
def test_arbitrary_symbols_round_trip(axiom, left, predecessor, right, result, modules):
    rule = ps.Rule(Pattern(Terms([*predecessor, Term("X", (Name("x"),))]), left, right), result)
    ignore = [term.symbol for term in left]
    system = ps.LSystem(axiom, [rule], ignore=ignore, modules=modules)
    assert ps.parse(system.to_text()).settings == system.settings


@given(st.text("AF[]()<>:*-+%?Px,1`^ ", max_size=9), st.text("AF[]()<>:-+%?P{}x,1` ", max_size=9))
def test_arbitrary_rule_runs_or_is_rejected(left, right):
    with suppress(ps.ProdsysError):
        system = ps.LSystem("A[F(1)]F", [f"{left} -> {right}"], steps=2)
        assert system.run(seed=1) == list(system.trace(seed=1))[-1].state


@pytest.mark.parametrize(
    "rules",
    [
        ["F → F[−F]∧F"],
        ["F --> F [ - F ] ^ F"],
        ["F=F[-F]^F"],
        ["F->F[-F]^F"],
        ["p1: F -> F[-F]^F"],
        ["p₁ : F : * ⇒ F[‑F]ˆ\u200eF  /* Fork */"],
        ['"F" -> "F[-F]^F"'],
        ["1. F ::= F[-F]^F"],
        ["rules : (F → F[−F]^F), (G → GG)"],
        ["* < F > * : * -> F[-F]^F"],
        "\n# a comment\nF -> F[-F]^F\n",
        ["G=GG; F=F[-F]^F  # comment, F = FF"],
        ["G -> GG, F -> F[-F]^F"],
        ["* F -> F[-F]^F"],
        ['(1) F -> "F[-F]^F"'],
        {"F": "F[-F]^F"},
        [ps.Rule("F", "F[-F]^F")],
    ],
)
def test_rule_notations_are_equivalent(rules):
    assert ps.LSystem("F", rules).run(1) == "F[-F]^F"


@pytest.mark.parametrize("successor", ["", "*", "ε"])
def test_empty_successor_deletes_the_module(successor):
    assert ps.LSystem("AB", [f"A -> {successor}"]).run(1) == "B"


def test_abop_directives_define_constants_and_ignored_symbols():
    text = "#define R 2 /* ratio */\n#ignore: +-\naxiom: A+B(1)\nangle: 22.5°\nA < B(x) -> B(x*R)"
    assert ps.parse(text).run(1) == "A+B(2)"


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["F -> F[+F"], r"rule 'F -> F\[\+F': unbalanced brackets: a \[ is never closed"),
        (["F -> ]F["], r"rule 'F -> \]F\[': unbalanced brackets: a \] closes no \["),
        (["F] -> F"], "removes a bracket"),
        (["A(size) -> A(sise)"], r"rule 'A\(size\) -> .*unknown name 'sise'; did you mean 'size'"),
        (["A(x) : y > 1 -> A"], "unknown name 'y'"),
        (["A(x) -> A(cosine(x))"], "unknown function 'cosine'"),
        (["A(x) -> A(1/(x-1))"], r"rule 'A\(x\) -> .*division by zero"),
        (["A(x) -> A(sqrt(-x))"], "is undefined"),
        (["F -> FF : -1"], "rule 'F -> FF': a weight must be at least 0"),
        (["A(x) -> B", "A(y) -> C"], r"rule 'A\(y\) -> C' can never fire"),
        (["A(1) -> B"], "must be names"),
        (["A(x) < B(x) -> C"], "two parameters called x"),
        (["A(x) -> B(x"], "never closed"),
        (["A -> (1)"], "follow no symbol"),
        (["A -> B B -> AA"], "second rule"),
        (["A -> AB the apex"], "'the' would be read as symbols"),
        (["turning angle = 60"], "is a setting"),
        (["- F -> F+F"], "bullet or a turn"),
        (["#F -> F+F"], "comment or a rule"),
        (["A < B < C -> D"], "left < module > right"),
        (["A[ < B -> C"], "left context"),
        (["% -> A"], "no rule can replace it"),
        (["A -> ?P(1,2,3,4)"], "at most 3"),
        (["F -> F[+F]  // the Fork"], "'// the' would be read as symbols"),
        (["F -> F[+F] ; Fork"], "a comment starts with"),
        (["Leaf(s) -> F(s)"], "declare it with `modules: Leaf`"),
        (7, "a list of texts"),
    ],
)
def test_rule_error_names_the_rule_and_the_cause(rules, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.LSystem("A(1)", rules).run(2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"axiom": "F]"}, "axiom: unbalanced"),
        ({"axiom": "F(x)"}, "axiom: unknown name"),
        ({"axiom": 3}, "axiom must be text"),
        ({"ignor": "+"}, "did you mean 'ignore'"),
        ({"ignore": "+", "consider": "F"}, "not both"),
        ({"draws": 3}, "must be text"),
        ({"turtle": "logo"}, "unknown turtle"),
        ({"angle": "wide"}, "angle: 'wide' is not a number"),
        ({"tropism": 1}, "direction"),
        ({"constants": {"a": "b"}}, "constant a"),
        ({"tables": {"grow": []}, "schedule": "grov"}, "did you mean 'grow'"),
        ({"interpretation": ["F -> ?P(0)"]}, "query"),
        ({"axiom": "".join(map(chr, range(0x4E00, 0x4F01)))}, "at most 256"),
    ],
)
def test_invalid_setting_is_named(settings, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.LSystem("F").replace(**settings)


def test_file_error_names_the_line():
    with pytest.raises(ps.ProdsysError, match=r"line 3, rule 'F -> F\['"):
        ps.parse("axiom: F\n\nF -> F[")
