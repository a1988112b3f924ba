import weakref

import pytest
from PIL import Image, ImageDraw, ImageSequence

from prodsys import LimitError, ProdsysError, limits
from prodsys.graphics.animation import compute_turntable_cameras, render_frames, save_animation


def draw_disc_frames(mode, background):
    for index in range(3):
        frame = Image.new(mode, (48, 16), background)
        ImageDraw.Draw(frame).ellipse((16 * index, 0, 16 * index + 15, 15), "red")
        yield frame


def test_turntable_cameras_complete_one_revolution():
    assert compute_turntable_cameras((10, 5), 4) == [(10, 5), (-80, 5), (-170, 5), (-260, 5)]


def test_frames_keep_their_order_on_several_threads():
    frames = render_frames(lambda width: Image.new("L", (width, 1)), range(1, 20), workers=3)
    assert [frame.width for frame in frames] == list(range(1, 20))


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_transparent_frames_replace_earlier_frames(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    save_animation(draw_disc_frames("RGBA", (0, 0, 0, 0)), path, [0.1, 0.2, 0.3])
    with Image.open(path) as animation:
        assert (animation.n_frames, animation.info["loop"]) == (3, 0)
        for index, frame in enumerate(ImageSequence.Iterator(animation)):
            assert frame.convert("RGBA").getchannel("A").getbbox()[0] == 16 * index
            assert frame.info["duration"] == 100 * (index + 1)


@pytest.mark.parametrize(("seconds", "total"), [(1 / 30, 1000), (0.029, 870), (0.001, 600)])
def test_gif_delays_keep_the_total_duration(tmp_path, seconds, total):
    save_animation([*draw_disc_frames("RGB", "white")] * 10, tmp_path / "a.gif", seconds)
    with Image.open(tmp_path / "a.gif") as animation:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(animation)]
    assert sum(delays) == total
    assert min(delays) >= 20


def test_gif_releases_its_frames(tmp_path):
    references, live_counts = [], []

    def render_frame(level):
        references.append(weakref.ref(image := Image.new("RGB", (16, 16), (level, 0, 0))))
        live_counts.append(sum(reference() is not None for reference in references))
        return image

    save_animation(map(render_frame, range(0, 200, 10)), tmp_path / "a.gif")
    assert len(references) == 20
    assert max(live_counts) <= 2


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_gif_colors_are_exact(tmp_path, mode):
    save_animation(draw_disc_frames(mode, "#fdf6e3"), tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as animation:
        frames = [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(animation)]
    assert frames == [frame.tobytes() for frame in draw_disc_frames("RGB", "#fdf6e3")]


@pytest.mark.parametrize("column", [501, 502])
def test_large_gif_keeps_the_color_of_a_thin_line(tmp_path, column):
    frame = Image.new("RGB", (1000, 1000), "white")
    ImageDraw.Draw(frame).line((column, 100, column, 900), "red")
    save_animation([frame], tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.convert("RGB").getpixel((column, 500)) == (255, 0, 0)


def test_invalid_animation_writes_no_file(tmp_path):
    path = tmp_path / "a.gif"
    with pytest.raises(ProdsysError, match="at least one"):
        save_animation([], path)
    with pytest.raises(ProdsysError, match="same size"):
        save_animation([Image.new("RGB", (side, side)) for side in (4, 5)], path)
    with limits(pixels=2000), pytest.raises(LimitError):
        save_animation(draw_disc_frames("RGB", "white"), path)
    assert not any(tmp_path.iterdir())
