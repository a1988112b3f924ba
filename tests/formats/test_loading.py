import random
import re
from contextlib import suppress

import pytest

import prodsys as ps
from prodsys.formats.presets import find_presets

SAMPLES = {
    ".l": "Koch { ; a curve\n  Angle 6\n  Axiom F\n  F=F+F--@.9F+F\n}\nDot {\n Axiom F\n}\n",
    ".ifs": "half {\n .5 0 0 .5 0 0 .4\n .5 0 0 .5 .5 .2 .6\n}\ndot {\n .5 0 0 .5 0 0 1\n}\n",
    ".frm": "Mandel (XAXIS) {\n z = 0:\n z = sqr(z) + pixel\n |z| <= 4\n}\ndot { z = z*z, z<1 }",
    ".flame": '<flames><flame name="a" size="8 8" scale="4" gamma="3">\n'
    '<xform weight="1" color="0" julian="1" julian_power="2" coefs=".5 0 0 .5 0 0"/>\n'
    '<xform weight="2" linear="1" coefs=".5 0 0 .5 .5 0" chaos="1 0"/></flame>\n'
    '<flame name="dot"><xform weight="1" linear="1"/></flame></flames>',
}
KINDS = {".l": "lsystem", ".ifs": "ifs", ".frm": "escape", ".flame": "flame"}


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_is_detected_from_content(tmp_path, suffix, encoding):
    expected = ps.parse(SAMPLES[suffix], 0)
    for name in (f"a{suffix.upper()}", "a.txt"):
        (tmp_path / name).write_text(SAMPLES[suffix], encoding, newline="\r\n")
        assert ps.load(tmp_path / name, 0) == expected
        assert ps.entries(tmp_path / name)[1].lower() == "dot"
    assert expected.kind == KINDS[suffix]


def test_typographic_characters_in_fractint_entry_are_normalized():
    pasted = SAMPLES[".l"].replace("--", "−\u200b–").replace("Axiom", "Axiom:")
    assert ps.parse(pasted, 0) == ps.parse(SAMPLES[".l"], 0)


def test_saved_system_loads_with_any_suffix(tmp_path):
    ps.load("fern").save(tmp_path / "fern.l")
    assert ps.load(tmp_path / "fern.l") == ps.load("Fern")


@pytest.mark.parametrize("line", ["# a leaf {x;}", "L -> {.F.;F}"])
def test_brace_above_the_axiom_does_not_open_an_entry(line):
    assert ps.parse(f"{line}\naxiom: F\nF -> {{FF}}").run(1) == "{FF}"


def test_entry_is_selected_by_name_or_index():
    text = SAMPLES[".l"]
    assert ps.parse(text, "DOT") == ps.parse(text, 1) == ps.parse(text, "1") != ps.parse(text, 0)
    with pytest.raises(ps.ProdsysError, match="has 2 entries; choose one"):
        ps.parse(text)
    with pytest.raises(ps.ProdsysError, match="did you mean 'Koch'"):
        ps.parse(text, "koh")


@pytest.mark.parametrize(
    "text", ["0.5 0 0 0.5 0 0\n0.5\t0\t0\t0.5\t−1\t0", "(x,y) → (x/2,y/2)\n(x,y) → (x/2 - 1,y/2)"]
)
def test_printed_maps_are_parsed(text):
    assert ps.parse(text) == ps.IFS([[0.5, 0, 0, 0.5, 0, 0], [0.5, 0, 0, 0.5, -1, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no settings"),
        ("F -> FF", "`axiom: ...` is missing"),
        ("axoim: F\nF -> FF", "did you mean 'axiom'"),
        ("knid: ifs\nF -> FF", "did you mean 'kind'"),
        ("kind: lsytem", "did you mean 'lsystem'"),
        ("format: 3\nkind: ifs", "reads formats 1 to 2"),
        ("axiom: F\nsteps: 1e308", "steps must be at most"),
        ("axiom: F  // the First", "axiom: '// the' would be read as symbols"),
        ("A {\nAxiom F\nF=FF # Fork\n}", "line 3: .* a comment starts with `;`"),
        ("A {\nAxiom F\nF -> FF\n}", "line 3: .* is not `Angle n`"),
        ("A {\n.5 0 0 .5 0 0 1/0\n}", "'1/0' is not a number"),
        ("0,5 0 0 0,5 0 0\n" * 7, "decimals take a point"),
        ("\x89PNG\0", "not text"),
    ],
)
def test_invalid_text_is_rejected(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(text)


NUMBERS = ["0", "-1", "1e308", "1e-320", "1e9", "9" * 20, "nan", "", ".", "²"]
PUNCTUATION = [*'()[]{}<>:,=-+*/^|!%#`"\\@ \n;&?', "->", " with ", ""]


def corrupt_text(text, rng):
    if rng.random() < 0.5:
        start, end = rng.choice(list(re.finditer(r"\d*\.?\d+", text))).span()
        return text[:start] + rng.choice(NUMBERS) + text[end:]
    start = rng.randrange(len(text))
    return text[:start] + rng.choice(PUNCTUATION) + text[start + rng.choice([0, 1, 8]) :]


@pytest.mark.parametrize(
    "source", [*SAMPLES, "ternary-tree", "neighbour-plant", "fern", "nautilus", "newton"]
)
def test_corrupted_file_is_rejected_or_round_trips_and_renders(source):
    text = SAMPLES.get(source) or find_presets()[source].read_text()
    rng, rendered_count = random.Random(1), 0
    for _ in range(40):
        try:
            system = ps.parse(corrupt_text(text, rng), 0)
        except ps.ProdsysError:
            continue
        assert ps.parse(system.to_text()) == system
        with suppress(ps.ProdsysError), ps.limits(modules=20_000, iterations=1e7):
            rendered_count += system.render(8, seed=1, workers=1).size == (8, 8)
    assert rendered_count


@pytest.mark.parametrize(
    "text",
    [
        "kind: ifs\nconstants: q=1, r = 0.5\n(x, y) -> (r*x, r*y)",
        "kind: cellular\nconstants: r=3\n0 : n == r -> 1",
    ],
)
def test_constants_in_a_kind_without_them_are_named_as_the_cause(text):
    with pytest.raises(ps.ProdsysError, match=r"^line 2: .* no constants; .* of r,") as error:
        ps.parse(text)
    assert error.value.line == 2


@pytest.mark.parametrize("header", ["kind: escape", "axiom: F"])
def test_constant_in_a_setting_that_takes_none_is_an_unknown_name(header):
    with pytest.raises(ps.ProdsysError, match="margin: unknown name 'r'"):
        ps.parse(f"{header}\nconstants: r=0.1\nmargin: 2*r")
