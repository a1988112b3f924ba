import pytest
from PIL import Image

import prodsys as ps

DRAWABLE = ["koch-snowflake", "fern", "nautilus", "julia"]


@pytest.mark.parametrize("name", DRAWABLE)
def test_png_metadata_reproduces_the_image(tmp_path, name):
    ps.export(ps.load(name), tmp_path / "a.PNG", size=(24, 16), workers=1, palette=None)
    with Image.open(tmp_path / "a.PNG") as saved:
        reproduced = ps.parse(saved.info["rules"]).render((24, 16), seed=int(saved.info["seed"]))
        assert reproduced.tobytes() == saved.tobytes()


@pytest.mark.parametrize("name", DRAWABLE)
def test_rules_file_stores_the_options(tmp_path, name):
    system, options = ps.load(name), {"background": "ivory", "margin": 0.1}
    ps.export(system, tmp_path / "a.rules", seed=1, workers=1, **options)
    assert ps.load(tmp_path / "a.rules") == system.replace(**options) != system


@pytest.mark.parametrize("suffix", [".ifs", ".flame", ".npy"])
def test_every_format_takes_workers(tmp_path, suffix):
    ps.export(ps.load("fern"), tmp_path / f"a{suffix}", workers=1, size=None)
    assert (tmp_path / f"a{suffix}").stat().st_size > 100


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.pdf", {}, "is written as .png"),
        ("a.rules", {"size": 9}, "^unknown setting 'size'"),
        ("a.png", {"backgrund": "red"}, "did you mean 'background'"),
        ("a.png", {"view": (-1e308, 0, 1e308, 1)}, "edges within"),
        ("a.jpg", {"size": (65_535, 1), "points": 100}, "at most 65,500"),
        ("a.jpg", {"size": 8, "background": "transparent"}, "cannot be transparent"),
        ("a.gif", {"frames": 10_000}, "fewer frames"),
    ],
)
def test_failed_export_keeps_the_existing_file(tmp_path, name, options, message):
    (path := tmp_path / name).write_text("old")
    with pytest.raises(ps.ProdsysError, match=message):
        ps.export(ps.load("fern"), path, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_save_rejects_an_image_suffix(tmp_path):
    with pytest.raises(ps.ProdsysError, match=r"use ps\.export"):
        ps.load("fern").save(tmp_path / "fern.PNG")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("white", [(1.0, 1.0, 1.0), (1, 1, 1.0), (255.0, 255, 255), "ffffff"])
def test_color_notations_are_equivalent(white):
    assert ps.load("fern").replace(background=white).style.background == (255, 255, 255, 255)


@pytest.mark.parametrize(("name", "value"), [("paper", "a4"), ("frames", 3)])
def test_option_of_another_format_is_named(tmp_path, name, value):
    with pytest.raises(ps.ProdsysError, match=f"{name} applies only to"):
        ps.export(ps.LSystem("F"), tmp_path / "a.png", **{name: value})
