import numpy as np
import pytest

import prodsys as ps
from prodsys.lsystems.turtle import interpreter


def compute_geometry(word, **settings):
    return ps.LSystem(word, steps=0, **settings).geometry(seed=1)


@pytest.mark.parametrize(
    ("word", "end"),
    [
        ("F", (0, 1, 0)),
        ("+F", (-1, 0, 0)),
        ("-F(2)", (2, 0, 0)),
        ("&F", (0, 0, -1)),
        ("^F", (0, 0, 1)),
        ("\\+F", (0, 0, 1)),
        ("/+F", (0, 0, -1)),
        ("|F", (0, -1, 0)),
        ("&(45)/(30)$+(90)F", (-1, 0, 0)),
        ("$+F", (-1, 0, 0)),
        ("f(3)[+F]F", (0, 4, 0)),
        ("[F%F[F]F]+F", (-1, 0, 0)),
        ("F%+F", (0, 1, 0)),
    ],
)
def test_commands_move_the_turtle_to_the_expected_position(word, end):
    np.testing.assert_allclose(compute_geometry(word).segments[-1, 1], end, atol=1e-12)


def test_widths_colors_and_parents_follow_the_branches():
    geometry = compute_geometry("F[!'F[!(3)'(5)F]F]#FfF", narrowing=0.5)
    assert geometry.widths.tolist() == [1, 0.5, 3, 0.5, 2, 2]
    assert geometry.colors.tolist() == [0, 1, 5, 1, 0, 0]
    assert geometry.parents.tolist() == [-1, 0, 1, 1, 0, -1]


def test_polygons_nest_and_take_vertices_from_moves_and_dots():
    geometry = compute_geometry("{f+f'{.G.+G.}+f}{f}}", draws="G")
    assert geometry.polygon_starts.tolist() == [0, 3, 7]
    inner, outer = [[-1, 1], [-2, 1], [-2, 0]], [[0, 0], [0, 1], [-1, 1], [-1, 0]]
    assert geometry.vertices[:, :2].tolist() == inner + outer
    assert geometry.polygon_colors.tolist() == [1, 1]


def test_tropism_bends_by_the_elasticity():
    segments = compute_geometry("-FF", tropism=(0, -1, 0), elasticity=0.3).segments
    np.testing.assert_allclose(segments[1, 1] - segments[1, 0], [np.cos(0.3), -np.sin(0.3), 0])


def test_jitter_is_seeded_and_bounded():
    system = ps.LSystem("[+F]" * 500, steps=0, angle_jitter=10, length_jitter=0.2)
    ends = system.geometry(seed=1).segments[:, 1]
    assert np.array_equal(ends, system.geometry(seed=1).segments[:, 1])
    assert not np.array_equal(ends, system.geometry(seed=2).segments[:, 1])
    lengths, angles = np.hypot(*ends.T[:2]), np.degrees(np.arctan2(-ends[:, 0], ends[:, 1]))
    np.testing.assert_allclose([lengths.min(), lengths.max()], [0.8, 1.2], atol=0.01)
    np.testing.assert_allclose([angles.min(), angles.max()], [80, 100], atol=0.5)


def test_chunks_concatenate_to_the_whole_geometry(monkeypatch):
    rules = ["A -> F(1)[+'A{f+f+fF}][-!A%F[F]]F(2){.f[+f.{f+f}].}A"]
    system = ps.LSystem("A", rules, angle=30, steps=3, angle_jitter=5)
    whole = system.render(96, seed=1)
    monkeypatch.setattr(interpreter, "CHUNK_SIZE", 7)
    chunks = list(system._iter_chunks(system.run(seed=1)))
    for field in ("segments", "widths", "colors", "vertices", "polygon_colors"):
        joined = np.concatenate([getattr(chunk, field) for chunk in chunks])
        assert np.array_equal(joined, getattr(system.geometry(seed=1), field))
    assert all((chunk.parents < np.arange(len(chunk.parents))).all() for chunk in chunks)
    assert np.abs(np.asarray(system.render(96, seed=1), int) - whole).mean() < 1


def test_infinite_position_is_an_error():
    with pytest.raises(ps.EvaluationError, match="infinite"):
        compute_geometry("F(1e308)F(1e308)")


def test_empty_geometry_error_suggests_draws():
    system = ps.LSystem("A", ["A -> A+B"], steps=3)
    with pytest.raises(ps.EvaluationError, match="draws='AB'"):
        system.render(32)
    assert system.render(32, draws="AB").convert("L").getextrema()[0] < 250


def test_image_metadata_reproduces_the_image():
    image = ps.load("meadow").render((80, 40), steps=2, palette="red")
    reloaded = ps.parse(image.info["rules"])
    reproduced = reloaded.render(
        (80, 40), steps=int(image.info["steps"]), seed=int(image.info["seed"])
    )
    assert reproduced.tobytes() == image.tobytes()


def test_color_by_order_spans_the_palette():
    system = ps.LSystem("-" + "F" * 64, color_by="order", palette="red blue", line_width=200)
    assert system.geometry().colors.tolist() == [n // 2 for n in range(64)]
    row = np.asarray(system.render((64, 32)))[16]
    assert row[6, 0] > 200 > row[6, 2]
    assert row[57, 2] > 200 > row[57, 0]


@pytest.mark.parametrize(
    ("axiom", "rules", "angle", "steps"),
    [
        ("F++F++F", ["F -> F-F++F-F"], 60, 5),
        ("L", ["L -> +RF-LFL-FR+", "R -> -LF+RFR+FL-"], 90, 6),
        ("X", ["X -> F[+X]F[-X]+X", "F -> FF"], 20, 7),
        ("b", ["a -> ab", "b -> a"], 90, 10),
    ],
)
def test_default_step_count_is_the_last_with_visible_detail(axiom, rules, angle, steps):
    assert ps.LSystem(axiom, rules, angle).steps == steps


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("{[+f.].f.[+f.]}", [[-1, 0], [0, 0], [0, 1], [-1, 1]]),
        ("{.f.+f.}", [[0, 0], [0, 1], [-1, 1]]),
        ("{f+f}", [[0, 0], [0, 1], [-1, 1]]),
    ],
)
def test_polygon_with_dots_has_no_implicit_start(word, expected):
    assert compute_geometry(word).vertices[:, :2].tolist() == expected


@pytest.mark.parametrize(
    ("rules", "interpretation"),
    [
        (["X -> F[+X]F[-X]+X"], []),
        (["X -> F(1)[+X]F(1)[-X]X", "F(l) -> F(l)", "+ -> Y+"], []),
        (["X -> S[LX]S[-X]X"], ["S -> F+F", "L -> +"]),
    ],
)
def test_jitter_of_existing_branches_is_fixed(rules, interpretation):
    options = {"angle_jitter": 10, "length_jitter": 0.3, "interpretation": interpretation}
    system = ps.LSystem("X", rules, angle=30, **options)
    earlier, later = (system.geometry(steps, seed=1).segments.reshape(-1, 6) for steps in (3, 5))
    assert {*map(tuple, earlier)} < {*map(tuple, later)}
    lengths = np.linalg.norm(later[:, 3:] - later[:, :3], axis=1)
    assert len(np.unique(lengths.round(7))) == len(later)


def test_quotation_mark_scales_the_step():
    segments = compute_geometry('F"(0.5)F["(0.5)F]F').segments
    assert (segments[:, 1, 1] - segments[:, 0, 1]).tolist() == [1, 0.5, 0.25, 0.5]


FOREIGN_COMMANDS = [
    ("F@Gs", "@Gs is"),
    ("F@O(1)F", "@O is"),
    ("F~lF", "~l is"),
    ("FF(1,0.5)", "F has 2 parameters"),
    ('F"F', "step scale"),
    ("F;(3)F", "colour command"),
    ("F_(0.2)F", "elasticity"),
    ("F+30F", r"\+30 is"),
]


@pytest.mark.parametrize(("word", "message"), FOREIGN_COMMANDS)
def test_foreign_command_is_rejected_by_name(word, message):
    system = ps.LSystem("A", [f"A -> {word}"], steps=1)
    assert system.run() == word
    with pytest.raises(ps.EvaluationError, match=message):
        system.render(8)
    assert len(system.replace(foreign_commands="ignore").geometry().segments) == 2


@pytest.mark.parametrize("word", ['F"(0.5)F', *dict(FOREIGN_COMMANDS)])
def test_format_1_file_still_skips_foreign_commands(word):
    system = ps.parse(f"format: 1\nkind: lsystem\naxiom: {word}\nsteps: 0")
    for loaded in (system, ps.parse(system.to_text())):
        assert np.linalg.norm(np.diff(loaded.geometry().segments, axis=1), axis=2).sum() == 2


def test_symbol_with_a_rule_is_not_foreign():
    system = ps.LSystem("F(1,0)~L@", ["F(l,t) -> F(l,t+1)"], interpretation=["L -> F", "@ -> F"])
    assert len(system.geometry(2).segments) == 3
