import pytest

import prodsys as ps
from prodsys.core.documents import Document
from prodsys.graphics.palettes import BLACK, as_palette
from prodsys.graphics.style import Style, as_size

RED, BLUE, GREY = (255, 0, 0, 255), (0, 0, 255, 255), (160, 160, 160, 255)


def test_style_round_trips_through_text():
    style = Style().with_options(
        background="transparent", palette="viridis", line_width=0.1, margin=0, dpi=300,
        view=(-1 / 3, 0, 1e-9, 2), camera="30,-10",
    )  # fmt: skip
    assert Style.from_document(Document.parse(str(Document(style.to_settings())))) == style


def test_bounds_are_centered_inside_the_margin():
    viewport = Style(margin=0.1).fit_viewport((0, 0, 2, 1), (100, 200))
    assert viewport == pytest.approx((100, 200, -0.25, 3, 40))


@pytest.mark.parametrize("palette", ["red, Blue", "#f00 rgb(0, 0, 255)", [(255, 0, 0), "blue"]])
def test_palette_notations(palette):
    assert as_palette(palette) == (RED, BLUE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("255 0 0  red\r\n\r\n256\t0\t255\r\n", (RED, RED, BLUE, GREY)),
        ("255 0 0\nno colour\n\n0 0 255\n\n", (RED, RED, RED, BLUE)),
        ("\n255 0 0\n0 0 255", (BLACK, RED, BLUE, GREY)),
        ("255 0 0\n\n0 0 255\n\n255 0 0\n\n", (RED, BLUE, RED, GREY)),
        ("Title\n\n" + "255 0 0\n0 0 255\n" * 128, (RED, BLUE, RED, BLUE)),
    ],
    ids=["blank line", "text line", "leading blank line", "double-spaced", "title"],
)
def test_map_file_indices(tmp_path, text, expected):
    (tmp_path / "a.MAP").write_bytes(text.encode())
    palette = as_palette(str(tmp_path / "a.MAP"))
    assert (len(palette), palette[:4]) == (256, expected)


def test_stored_palette_cannot_name_a_file(tmp_path):
    (path := tmp_path / "a.map").write_text("255 0 0")
    with pytest.raises(ps.ProdsysError, match="unknown colour"):
        Style.from_document(Document.parse(f"palette: {path}"))


def test_every_corpus_map_has_256_colors(corpus):
    assert {len(as_palette(path)) for path in corpus.glob("map/*")} == {256}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backgrond": "red"}, "did you mean 'background'"),
        ({"background": "gren"}, "did you mean 'green'"),
        ({"palette": "virdis"}, "did you mean 'viridis'"),
        ({"palette": []}, "at least one"),
        ({"view": (1, 0, 0, 1)}, "left,bottom,right,top"),
        ({"view": (1, 0, 1 + 1e-17, 1)}, "double precision"),
        ({"line_width": float("nan")}, "finite"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        Style().with_options(**options)


@pytest.mark.parametrize("size", [0, -5, 1.5, "big", (1, 2, 3), 60_000, "10x", None])
def test_invalid_size_is_rejected(size):
    with pytest.raises(ps.ProdsysError):
        as_size(size)


@pytest.mark.parametrize("name", ["nautilus", "julia", "rule-30"])
@pytest.mark.parametrize(("option", "value"), [("line_width", 3), ("camera", (40, 20))])
def test_geometry_option_warns_where_it_has_no_effect(name, option, value):
    with pytest.warns(UserWarning, match=f"{option} has no effect"):
        ps.load(name).render(8, **{option: value})
