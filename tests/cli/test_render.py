from pathlib import Path

import pytest
from PIL import Image

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.formats.presets import find_presets


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_list_names_presets_and_entries(capsys):
    assert run_command(["list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [*find_presets()]
    Path("two.l").write_text("A {\nAxiom F\n}\nB&C {\nAxiom FF\n}")
    assert run_command(["list", "two.l"]) == 0
    assert capsys.readouterr().out == "A\nB&C\n"


@pytest.mark.parametrize("name", ["plant", "sierpinski", "nautilus", "newton"])
def test_show_output_round_trips(capsys, name):
    assert run_command(["show", name]) == 0
    assert ps.parse(capsys.readouterr().out) == ps.load(name)


def test_default_output_name_is_unique(capsys):
    Path("two.l").write_text("A {\nAxiom F\n}\n../B&C {\nAxiom FF\n}")
    for _ in range(2):
        assert run_command(["render", "two.l", "--entry", "../B&C", "--size", "12x8"]) == 0
    assert sorted(path.name for path in Path().glob("*.png")) == ["B-C-2.png", "B-C.png"]
    with Image.open("B-C-2.png") as picture:
        assert f"seed: {picture.info['seed']}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "assignment", "changes"),
    [
        ("plant", "angle=30", {"angle": 30}),
        ("julia", "c=-0.4+0.6i", {"c": -0.4 + 0.6j}),
        ("julia", "c=-0.4,0.6", {"c": -0.4 + 0.6j}),
        ("nautilus", "gamma=2.5", {"gamma": 2.5}),
        ("fern", "color_by=map", {"color_by": "map"}),
    ],
)
def test_set_changes_any_setting(name, assignment, changes):
    assert run_command(["render", name, "--set", assignment, "-o", "a.rules"]) == 0
    assert ps.load("a.rules") == ps.load(name).replace(**changes)


def test_set_updates_dependent_constants():
    Path("a.rules").write_text("constants: a=1, b=2*a\naxiom: F(b)")
    assert run_command(["render", "a.rules", "--set", "a=5", "-o", "b.rules"]) == 0
    assert ps.load("b.rules").run(0) == "F(10)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fren"], "unknown preset 'fren'; did you mean 'fern'?"),
        (["bad.rules"], "bad.rules: line 2, rule 'F -> F[': unbalanced brackets"),
        (["absent.l"], "cannot read absent.l"),
        (["plant", "--steps", "40"], "the largest step count that fits is"),
        (["plant", "--set", "angel=3"], "did you mean 'angle'?"),
        (["fern", "--size", "big"], "size must be N or WxH"),
        (["old.png"], "also uses it as an input"),
    ],
)
def test_error_prints_one_line_and_writes_nothing(capsys, arguments, message):
    Path("bad.rules").write_text("axiom: F\nF -> F[")
    Path("old.png").write_text("old")
    assert run_command(["render", *arguments, "-o", "old.png"]) == 1
    out, err = capsys.readouterr()
    (line,) = [line for line in err.splitlines() if not line.startswith("Compiling")]
    assert message in line
    assert (out, Path("old.png").read_text(), len([*Path().iterdir()])) == ("", "old", 2)


def test_watch_renders_each_save_and_survives_errors(monkeypatch, capsys):
    saves = iter([None, "axiom: F[", None, "axiom: F+F+F", None])

    def sleep(seconds):
        if (text := next(saves, "stop")) == "stop":
            raise KeyboardInterrupt
        if text:
            Path("a.rules").write_text(text)

    Path("a.rules").write_text("axiom: F")
    monkeypatch.setattr("prodsys.cli.render.time.sleep", sleep)
    assert run_command(["render", "a.rules", "-o", "a.png", "--size", "8", "--watch"]) == 130
    err = capsys.readouterr().err
    assert (err.count("wrote a.png"), err.count("error:")) == (2, 1)
    with Image.open("a.png") as picture:
        assert "F+F+F" in picture.info["rules"]
