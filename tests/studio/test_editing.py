"""The editor's changes to a text: controls, navigation, map handles and stepping."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import prodsys as ps
from prodsys.studio import history
from prodsys.studio.controls import list_controls
from prodsys.studio.map_handles import MapHandles
from prodsys.studio.navigation import Frame, Motion
from prodsys.studio.stepping import trace_step

SIZE = (80, 60)
PRESET_TEXTS = {preset.name: preset.text for preset in ps.list_presets()}


def set_settings(text, values):
    return ps.RulesSource(text).with_settings(values).text


def render_frame(text, **options):
    image = (system := ps.parse(text)).render(SIZE, seed=1, **options)
    return Frame(system, image), np.asarray(image.convert("L"), float)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("constants: a = 1, b1=1 # c\naxiom: F", "b1", "constants: a = 1, b1=7 # c\naxiom: F"),
        ("#define R 1.4 /* ratio */\naxiom: F", "R", "#define R 7 /* ratio */\naxiom: F"),
        (
            "kind: escape\nconstants: c=(1, 1)\nz -> z + c",
            "c im",
            "kind: escape\nconstants: c=(1, 7)\nz -> z + c",
        ),
    ],
)
def test_constant_changes_touch_only_the_number(text, name, expected):
    [control] = [each for each in list_controls(ps.parse(text), text) if each.setting.key == name]
    assert control.has_slider
    assert control.apply_value(text, "7") == expected


def test_controls_read_a_grammar_as_a_web_page_prints_it():
    text = "variables: F\nconstants: + -\nstart: F\nrules: (F → F+F)\nangle: 25°\niterations: 3"
    controls = list_controls(ps.parse(text), text)
    numbers = {control.setting.key: control.number for control in controls if control.value}
    assert numbers == {"steps": 3, "angle": 25}


@pytest.mark.parametrize("name", PRESET_TEXTS)
def test_sliders_of_each_preset_hold_its_values(name):
    system = ps.parse(text := PRESET_TEXTS[name])
    for control in list_controls(system, text):
        if control.value:
            assert control.apply_value(text, control.value) == text
        if control.has_slider:
            low, high, step = control.compute_range()
            assert low + step <= high
            assert control.number is None or low <= control.number <= high


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("fern", {"margin": "0.1"}),
        ("koch-island", {}),
        ("rule-110", {}),
        ("julia", {"rotation": "30", "stretch": "1.3", "skew": "10"}),
        (
            "mandelbrot",
            {"view": None, "center": "0, 1", "zoom": "1e20", "steps": "300", "aspect": "1.5"},
        ),
        ("nautilus", {"rotate": "30", "zoom": "0.5", "quality": "40", "size": "500x900"}),
    ],
)
def test_pan_moves_the_picture_by_whole_pixels(name, settings):
    frame, before = render_frame(text := set_settings(PRESET_TEXTS[name], settings))
    moved_text = set_settings(text, frame.compute_pan_settings(Motion(complex(8, 4) / SIZE[0])))
    _, after = render_frame(moved_text)
    correlations = {
        (x, y): np.corrcoef(np.roll(before, (y, -x), (0, 1))[8:, :-12].flat, after[8:, :-12].flat)
        for x in range(6, 11)
        for y in range(2, 7)
    }
    assert max(correlations, key=lambda shift: correlations[shift][0, 1]) == (8, 4)
    assert correlations[8, 4][0, 1] > 0.8


def test_each_drag_is_one_undo_step_however_slow(monkeypatch):
    monkeypatch.setattr(history, "time", SimpleNamespace(monotonic=count(step=10).__next__))
    editor_history = history.History(state := {"undo": [], "redo": []})
    for texts in ("abc", "de"):
        editor_history.set_dragging(True)
        for text in texts:
            editor_history.record_change(history.Version(text, 1), "frame")
        editor_history.set_dragging(False)
    for text in "fg":
        editor_history.record_change(history.Version(text, 1), "frame")
    assert [text for text, _ in state["undo"]] == ["a", "d", "f", "g"]


def test_zoom_keeps_the_point_under_the_pointer():
    frame, _ = render_frame(text := PRESET_TEXTS["fern"])
    motion = Motion(0.25 * 0.5, 0.5).compose(Motion(0.25 * 0.5, 0.5))
    old = frame.image.info["view"]
    new = ps.parse(set_settings(text, frame.compute_pan_settings(motion))).style.view
    assert new.right - new.left == pytest.approx((old.right - old.left) / 4, rel=1e-3)
    assert new.left + 3 * new.right == pytest.approx(old.left + 3 * old.right, rel=1e-3)


def test_handles_change_one_map_and_keep_the_rest_of_its_line():
    text = "x, y -> x/2, y/2 : 1\nx, y -> x/2 + 0.5, y/2 + 0.5 : 2  # upper\n"
    frame, _ = render_frame(text)
    handles, view = MapHandles(frame, text), frame.image.info["view"]
    width = view.right - view.left
    assert handles.find_handle(complex(0.25, 0.25) / width) == 3
    handles.move_handle(3, 0.1 / width)
    first_line, second_line = handles.move_handle(5, 0.1j / width).splitlines()
    assert first_line == "x, y -> x/2, y/2 : 1"
    assert second_line.endswith(" : 2  # upper")
    assert ps.parse(second_line).maps[0] == pytest.approx([0.5, 0, 0, 0.7, 0.6, 0.4], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "step", "start", "state", "counts"),
    [
        ("multiplexer", 1, "010100", "1", {7: 1}),
        ("weather-advice", 1, "10, 5, rain", "umbrella", {7: 1}),
        ("rule-30", 1, "", "3 of 513 cells are live", {9: 1, 10: 1, 11: 1, 12: 510}),
        ("julia", 1, "1", "z = 0.2 +0.156i", {6: 1}),
    ],
)
def test_step_reports_the_state_and_the_fired_lines(name, step, start, state, counts):
    text = PRESET_TEXTS[name]
    report = trace_step(ps.parse(text), text, step, start, seed=1)
    assert state in report.state.splitlines()
    assert {line: count for line, count in report.counts_by_line.items() if count} == counts


@pytest.mark.parametrize("name", ["meadow", "fern", "nautilus"])
def test_stochastic_step_agrees_with_the_run(name):
    system = ps.parse(text := PRESET_TEXTS[name])
    assert trace_step(system, text, 2, "", seed=5).state == str(
        list(system.trace(2, seed=5))[-1][0]
    )
