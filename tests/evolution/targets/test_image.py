import functools
import io

import matplotlib
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
import pytest
from scipy import ndimage

import prodsys as ps
from prodsys.evolution.targets.image import Image


def make_shape(height=240, width=320):
    """A disc with a hole, and a bar."""
    y, x = np.mgrid[:height, :width] / height
    radius = np.hypot(x - 0.6, y - 0.45)
    return ((radius < 0.3) & (radius > 0.08)) | ((abs(y - 0.8) < 0.02) & (abs(x - 0.7) < 0.4))


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def paint_mask(shape, foreground, background):
    return PIL.Image.fromarray(np.where(shape[..., None], foreground, background).astype(np.uint8))


def compress_jpeg(picture, quality=70):
    picture.save(data := io.BytesIO(), "jpeg", quality=quality)
    return PIL.Image.open(data)


def simulate_photograph(reflectance, shadow=0.0):
    y, x = np.indices(reflectance.shape) / reflectance.shape[0]
    illumination = (1 - 0.4 * x) * (1 - 0.5 * (y - 0.5) ** 2)
    illumination *= 1 - shadow / (1 + np.exp((x + y - 0.6) * 40))
    grey = ndimage.gaussian_filter(reflectance, 1.2) * illumination
    colour = grey[..., None] * [250, 235, 205]
    colour += np.random.default_rng(1).normal(0, 4, colour.shape)
    return compress_jpeg(PIL.Image.fromarray(colour.clip(0, 255).astype(np.uint8)), 85)


FORMS = {
    "booleans": lambda shape: shape,
    "inverted booleans": lambda shape: ~shape,
    "nested lists": lambda shape: shape.astype(int).tolist(),
    "small floats": lambda shape: shape * 1e-3,
    "16 bits": lambda shape: PIL.Image.fromarray((~shape * 60_000).astype(np.uint16)),
    "1 bit": lambda shape: PIL.Image.fromarray(~shape),
    "yellow on white": lambda shape: paint_mask(shape, [255, 240, 0], [255, 255, 255]),
    "equally bright": lambda shape: paint_mask(shape, [255, 0, 0], [0, 130, 0]),
    "palette": lambda shape: paint_mask(shape, [0, 90, 0], [250, 240, 220]).quantize(4),
    "cmyk": lambda shape: paint_mask(shape, [0, 0, 0], [255, 255, 255]).convert("CMYK"),
    "white on transparent": lambda shape: paint_mask(
        shape, [255, 255, 255, 255], [255, 255, 255, 0]
    ),
    "black on transparent": lambda shape: paint_mask(shape, [0, 0, 0, 255], [0, 0, 0, 0]),
    "opaque alpha": lambda shape: paint_mask(shape, [0, 0, 0, 255], [255, 255, 255, 255]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_mask(form):
    target = Image(FORMS[form](make_shape()))
    assert np.array_equal(target.mask, make_shape())
    assert np.array_equal(target.ink, make_shape())


def test_a_file_gets_its_exif_orientation(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(~make_shape())).save(tmp_path / "rotated.png", exif=exif)
    assert np.array_equal(Image(tmp_path / "rotated.png").mask, make_shape())


@pytest.mark.parametrize("background", [255, 0])
def test_a_transparent_margin_is_background(background):
    pixels = np.array(
        paint_mask(make_shape(), [255 - background] * 3 + [255], [background] * 3 + [255])
    )
    assert np.array_equal(
        Image(np.pad(pixels, [(9, 9), (9, 9), (0, 0)])).mask, np.pad(make_shape(), 9)
    )


@pytest.mark.parametrize("invert", [False, True])
def test_isolated_pixels_and_tight_crops_are_kept(invert):
    dots = np.random.default_rng(0).random((256, 256)) < 0.0005
    y, x = np.mgrid[:64, :64]
    for shape in (dots, (x & y) == 0):
        assert np.array_equal(Image(shape ^ invert).mask, shape)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(("depth", "margin"), [(3, 0), (5, 0), (6, 0), (5, 1), (5, 6), (4, 9)])
def test_a_carpet_is_foreground_with_any_margin_or_none(depth, margin, invert):
    carpet = functools.reduce(np.kron, [np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)] * depth)
    carpet = np.pad(carpet, margin)
    assert np.array_equal(Image(carpet ^ invert).mask, carpet)


@pytest.mark.parametrize("invert", [False, True])
def test_a_disc_that_touches_the_edges_is_foreground(invert):
    disc = np.hypot(*(np.mgrid[:200, :200] - 99.5)) < 100
    assert np.array_equal(Image(disc ^ invert).mask, disc)


@pytest.mark.parametrize("border", [1, 5])
def test_a_border_around_the_page_is_background(border):
    page = np.pad(~make_shape(), border)
    assert np.array_equal(Image(page).mask, np.pad(make_shape(), border))


@pytest.mark.parametrize("invert", [False, True])
def test_a_bold_letter_with_no_margin_is_foreground(invert):
    letter = np.kron([[1, 0, 1], [1, 1, 1], [1, 0, 1]], np.ones((30, 30))) > 0
    assert np.array_equal(Image(letter ^ invert).mask, letter)


def test_an_antialiased_carpet_without_margin_is_segmented_as_a_drawing():
    carpet = ps.IFS([[1 / 3, 0, 0, 1 / 3, n // 3 / 3, n % 3 / 3] for n in range(9) if n != 4])
    picture = carpet.render(128, seed=1, margin=0, palette="black")
    assert compute_iou(Image(picture).touched, np.asarray(picture.convert("L")) < 200) > 0.95


def test_dark_selects_a_shape_that_covers_the_border():
    frame = np.pad(np.zeros((20, 20), bool), 20, constant_values=True)
    assert np.array_equal(Image(~frame, dark=True).mask, frame)
    assert np.array_equal(Image(frame, dark=False).mask, frame)


def test_hairlines_stay_connected_beside_a_solid_shape():
    large = PIL.Image.new("L", (2048, 2048), 255)
    canvas = PIL.ImageDraw.Draw(large)
    canvas.line([(100, 100), (1900, 700), (300, 1900)], fill=0, width=4)
    canvas.ellipse((200, 800, 500, 1100), fill=0)
    assert ndimage.label(Image(large.reduce(8)).mask, np.ones((3, 3)))[1] == 2


@pytest.mark.parametrize("invert", [False, True])
def test_jpeg_ringing_is_not_foreground(invert):
    picture = compress_jpeg(PIL.Image.fromarray(make_shape() ^ invert).convert("L"))
    assert compute_iou(Image(picture).touched, make_shape()) > 0.995


@pytest.mark.parametrize("shadow", [0, 0.45])
@pytest.mark.parametrize("reflectance", [0.1, 0.5])
def test_uneven_illumination_is_corrected(reflectance, shadow):
    photo = simulate_photograph(np.where(make_shape(), reflectance, 0.95), shadow)
    assert compute_iou(Image(photo).mask, make_shape()) > 0.95


def test_a_shaded_render_keeps_its_faint_parts():
    fern = ps.load("fern")
    expected = fern.density(200, seed=1) > 0
    assert compute_iou(Image(fern.render(200, seed=1)).touched, expected) > 0.95


def test_a_light_shape_on_a_dark_photograph_is_segmented():
    photo = simulate_photograph(np.where(make_shape(), 0.95, 0.2))
    assert compute_iou(Image(photo).mask, make_shape()) > 0.93


@pytest.mark.parametrize("margin", [40, ((0, 0), (25, 0))])
def test_the_surface_around_a_photographed_page_is_background(margin):
    photo = simulate_photograph(
        np.pad(np.where(make_shape(), 0.1, 0.95), margin, constant_values=0.2)
    )
    assert compute_iou(Image(photo).mask, np.pad(make_shape(), margin)) > 0.95


@pytest.mark.parametrize(
    "blank",
    [
        np.zeros((9, 9)),
        np.ones((1, 1)),
        PIL.Image.new("RGB", (50, 30), "white"),
        PIL.Image.new("RGBA", (50, 30)),
    ],
)
def test_a_blank_picture_is_rejected(blank):
    with pytest.raises(ps.ProdsysError, match="blank"):
        Image(blank)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("absent.png", "cannot read absent.png"),
        (__file__, "not an image"),
        ([1, 2, 3], "shape"),
        (None, "shape"),
        ([["a"]], "array of numbers"),
        ([[0, np.nan]], "NaN"),
    ],
)
def test_an_invalid_source_is_rejected(source, cause):
    with pytest.raises(ps.ProdsysError, match=cause):
        Image(source)


@pytest.mark.parametrize("padding", [0, ((0, 0), (0, 2)), ((0, 0), (8, 6)), ((0, 3), (0, 3)), 15])
@pytest.mark.parametrize("invert", [False, True])
def test_bold_letters_are_foreground_with_margins_on_any_sides(padding, invert):
    font_path = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans-Bold.ttf"
    for letter in "BDEFHKLMNOPTUZ":
        canvas = PIL.Image.new("L", (200, 200))
        PIL.ImageDraw.Draw(canvas).text(
            (30, 20), letter, 255, PIL.ImageFont.truetype(font_path, 120)
        )
        expected = np.pad(np.asarray(canvas.crop(canvas.getbbox())) > 127, padding)
        assert np.array_equal(Image(expected == invert).mask, expected), letter


def test_a_foreground_that_fills_the_frame_is_diagnosed_at_any_score():
    noise = Image(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
    carpet = Image(np.pad(np.zeros((30, 30)), 30, constant_values=1), dark=False)
    for system in (ps.load("fern"), ps.load("plant")):
        assert "no distinct shape" in noise.diagnose_result(system, 0.99)
        assert carpet.diagnose_result(system, 0.99) is None


def test_a_photograph_without_foreground_is_rejected_only_when_segmented():
    photograph = simulate_photograph(np.full((240, 320), 0.9))
    target = Image(photograph)
    assert np.array_equal(target.original, photograph.convert("RGBA"))
    with pytest.raises(ps.ProdsysError, match="blank"):
        target.picture()


@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_an_rgb_array_keeps_its_colors(scale):
    pixels = np.asarray(paint_mask(make_shape(), [120, 20, 10], [200, 190, 180]))
    target = Image(pixels * scale)
    assert np.array_equal(np.asarray(target.original)[..., :3], pixels)
    assert target.background == (200, 190, 180)


def test_foreground_colors_exclude_the_antialiased_edge():
    target = Image(paint_mask(make_shape(), [200, 0, 0], [255, 255, 255]).reduce(3))
    assert np.abs(target.foreground_colors[target.touched] - np.array([200, 0, 0])).max() < 30


def test_a_cutout_has_no_background():
    assert Image(FORMS["black on transparent"](make_shape())).background is None


@pytest.mark.parametrize("invert", [False, True])
def test_shapes_that_touch_the_border_are_foreground(invert):
    block, stem = np.ones((32, 32), bool), np.ones((20, 3), bool)
    plant = np.vstack([block, np.pad(stem, [(0, 0), (14, 15)])])
    row_of_plants = np.tile(np.pad(plant, [(12, 0), (6, 6)]), 3)
    on_ground = np.pad(row_of_plants, [(0, 4), (0, 0)], constant_values=True)
    corner, edge = np.pad(block, [(32, 0), (0, 32)]), np.pad(block, [(32, 0), (16, 16)])
    for expected in (corner, edge, row_of_plants, on_ground):
        assert np.array_equal(Image(expected ^ invert).mask, expected)


@pytest.mark.parametrize("invert", [False, True])
def test_a_bold_letter_whose_counters_join_is_foreground(invert):
    letter = np.ones((182, 129), bool)
    letter[35:70, 47:] = letter[105:147, 47:] = letter[:105, 127:] = False
    assert np.array_equal(Image(letter ^ invert).mask, letter)


@pytest.mark.parametrize(
    ("black", "white"), [(0, 1.001), (-0.002, 1), (0, 255.5), (-1, 1), (0, 3.5), (0, 65_535)]
)
def test_colour_array_keeps_its_brightness_outside_the_conventional_ranges(black, white):
    expected = np.array([[[0, 0, 0], [255, 255, 255], [200, 100, 50]]])
    original = Image(black + (white - black) * expected / 255).original
    np.testing.assert_allclose(np.asarray(original)[..., :3], expected, atol=1)


def test_dark_integer_colour_array_stays_dark():
    array = np.array([[[0, 0, 0], [20, 10, 5]]], np.uint8)
    np.testing.assert_array_equal(np.asarray(Image(array).original)[..., :3], array)
