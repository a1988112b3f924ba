from pathlib import Path

import pytest
from PIL import Image

import prodsys as ps


@pytest.mark.parametrize("name", ["multiplexer", "weed", "fern", "julia", "rule-30"])
def test_every_truncation_of_a_saved_file_is_rejected(name):
    text = ps.load(name).to_text().rstrip()
    for length in range(len(text)):
        with pytest.raises(ps.ProdsysError):
            ps.parse(text[:length])


def test_rules_can_be_deleted_from_or_appended_to_a_saved_file():
    system = ps.load("multiplexer")
    first_line = f"{system.rules[0]}\n"
    text = system.to_text().replace(first_line, "")
    assert ps.parse(text).rules == system.rules[1:]
    assert ps.parse(text + first_line).rules == (*system.rules[1:], system.rules[0])


def test_format_2_sample_opens():
    system = ps.load(Path(__file__).with_name("format-2.rules"))
    assert system == ps.LSystem("A", ["A -> F[+A]A", "F -> FF"], angle=25, steps=3)


def test_load_reads_the_rules_in_a_rendered_png(tmp_path):
    ps.export(ps.load("fern"), path := tmp_path / "fern.PNG", size=16)
    assert ps.load(path) == ps.load("fern")
    Image.new("L", (4, 4)).save(path, "png")
    with pytest.raises(ps.ProdsysError, match="no embedded rules"):
        ps.load(path)


def test_load_takes_an_encoding(tmp_path):
    (path := tmp_path / "a.rules").write_text("axiom: 木\n木 -> 木林", encoding="shift_jis")
    assert ps.load(path, encoding="shift_jis").run(1) == "木林"
    with pytest.raises(ps.ProdsysError, match="encoding 'utf-8'"):
        ps.load(path, encoding="utf-8")
