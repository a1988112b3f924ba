"""Export of flames as animations and as 16-bit images."""

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

import prodsys as ps
from prodsys.cli.app import run_command

# The second xform rotates the first one's point about the origin, and is the only visible one.
ORBITING_POINT = ["x, y -> 1, 0 with opacity=0 next=0,1", "x, y -> x, y with next=1,0"]


def export_frames(flame, directory, **options):
    ps.export(flame, directory / "a%02d.png", seed=1, **options)
    return [np.asarray(Image.open(path), int) for path in sorted(directory.glob("a*.png"))]


def test_loop_rotates_xforms_once_without_repeating_a_frame(tmp_path):
    flame = ps.Flame(ORBITING_POINT, size=33, scale=10, quality=5, brightness=0.01)
    frames = export_frames(flame, tmp_path, size=33, frames=4)
    peaks = [divmod(frame.sum(axis=2).argmax(), 33) for frame in frames]
    assert peaks == [(16, 26), (26, 16), (16, 6), (6, 16)]


def test_loop_of_a_rotation_invariant_flame_moves_and_closes(tmp_path):
    flame = ps.Flame(["x, y -> blur(x, y)/2", "x, y -> julian(x, y, power=2, dist=-1)"], scale=200)
    first, *others = export_frames(flame, tmp_path, size=32, frames=8, quality=400)
    changes = [abs(frame - first).mean() for frame in others]
    noise = abs(first - np.asarray(flame.render(32, seed=2, quality=400))).mean()
    assert noise < 2
    assert changes[3] > 5 * noise
    assert changes[3] > 1.5 * max(changes[0], changes[-1])


def test_transition_ends_at_the_other_flame(tmp_path):
    first, second = ps.load("nautilus"), ps.load("night-bloom")
    options = {"morph_to": second, "animate": "transition", "size": 32}
    start, middle, end = export_frames(first, tmp_path, frames=3, **options)
    for flame, frame in [(first, start), (first.blend(second, 0.5), middle), (second, end)]:
        assert abs(frame - np.asarray(flame.render(32, seed=1))).mean() < 4


def test_motion_blur_spreads_a_point_over_its_arc(tmp_path):
    flame = ps.Flame(ORBITING_POINT, size=33, scale=10, quality=5, estimator_radius=0, filter=0)
    frame = export_frames(flame, tmp_path, size=33, frames=4, motion_blur=1)[0]
    rows, columns = np.argwhere(frame.max(axis=2) > 100).T - 16
    angles = np.degrees(np.arctan2(rows, columns))
    assert np.hypot(rows, columns) == pytest.approx(10, abs=1)
    assert (angles.min(), angles.max()) == pytest.approx((-42, 42), abs=5)


def test_motion_blur_keeps_the_brightness(tmp_path):
    flame = ps.Flame(["x, y -> gaussian_blur(x, y)"], brightness=1)
    sharp, blurred = (
        export_frames(flame, tmp_path, size=32, frames=1, motion_blur=b)[0] for b in (0, 1)
    )
    assert blurred.mean() == pytest.approx(sharp.mean(), rel=0.03)


def test_morph_passes_through_both_flames(tmp_path):
    first, second = ps.load("nautilus"), ps.load("night-bloom")
    frames = export_frames(first, tmp_path, morph_to=second, size=32, frames=4, motion_blur=0.01)
    for flame, frame in [(first, frames[0]), (second, frames[2])]:
        assert abs(frame - np.asarray(flame.render(32, seed=1))).mean() < 4
    assert np.array_equal(frames[1], frames[3])
    assert ps.load(tmp_path / "a03.png").rules == first.rules


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(
    "options", [{}, {"background": "transparent", "red_curve": "0 0 .5 .7 1 1"}]
)
def test_16_bit_image_refines_the_8_bit_image(tmp_path, name, options):
    flame, path = ps.load("nautilus"), tmp_path / name
    options = options | {"size": (48, 40), "seed": 1, "dpi": 300}
    ps.export(flame, path, bit_depth=16, **options)
    expected = np.asarray(flame.render(**options))
    if name == "a.tif":
        pixels = tifffile.imread(path)
    else:
        with av.open(path) as container:
            rgba = next(container.decode()).to_ndarray(format="rgba64le")
        pixels = rgba[..., : expected.shape[2]]
        assert ps.load(path).rules == flame.rules
    assert abs(pixels / 257 - expected).max() < 1.2
    assert len(np.unique(pixels)) > 1000
    with Image.open(path) as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_command_takes_animation_options_and_bit_depth(tmp_path):
    arguments = ["render", "nautilus", "--size", "32", "--quality", "5", "-o"]
    options = ["--morph-to", "silk", "--frames", "4", "--fps", "12", "--motion-blur", "0.5"]
    assert run_command([*arguments, str(tmp_path / "a.mp4"), *options]) == 0
    with av.open(tmp_path / "a.mp4") as container:
        assert (container.streams[0].frames, container.streams[0].average_rate) == (4, 12)
    assert run_command([*arguments, str(tmp_path / "a.tif"), "--bit-depth", "16"]) == 0
    assert tifffile.imread(tmp_path / "a.tif").dtype == np.uint16


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.mp4", {"background": "transparent"}, "cannot be transparent"),
        ("a.mp4", {"center": (99, 99)}, "no point is in view"),
        ("a.mp4", {"motion_blur": -1}, "motion_blur"),
        ("a.mp4", {"morph_to": "silk"}, "must be a flame"),
        ("a.mp4", {"animate": "transition"}, "needs morph_to"),
        ("a.gif", {"fps": 60}, "fps"),
        ("a.png", {"bit_depth": 12}, "8 or 16"),
        ("a.png", {"bit_depth": 16, "frames": 2}, "applies only"),
        ("a.jpg", {"bit_depth": 16}, "applies only"),
        ("a%d.png", {"bit_depth": 16}, "applies only"),
    ],
)
def test_invalid_option_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.export(ps.load("nautilus"), tmp_path / name, size=16, quality=2, **options)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(("flags", "is_still"), [((1, 0), True), ((1, 1), False), ((0, 0), False)])
def test_loop_keeps_xform_with_animate_0_still(tmp_path, flags, is_still):
    # Only the second xform is visible, and it draws a segment that turns with its pre-affine map.
    flame = ps.parse(
        '<flame size="32 32" scale="14" quality="20" estimator_radius="0">'
        f'<xform weight="1" blur="1" opacity="0" chaos="0 1" animate="{flags[0]}"/>'
        f'<xform weight="1" linear="1" coefs="1 0 0 0 0 0" chaos="1 0" animate="{flags[1]}"/>'
        "</flame>"
    )
    ps.export(flame, tmp_path / "copy.flame")
    ps.export(ps.load(tmp_path / "copy.flame"), tmp_path / "%d.png", frames=4, size=32, seed=1)
    with Image.open(tmp_path / "1.png") as image:
        left, top, right, bottom = image.getbbox()
    assert (right - left > bottom - top) == is_still
