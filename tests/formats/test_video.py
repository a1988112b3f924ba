import sys
import weakref

import av
import numpy as np
import pytest
from PIL import Image

import prodsys as ps
from prodsys.graphics.animation import render_round_trip, save_animation


def decode_video(path):
    with av.open(path) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        return np.array(frames, int), container.streams.video[0].average_rate, container.metadata


@pytest.mark.parametrize(
    ("create_system", "options"),
    [
        (lambda: ps.load("fern"), {}),
        (lambda: ps.LSystem("F", ["F -> F[+F]F"], steps=3), {}),
        (lambda: ps.load("nautilus"), {"quality": 10}),
        (lambda: ps.load("mandelbrot"), {"center": "-0.75,0.1", "zoom": 8}),
    ],
)
def test_every_family_writes_mp4_and_png_sequence(tmp_path, create_system, options):
    options = options | {"size": 48, "frames": 4, "seed": 1}
    ps.export(create_system(), tmp_path / "a.mp4", fps=24, **options)
    ps.export(create_system(), tmp_path / "a-%02d.png", **options)
    frames, rate, metadata = decode_video(tmp_path / "a.mp4")
    assert (frames.shape, rate) == ((4, 48, 48, 3), 24)
    assert "->" in metadata["comment"]
    names = [f"a-0{index}.png" for index in range(4)]
    assert sorted(path.name for path in tmp_path.iterdir()) == [*names, "a.mp4"]
    for frame, name in zip(frames, names, strict=True):
        with Image.open(tmp_path / name) as image:
            assert abs((frame - np.asarray(image.convert("RGB"))) @ [0.21, 0.72, 0.07]).mean() < 8


def test_mp4_keeps_colors_and_durations_and_pads_odd_sides(tmp_path):
    colors = [(220, 30, 30), (30, 200, 60)]
    save_animation([Image.new("RGB", (33, 17), c) for c in colors], tmp_path / "a.mp4", [0.1, 0.3])
    frames, rate, _ = decode_video(tmp_path / "a.mp4")
    assert (frames.shape, rate) == ((4, 18, 34, 3), 10)
    assert abs(frames[:, -1, -1] - [colors[0], *[colors[1]] * 3]).max() <= 4


@pytest.mark.parametrize("name", ["a.mp4", "a%d.png"])
def test_streamed_formats_release_their_frames(tmp_path, name):
    references, live_counts = [], []

    def render_frame(phase):
        references.append(weakref.ref(image := Image.new("L", (16, 16), round(400 * phase))))
        live_counts.append(sum(reference() is not None for reference in references))
        return image

    with ps.limits(pixels=1000):
        save_animation(render_round_trip(render_frame, 40, 1), tmp_path / name)
    assert len(references) == 21
    assert max(live_counts) <= 4


@pytest.mark.parametrize(
    ("count", "expected"), [(1, [0]), (4, [0, 25, 50, 25]), (5, [0, 25, 50, 50, 25])]
)
def test_round_trip_returns_to_its_start(count, expected):
    frames = render_round_trip(lambda phase: Image.new("L", (2, 2), round(100 * phase)), count)
    assert [frame.getpixel((0, 0)) for frame in frames] == expected


@pytest.mark.parametrize(("name", "existing_name"), [("a.mp4", "a.mp4"), ("a%d.png", "a0.png")])
def test_interrupted_export_keeps_the_existing_file(tmp_path, name, existing_name):
    def generate_frames():
        yield from [Image.new("RGB", (16, 16))] * 2
        raise KeyboardInterrupt

    (tmp_path / existing_name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        save_animation(generate_frames(), tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_percent_sign_alone_is_not_a_sequence(tmp_path):
    ps.export(ps.load("fern"), tmp_path / "100%done.png", size=16, points=100)
    assert [file.name for file in tmp_path.iterdir()] == ["100%done.png"]


def test_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ps.ProdsysError, match=r"\[video\]"):
        ps.export(ps.load("fern"), tmp_path / "a.mp4")
