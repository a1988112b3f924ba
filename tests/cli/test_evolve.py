import importlib
import signal

import pytest
from PIL import Image, ImageOps

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.environments import Multiplexer


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_evolve(line):
    return run_command(["evolve", *line.split()])


def test_classifier_is_evolved_saved_and_drawn(capsys):
    pictures = "--plot plot.png --compare pair.png --animate run.gif"
    assert run_evolve(f"classifier mux6 -o best.rules --generations 5 --seed 1 {pictures}") == 0
    assert Multiplexer(6).score(ps.load("best.rules")) == 1
    assert capsys.readouterr().out == "score 1, rules: 5\n"
    for name in ("plot.png", "pair.png", "run.gif"):
        with Image.open(name) as picture:
            assert len(picture.convert("L").getcolors()) > 2


def test_same_command_resumes_with_the_stored_seed(capsys, tmp_path):
    line = "classifier woods1 -o best.rules --checkpoint run.json --generations"
    assert run_evolve(f"{line} 2") == 0
    seed = capsys.readouterr().err.split("seed: ")[1].split()[0]
    assert run_evolve(f"{line} 4") == 0
    assert "resuming run.json after generation 2" in capsys.readouterr().err
    assert run_evolve(f"classifier woods1 -o straight.rules --generations 4 --seed {seed}") == 0
    assert (tmp_path / "best.rules").read_text() == (tmp_path / "straight.rules").read_text()


def test_ctrl_c_saves_the_best_so_far(monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("prodsys.evolution.pittsburgh.search.ListSearch.mutate", raise_interrupt)
    assert run_evolve("classifier mux6 -o best.rules --seed 1") == 130
    assert Multiplexer(6).score(ps.load("best.rules")) > 0.5


@pytest.mark.parametrize("first_signal", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "second_location",
    ["prodsys.evolution.api.postprocess", "prodsys.cli.evolve.write_text"],
)
def test_second_signal_does_not_lose_the_result(monkeypatch, first_signal, second_location):
    module_name, _, name = second_location.rpartition(".")
    function = getattr(importlib.import_module(module_name), name)

    def interrupt_and_call(*arguments):
        signal.raise_signal(signal.SIGINT)
        return function(*arguments)

    monkeypatch.setattr(second_location, interrupt_and_call)
    monkeypatch.setattr(
        "prodsys.evolution.pittsburgh.search.ListSearch.mutate",
        lambda *_: signal.raise_signal(first_signal),
    )
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert run_evolve("classifier mux6 -o best.rules --seed 1 --workers 1") == 130
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert Multiplexer(6).score(ps.load("best.rules")) > 0.5


def test_poor_result_is_saved_with_a_warning(tmp_path, capsys):
    (tmp_path / "words.txt").write_text("a\nab\nabb\n")
    ps.LSystem("a", ["a -> aa"]).save("start.rules")
    options = "--start start.rules --freeze rules --generations 1"
    assert run_evolve(f"lsystem words.txt -o best.rules {options}") == 0
    assert "warning: the result cannot derive" in capsys.readouterr().err
    assert "# Warning: the result cannot derive" in (tmp_path / "best.rules").read_text()
    assert str(ps.load("best.rules").rules) == "a -> aa"


def test_several_starts_are_all_candidates(tmp_path):
    (tmp_path / "words.txt").write_text("baaa\nabaa\naaba\naaab\n")
    for name, context in (("wrong", "a"), ("right", "b")):
        ps.LSystem("b", [f"{context} < a -> b", "b -> a"]).save(f"{name}.rules")
    options = "--start wrong.rules --start right.rules --evaluations 8"
    assert run_evolve(f"lsystem words.txt -o best.rules {options}") == 0
    assert str(ps.load("best.rules").run(3)) == "aaab"


def test_several_pictures_give_a_stochastic_grammar():
    species = ps.LSystem("F", ["F -> F[+F]F : 0.5", "F -> F[-F]F : 0.5"], angle=30, steps=3)
    for seed in range(3):
        species.render(size=128, seed=seed).save(f"{seed}.png")
    assert run_evolve("lsystem 0.png 1.png 2.png -o best.rules --generations 1 --seed 1") == 0
    best = ps.load("best.rules")
    assert len({best.render(size=64, seed=seed).tobytes() for seed in range(4)}) > 1


def test_words_are_read_in_the_given_encoding(tmp_path):
    (tmp_path / "words.txt").write_text("б\nя\nяб\nябя\n", encoding="cp1251")
    assert run_evolve("lsystem words.txt -o best.rules --generations 1 --encoding cp1251") == 0
    assert "я -> яб" in (tmp_path / "best.rules").read_text(encoding="utf-8")


def test_words_in_a_file_are_derived(tmp_path):
    (tmp_path / "words.txt").write_text("b\na\nab\naba\nabaab\n")
    assert run_evolve("lsystem words.txt -o best.rules --generations 3 --seed 1") == 0
    assert str(ps.load("best.rules").run(5)) == "abaababa"


@pytest.mark.parametrize(
    ("tone", "coverage"), [("", "25.0%"), ("--dark", "75.0%"), ("--light", "25.0%")]
)
def test_tone_option_selects_the_foreground(tone, coverage, capsys):
    ImageOps.expand(Image.new("L", (16, 16), 255), 8).save("square.png")
    run_evolve(f"ifs square.png -o best.rules --generations 0 {tone}")
    assert f"the shape covers {coverage}" in capsys.readouterr().err


def test_error_in_the_run_saves_the_best_so_far(monkeypatch):
    def raise_error(*arguments):
        raise RuntimeError("oops")

    monkeypatch.setattr("prodsys.evolution.pittsburgh.search.ListSearch.mutate", raise_error)
    with pytest.raises(RuntimeError, match="oops"):
        run_evolve("classifier mux6 -o best.rules --generations 5 --seed 1")
    assert Multiplexer(6).score(ps.load("best.rules")) > 0.5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("clasifier mux6 -o best.rules", "did you mean 'classifier'"),
        ("lsystem light,hieght -o best.rules", "did you mean 'height'"),
        ("ifs blank.png -o best.rules", "blank.png"),
        ("ifs blank.png blank.png -o best.rules", "can be several targets"),
        ("lsystem a.txt b.txt -o best.rules", "can be several targets"),
        ("ifs absent.png -o best.rules", "cannot read absent.png"),
        ("ifs notes.npy -o best.rules", "not an array of numbers"),
        ("ifs blank.png -o best.png", "must end in .rules"),
        ("ifs blank.png -o best.rules --compare blank.png", "also uses it"),
        ("ifs blank.png -o best.rules --checkpoint best.rules", "also uses it"),
        ("lsystem blank.png -o best.rules --start fern", "of kind ifs, not lsystem"),
        ("classifier mux6 -o best.rules --seconds -1", "seconds must be above 0"),
        ("classifier mux6 -o best.rules --checkpoint notes.npy", "not a checkpoint"),
        ("classifier mux6 -o best.rules --dark", "are for a picture"),
        ("flame square.png -o best.rules --dark", "the kind ifs or lsystem"),
        ("lsystem light -o best.rules --encoding cp1251", "--encoding is for"),
        ("ifs blank.png -o sub/../best.rules --checkpoint best.rules", "also uses it"),
        ("classifier mux6 -o absent/best.rules", "does not exist"),
    ],
)
def test_invalid_input_is_reported_and_writes_nothing(line, message, capsys, tmp_path):
    Image.new("L", (32, 32), 255).save("blank.png")
    ImageOps.expand(Image.new("L", (16, 16), 255), 8).save("square.png")
    (tmp_path / "notes.npy").write_text("notes")
    (tmp_path / "sub").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert run_evolve(line) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
