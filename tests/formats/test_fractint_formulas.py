import cmath
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.core.files import read_text
from prodsys.formats.fractint.parameters import read_entries


def parse_formula(body, header="f"):
    system = read_entries(f"{header} {{{body}}}")[0].read()
    assert ps.parse(system.to_text()) == system
    return system


@pytest.mark.parametrize(
    ("statements", "z"),
    [
        ("a = 3, z = -a^2", 9),
        ("z = 2^3^2", 64),
        ("z = 2^-1 + 0^0", 0.5),
        ("z = |(3, -4)| + cabs(3,4)", 30),
        ("z = abs((-3, -4))", 3 + 4j),
        ("z = (1, 5) == (1, 6)", 1),
        ("z = 1 || 0 && 0", 0),
        ("z = |(|2| - 1)| || 0", 1),
        ("z = a = 2, z = z + a", 4),
        ("(z = 2) + 3", 5),
        ("a = 1, z = a + (a = 5)", 6),
        ("a = sqr((3, 4)), z = LastSqr", 25),
        ("z = i + p1 + unset + ismand", 1),
        ("e = e + 1, z = e", cmath.e + 1),
        ("z = round((1.5, -1.5)) + ceil(.1) + imag((0, 7))", 10 - 1j),
        ("z = fn2(3) + cosxx((1, 1))", 9 + cmath.cos(1 - 1j)),
        ("Z = 1.2\\\n  5 ; a comment, with: marks", 1.25),
    ],
)
def test_statements_have_fractint_semantics(statements, z):
    assert parse_formula(f"{statements}\n 0").run().values["z"] == pytest.approx(z)


@pytest.mark.parametrize(("pixel", "z"), [(-3, 1), (-1, 2), (0.5, 3), (4, 4)])
def test_nested_branches_may_assign_their_condition(pixel, z):
    system = parse_formula(
        """x = pixel :
        IF (x < 0)
          if (x < -2), z = 1, x = 9, else, z = 2, x = 0, endif
        ELSEIF (x < 1)
          z = 3, x = 7
        ELSE
          z = z + 4
        END IF
        z == 0"""
    )
    assert system.run(start=pixel).values["z"] == z
    assert system.times(1, view=(pixel - 1, -1, pixel + 1, 1))[0, 0] == 1


def test_bailout_test_may_be_inside_branch():
    system = parse_formula(": n = n + 1, if (pixel < 0), n < 3, else, n < 5, endif")
    assert system.times((2, 1)).tolist() == [[3, 5]]


def test_header_gives_name_and_function_aliases():
    header = "Odd+Name (XAXIS)[float=y function=cotan/abs] ="
    assert read_entries(header + "{z}")[0].name == "Odd+Name"
    system = parse_formula("z = fn1(fn2(fn3(pixel)))", header)
    assert system.functions == {"fn1": "cotan", "fn2": "abs", "fn3": "sinh"}
    assert system.replace(fn1="one").run(1).values["z"] == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("z = 0:\n z = 3z", "line 2: cannot parse 'z = 3z'"),
        ("z = sine(z)", "did you mean 'sin'"),
        (":\nif (z)\nz", "line 2: this if has no endif"),
        ("else, z", "has no if"),
        ("if (z), else, else, endif", "has no if"),
        ("z = (a, b)", "only numbers"),
        ("a : b : c", "expected `initializers"),
        ("z" + "+z" * 500, "nested"),
    ],
)
def test_invalid_formula_is_rejected(body, message):
    with pytest.raises(ps.ProdsysError, match=message):
        parse_formula(body)


TOKENS = ["z", "pixel", "2", "if(z)", "else", "endif", "sqr(", "lastsqr", "&&", *"()|,:=+-^<\n\\"]


@given(st.lists(st.sampled_from(TOKENS), max_size=12))
def test_random_tokens_run_or_are_rejected(tokens):
    with suppress(ps.ProdsysError):
        assert parse_formula("".join(tokens)).times(2, steps=3).shape == (2, 2)


def test_corpus_formulas_render(corpus):
    entries = [e for path in (corpus / "frm").iterdir() for e in read_entries(read_text(path))]
    rendered_count = 0
    for entry in entries:
        with suppress(ps.ProdsysError):
            rendered_count += entry.read().render(8, steps=20, workers=1).size == (8, 8)
    assert rendered_count >= 0.98 * len(entries) > 700


@pytest.mark.parametrize("z", [0.3 + 0.4j, -1.5 + 0.2j, -2 - 3j, 0.7 - 1.2j])
@pytest.mark.parametrize(("name", "factor"), [("acosh", 1), ("acos", -1j)])
def test_inverse_cosines_use_fractint_branch(z, name, factor):
    expected = factor * cmath.log(z + cmath.sqrt(z * z - 1))
    direct, aliased = parse_formula(f"z = {name}(pixel), 0"), parse_formula("z = fn1(pixel), 0")
    for system in (direct, aliased.replace(fn1=name)):
        assert system.run(start=z).values["z"] == pytest.approx(expected)


def test_alias_sets_lastsqr_only_while_it_denotes_sqr():
    system = parse_formula("z = 0: z = fn2(z) + pixel, lastsqr <= 4")
    expected = parse_formula("z = 0: z = sqr(z) + pixel, lastsqr <= 4").times(16)
    assert np.array_equal(system.times(16), expected)
    assert np.isfinite(expected).mean() > 0.5
    assert np.isinf(system.replace(fn2="ident").times(16)).all()


@pytest.mark.parametrize(("name", "z"), [("abs", 3 + 4j), ("cabs", 5), ("fold", 3 + 4j)])
def test_alias_is_set_by_fractint_name(name, z, tmp_path):
    (source := tmp_path / "a.frm").write_text("f { z = fn1((-3, -4)), 0 }")
    output = tmp_path / "a.rules"
    assert run_command(["render", str(source), "--set", f"fn1={name}", "-o", str(output)]) == 0
    for system in (ps.load(output), ps.load(source).replace(fn1=name)):
        assert system.run().values["z"] == z


@pytest.mark.parametrize(("value", "z"), [(0, 2), ("n", 2), ("YES", 1)])
def test_ismand_can_be_set(value, z):
    system = parse_formula("if (ismand), z = 1, else, z = 2, endif: 0")
    assert system.run().values["z"] == 1
    assert system.replace(ismand=value).run().values["z"] == z


@pytest.mark.parametrize("suffix", [".par", ".frm", ".txt"])
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("init:\n z = #pixel\nloop:\n z = z^3 + #pixel\nbailout:\n |z| <= 16", "Ultra Fractal"),
        ("loop:\n z = z*z + 1", "Ultra Fractal"),
    ],
)
def test_other_format_is_rejected_by_name(body, message, suffix, tmp_path):
    (path := tmp_path / f"a{suffix}").write_text(f"View {{\n{body}\n}}\nfrm:f {{ z = z + 1, 0 }}")
    with pytest.raises(ps.ProdsysError, match=message):
        ps.load(path, "View")
    assert ps.load(path, "f").run().values["z"] == 1


def test_variable_named_like_parameter_key_is_accepted():
    assert parse_formula("type=2\nz=type*3\nz<0").run().values["z"] == 6
