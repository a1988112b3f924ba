"""What a front end uses: text edits, the description of settings, and frames."""

import math

import numpy as np
import pytest

import prodsys as ps


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("Line Width = 2 # thin\n", {"line_width": "3"}, "Line Width = 3 # thin\n"),
        ("Angle 25\naxiom: F\n", {"angle": "30"}, "Angle 30\naxiom: F\n"),
        ("a: 1\nangle: 25 # why\nb: 2", {"angle": None}, "a: 1\n# why\nb: 2"),
        ("# T\naxiom: F\n\nF -> G", {"steps": "2"}, "# T\naxiom: F\nsteps: 2\n\nF -> G"),
        ("# T\nx, y -> x, y\n", {"steps": "2"}, "# T\nsteps: 2\nx, y -> x, y\n"),
        ("axiom: F", {"steps": "2"}, "axiom: F\nsteps: 2"),
        ("a: 1\n[start]\nsteps = 1\n", {"steps": "2"}, "a: 1\nsteps: 2\n[start]\nsteps = 1\n"),
        ("# steps: 1\nmin_steps: 5\n", {"steps": "2"}, "# steps: 1\nmin_steps: 5\nsteps: 2\n"),
        ("angle: 25\nA -> F), B", {"angle": 30}, "angle: 30\nA -> F), B"),
        ("line_width: 2\n", {"Line Width": 3}, "line_width: 3\n"),
        ("axiom: F\nIterations: 3\n", {"steps": 2}, "axiom: F\nIterations: 2\n"),
        ("n=4, δ=25°\nF\nF -> FF", {"steps": 2, "angle": 30}, "n=2, δ=30\nF\nF -> FF"),
        ("angle: 25; steps: 3; F -> FF", {"angle": 30}, "angle: 30; steps: 3; F -> FF"),
        ("- axiom: F\n- angle: 25 /* why */", {"angle": 30}, "- axiom: F\n- angle: 30 /* why */"),
        ("- axiom: F\n- angle: 25\n", {"angle": None}, "- axiom: F\n"),
        ("n=4, δ=25 # why\n", {"steps": None}, "δ=25 # why\n"),
        ("n=4, δ=25 # why\n", {"angle": None}, "n=4 # why\n"),
        ("axiom: n\nn = nF\n", {"steps": 2}, "axiom: n\nsteps: 2\nn = nF\n"),
        ("kind: escape\nn = 4\n", {"steps": 2}, "kind: escape\nsteps: 2\nn = 4\n"),
    ],
)
def test_setting_changes_keep_comments_and_layout(text, values, expected):
    assert ps.RulesSource(text).with_settings(values).text == expected


@pytest.mark.parametrize("line", ["constants: + -", "constants: none", "constants: a=1 a=2"])
def test_an_alphabet_or_an_invalid_line_has_no_constants(line):
    assert ps.RulesSource(f"axiom: F\n{line}\nF -> F+F").find_constants() == {}


def test_values_are_formatted_and_cannot_add_lines():
    source = ps.RulesSource("axiom: F\n").with_settings({"view": (0, 0, 1.5, 2), "steps": 0})
    assert source.text == "axiom: F\nview: 0,0,1.5,2\nsteps: 0\n"
    with pytest.raises(ps.ProdsysError, match="angle must be one line"):
        source.with_settings({"angle": "1\nF -> FF"})


def test_result_changes_only_where_it_is_written():
    source = ps.RulesSource("axiom: A\nA -> A : 2  # A\nB : * \n-> BB\n")
    assert source.with_result(0, "AB").text.splitlines()[1] == "A -> AB : 2  # A"
    with pytest.raises(ps.ProdsysError, match="line 3: the line does not contain"):
        source.with_result(1, "B")
    with pytest.raises(ps.ProdsysError, match="index"):
        source.with_result(2, "B")


def test_tokens_of_an_invalid_text():
    source = ps.RulesSource("steps: many  # why\n[first]\nF -> ] \n")
    tokens = [(kind, source.text[span].strip()) for kind, span in source.iter_tokens()]
    assert tokens == [("key", "steps"), ("comment", "# why"), ("key", "[first]"), ("arrow", "->")]


def test_loading_keeps_a_rules_file_and_converts_another(tmp_path):
    (path := tmp_path / "koch.rules").write_text(text := "# Koch\naxiom: F\nF -> F+F\n")
    assert ps.RulesSource.load(path).text == text
    (path := tmp_path / "koch.l").write_text("Koch {\nangle 6\naxiom F\nF=F+F\n}\n")
    assert ps.RulesSource.load(path).text == ps.load(path).to_text()


@pytest.mark.parametrize("preset", {each.kind: each for each in ps.list_presets()}.values())
def test_text_accepts_each_listed_default(preset):
    system, source = ps.parse(preset.text), ps.RulesSource(preset.text)
    assert system.kind == preset.kind
    defaults = {setting.key: setting.default for setting in ps.list_settings(system)}
    unset_keys = defaults.keys() - source.find_settings(defaults).keys()
    source = source.with_settings({key: defaults[key] or None for key in sorted(unset_keys)})
    assert ps.parse(source.text) == system


def test_setting_describes_its_range_and_choices():
    settings = {setting.key: setting for setting in ps.list_settings(ps.load("julia"))}
    assert settings["skew"][2:] == (float, "0", -90, 89.99999, True, ())
    assert settings["steps"][2:] == (int, "", 0, math.inf, False, ())
    assert "line_width" not in settings


def test_frame_settings_move_the_view_by_pixels():
    system = ps.load("koch-island")
    image = system.render((40, 20), steps=0, view=(0, 0, 4, 2))
    settings = ps.compute_frame_settings(system, image, shift=(10, -5), zoom=2)
    assert settings == {"view": "2.0, 1.0, 4.0, 2.0", "margin": None}
    with pytest.raises(ps.ProdsysError, match="zoom"):
        ps.compute_frame_settings(system, image, zoom=0)


@pytest.mark.parametrize(
    "system",
    [
        ps.LSystem("f(5)^(90)f(8)F", camera=(0, 0)),
        ps.LSystem("f(5)^(90)f(8)F", camera=(0, 0), roll=30, field_of_view=30),
        ps.IFS([f"x, y, z -> x/2 + {x}, y/2 + 3, z/2 + 4" for x in (2, 2.5)], camera=(0, 0)),
    ],
    ids=["orthographic", "perspective", "ifs"],
)
def test_orbit_settings_keep_the_zoom_and_the_centre(system):
    def apply_settings(system, settings):
        return ps.parse(ps.RulesSource(system.to_text()).with_settings(settings).text)

    image = system.render(32)
    assert ps.compute_orbit_settings(system, image, (200, 95)) == {"camera": "-160, 90"}
    zoomed = apply_settings(system, ps.compute_frame_settings(system, image, zoom=4))
    turned = apply_settings(zoomed, ps.compute_orbit_settings(zoomed, zoomed.render(32), (60, 20)))
    old_view, new_view = (np.reshape(each.style.view, (2, 2)) for each in (zoomed, turned))
    assert np.ptp(new_view, axis=0) == pytest.approx(np.ptp(old_view, axis=0), rel=1e-3)
    fitted_view = np.reshape(turned.replace(view=None).render(32).info["view"], (2, 2))
    assert new_view.mean(axis=0) == pytest.approx(fitted_view.mean(axis=0), abs=0.1)


def test_a_planar_image_has_no_orbit_settings():
    system = ps.load("koch-island")
    with pytest.raises(ps.ProdsysError, match="no camera"):
        ps.compute_orbit_settings(system, system.render(32, steps=0), (10, 0))
