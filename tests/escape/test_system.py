import cmath

import numpy as np
import pytest

import prodsys as ps
from prodsys.core.expressions import Name, Number, make_call
from prodsys.core.progress import Listener, use_listener
from prodsys.escape.functions import FUNCTIONS
from prodsys.formats.presets import find_presets

VIEW = (-1.3171, -1.0437, 1.0829, 1.3563)  # no pixel lies on an axis or a diagonal
TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]


def compute_reference_counts(system, size):
    centers = (np.arange(size) + 0.5) * 2.4 / size
    pixels = [[complex(VIEW[0] + x, VIEW[3] - y) for x in centers] for y in centers]
    orbits = [[system.run(start=pixel) for pixel in row] for row in pixels]
    return np.array(
        [[orbit.passes if orbit.escaped else np.inf for orbit in row] for row in orbits]
    )


def sample_expression(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([Name("z"), Name("w"), Name("pixel"), Number(2), Number(-0.7)])
    name = str(rng.choice([*FUNCTIONS, *"+-*" * 10]))
    arity = rng.choice(FUNCTIONS[name].arities)
    return make_call(name, *(sample_expression(rng, depth - 1) for _ in range(arity)))


def test_interpreter_equals_reference_step_on_random_rules():
    rng, agreements = np.random.default_rng(1), []
    for _ in range(60):
        rules = [
            ps.Rule("w", sample_expression(rng, 2), guard=sample_expression(rng, 2)),
            ps.Rule(
                "z",
                make_call("+", sample_expression(rng, 3), make_call("*", Name("z"), Name("w"))),
            ),
        ]
        system = ps.EscapeTime(rules, ["z -> pixel", "w -> 1/pixel"], "norm(z) < 19.3", steps=5)
        saved = ps.parse(system.to_text())
        agreements.append((saved.times(4, view=VIEW) == compute_reference_counts(system, 4)).all())
    assert sum(agreements) >= 58  # rounding can flip a comparison with an exact 0


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("values", [(-1.6 + 0.7j, 0.3 - 2.5j, 4), (2.5 - 1j, 2.5, 4), (1j, 3, 4)])
def test_interpreter_equals_reference_for_each_function(name, values):
    arguments = dict(zip("abc", np.add(values, 0.2j), strict=True))
    rule = ps.Rule("z", make_call(name, *map(Name, "abc"[: FUNCTIONS[name].arities[-1]])))
    system = ps.EscapeTime(
        [rule], [], "!(abs(z - expected) < 1e-9)", 1, constants=arguments | {"expected": 0}
    )
    assert system.replace(expected=system.run().values["z"]).times(1)[0, 0] == 1


@pytest.mark.parametrize(
    "name", [*TRIGONOMETRIC, *(f"a{name}" for name in TRIGONOMETRIC), "exp", "log", "sqrt"]
)
@pytest.mark.parametrize("z", [0.3 + 0.4j, -1.5 + 0.001j, -2 - 3j, 0.7 - 1.2j])
def test_functions_equal_cmath(name, z):
    constants = {"argument": z, "expected": getattr(cmath, name)(z)}
    system = ps.EscapeTime(
        [f"z -> {name}(argument)"], [], "abs(z - expected) > 1e-12", 1, constants=constants
    )
    assert system.run().escaped
    assert system.times(1)[0, 0] == 1


@pytest.mark.parametrize("steps", [0, 1, 7, 8, 9, 300])
@pytest.mark.parametrize("first", ["z -> 0", "z -> 1.7*pixel"])
def test_quadratic_kernel_equals_interpreter(steps, first):
    quadratic, interpreted = (
        ps.EscapeTime([rule], [first], "norm(z) <= 4").times(40, steps=steps, smooth=True)
        for rule in ("z -> z^2 + pixel", "z -> z^2 + pixel + 0*z")
    )
    assert np.array_equal(quadratic, interpreted)


def test_mandelbrot_area_equals_reference_value():
    system = ps.EscapeTime(["z -> z^2 + pixel"], test="norm(z) <= 4", steps=1000)
    inside = np.isinf(system.times(1000, view=(-2, -1.25, 0.5, 1.25)))
    assert inside.mean() * 2.5**2 == pytest.approx(1.51031, abs=3e-5)


def test_counter_is_not_detected_as_cycle():
    assert (ps.EscapeTime(["z -> 0", "n -> n + 1"], test="n < 200").times(3) == 200).all()


def test_rand_equals_reference_step():
    system = ps.EscapeTime(["z -> z + rand"], ["z -> 5*rand"], "real(z) + imag(z) < 30")
    runs = [system.run(seed=seed).passes for seed in range(5)]
    assert [system.times(3, seed=seed)[0, 0] for seed in range(5)] == runs
    assert len(set(runs)) > 1


def test_smooth_counts_are_continuous():
    options = {"size": (400, 1), "view": (0.6, 0, 1.6, 0.0025)}
    counts, smooth = (ps.load("mandelbrot").times(smooth=s, **options) for s in (False, True))
    assert np.abs(np.diff(counts)).max() == 1
    assert np.abs(np.diff(smooth)).max() < 0.03
    assert np.array_equal(np.ceil(smooth), counts)


def test_edges_are_antialiased():
    disk = ps.EscapeTime.julia(0).render(64, palette="white", background="transparent")
    alpha = np.asarray(disk)[..., 3] / 255
    assert (1 - alpha).sum() == pytest.approx(np.pi * 16**2, rel=0.01)
    assert ((alpha > 0) & (alpha < 1)).sum() > 80


@pytest.mark.parametrize(
    "name", [name for name, path in find_presets().items() if path.parent.name == "escape"]
)
def test_preset_has_many_colors_for_any_worker_count(name):
    serial, parallel = (ps.load(name).render((160, 120), workers=n) for n in (1, 3))
    assert serial.tobytes() == parallel.tobytes()
    assert len(serial.getcolors(10**5)) > 300


def test_uniform_image_reports_cause():
    notices, listener = [], Listener()
    listener.show_notice = notices.append
    with use_listener(listener):
        ps.EscapeTime(["z -> z^2 + p1"], constants={"p1": 0}).render(8)
    assert "no pixel escapes. Set p1" in notices[-1]


def test_replace_changes_constant_by_name():
    julia = ps.load("julia").replace(c="0.25 - 0.5*i")
    assert ps.parse(julia.to_text()).constants == {"c": 0.25 - 0.5j}
    with pytest.raises(ps.ProdsysError, match="unknown constant"):
        julia.replace(d=1)


def test_with_rules_result_round_trips():
    system, rng = ps.load("phoenix"), np.random.default_rng(1)
    changed = system.with_rules(system.rules.drop(1).add(system.random_rule(rng)))
    assert ps.parse(changed.to_text()) == changed != system


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("z -> z^2 + pixle", "line 2.*did you mean 'pixel'"),
        ("z -> sine(z)", "did you mean 'sin'"),
        ("w -> w^2", "while: unknown name 'z'"),
        ("z, c -> z, c", "one variable"),
        ("z -> z : 2", "no weight"),
        ("constants: c=1/0\nz -> c", "not a finite number"),
        ("steps: 1e9\nz -> z", "limit"),
        ("view: 1, 1, 1.000000000000001, 1.000000000000001\nz -> z", "too small"),
    ],
)
def test_invalid_system_is_rejected(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(f"kind: escape\n{text}").render()


@pytest.mark.parametrize("name", ["julia", "fern"])
@pytest.mark.parametrize("half_width", [1e-14, 1e-20])
def test_zoom_beyond_double_precision_names_cause(name, half_width):
    view = (-0.75 - half_width, 0.1 - half_width, -0.75 + half_width, 0.1 + half_width)
    with pytest.raises(ps.ProdsysError, match="double precision"):
        ps.load(name).render(view=view)


@pytest.mark.parametrize(
    "rules",
    [
        ["w -> z*z", "z -> z*z + pixel", "w -> w + z*z"],
        ["w : real(pixel) > 9 -> z*z", "z -> z*z + pixel", "w -> w + z"],
        ["w -> z", "z -> w*w + pixel", "w -> w*w"],
    ],
)
def test_subexpression_is_not_reused_after_assignment_or_skipped_rule(rules):
    system = ps.EscapeTime(rules, ["z -> pixel"], "norm(w) + norm(z) < 19.3", steps=12)
    assert np.array_equal(system.times(6, view=VIEW), compute_reference_counts(system, 6))


def test_function_alias_follows_function_names():
    system = ps.parse("kind: escape\nfunctions: fn1=abs\nz -> fn1((-3, 4))")
    assert system.run(1).values["z"] == 5
    assert system.replace(function_names="fractint").run(1).values["z"] == 3 + 4j


@pytest.mark.parametrize("size", [(8, 6), (7, 5)])
def test_mirrored_julia_set_equals_computed_one(size):
    julia = ps.EscapeTime.julia(-0.8 + 0.156j, steps=30)
    assert np.array_equal(julia.times(size), julia.replace(first=["z -> 1*pixel"]).times(size))
