"""Random grammars, a renderer and a score for line drawings, all independent of prodsys."""

import cmath
import io
import math
import random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


class Grammar(NamedTuple):
    """A D0L-system in which F and G draw."""

    axiom: str
    rules: dict
    angle: float
    steps: int

    def __str__(self):
        rules = ", ".join(f"{symbol} -> {word}" for symbol, word in self.rules.items())
        return f"{self.axiom}: {rules} at {self.angle:g}, {self.steps} steps"

    def derive_word(self):
        word = self.axiom
        for _ in range(self.steps):
            word = word.translate(str.maketrans(self.rules))
        return word

    def compute_segments(self):
        """Return the start and end of each segment as complex numbers, shape (n, 2)."""
        position, heading, stack, segments = 0j, 1j, [], []
        left = cmath.rect(1, math.radians(self.angle))
        for symbol in self.derive_word():
            if symbol in "FG":
                segments.append((position, position := position + heading))
            elif symbol in "+-":
                heading *= left if symbol == "+" else 1 / left
            elif symbol == "[":
                stack.append((position, heading))
            elif symbol == "]":
                position, heading = stack.pop()
        return np.array(segments).reshape(-1, 2)


CLASSIC_CURVES = {
    "Koch snowflake": Grammar("F--F--F", {"F": "F+F--F+F"}, 60, 4),
    "Gosper": Grammar("F", {"F": "F-G--G+F++FF+G-", "G": "+F-GG--G-F++F+G"}, 60, 4),
    "Hilbert": Grammar("X", {"X": "+YF-XFX-FY+", "Y": "-XF+YFY+FX-"}, 90, 5),
    "dragon": Grammar("F", {"F": "F+G", "G": "F-G"}, 90, 10),
    "Levy": Grammar("F", {"F": "+F--F+"}, 45, 10),
    "arrowhead": Grammar("F", {"F": "G-F-G", "G": "F+G+F"}, 60, 6),
    "quadratic island": Grammar("F-F-F-F", {"F": "F-F+F+FF-F-F+F"}, 90, 2),
    "quadratic Koch": Grammar("F", {"F": "F+F-F-F+F"}, 90, 4),
    "terdragon": Grammar("F", {"F": "F+F-F"}, 120, 7),
    "Cesaro": Grammar("F", {"F": "F+F--F+F"}, 80, 5),
    "Peano": Grammar("X", {"X": "XFYFX+F+YFXFY-F-XFYFX", "Y": "YFXFY-F-XFYFX+F+YFXFY"}, 90, 3),
    "Moore": Grammar("XFX+F+XFX", {"X": "-YF+XFX+FY-", "Y": "+XF-YFY-FX+"}, 90, 4),
    "Sierpinski square": Grammar("F+XF+F+XF", {"X": "XF-F+F-XF+F+XF-F+F-X"}, 90, 4),
    "Koch rings": Grammar("F-F-F-F", {"F": "FF-F-F-F-F-F+F"}, 90, 3),
    "pentaplexity": Grammar("F++F++F++F++F", {"F": "F++F++F+++++F-F++F"}, 36, 3),
    "wide island": Grammar("F-F-F-F", {"F": "F+FF-FF-F-F+F+FF-F-F+F+FF+FF-F"}, 90, 2),
}


def create_random_curve(seed):
    """Return an open or closed curve of one rule (even seeds) or two; it may touch itself."""
    rng = random.Random(seed)
    while True:
        angle = rng.choice([45, 60, 60, 72, 90, 90, 90, round(rng.uniform(35, 100), 1)])
        symbols, edge_count = "FG"[: 1 + seed % 2], rng.randint(3, 8 - 2 * (seed % 2))
        rules = {symbol: _create_generator(rng, symbols, edge_count, angle) for symbol in symbols}
        side_count = rng.choice([n for n in (1, 1, 3, 4, 5, 6) if 360 / n % angle == 0] or [1])
        axiom = ("-" * round(360 / side_count / angle)).join(["F"] * side_count)
        grammar = _choose_steps(Grammar(axiom, rules, angle, 0), rng.uniform(4, 10), 5000)
        segments = grammar.compute_segments()
        distinct_count = len(np.unique(segments.sum(axis=1).round(3)))
        is_fractal = len(segments) > max(100, 2 * _measure_extent(segments))
        uses_all_rules = set(symbols) <= set(rules["F"])
        if is_fractal and uses_all_rules and distinct_count > 0.8 * len(segments):
            return grammar


def _create_generator(rng, symbols, edge_count, angle):
    turns = [0, 1, 1, -1, -1, *([2, -2] if angle < 85 else [])]
    turns = [rng.choice(turns) for _ in range(edge_count - 1)]
    return "".join(rng.choice(symbols) + _format_turn(turn) for turn in [*turns, -sum(turns)])


def _format_turn(count):
    return "+" * count + "-" * -count


def _measure_extent(segments):
    return max(np.ptp(segments.real), np.ptp(segments.imag))


def _choose_steps(grammar, min_step_pixels, max_segment_count):
    """Return `grammar` with the most steps that keep its segments long and few enough."""
    for steps in range(2, 9):
        segments = grammar._replace(steps=steps + 1).compute_segments()
        if len(segments) > max_segment_count or min_step_pixels * _measure_extent(segments) > 460:
            break
    return grammar._replace(steps=steps)


def create_random_plant(seed):
    """Return an upright plant that rewrites edges (even seeds) or nodes (odd seeds)."""
    rng = random.Random(seed)
    while True:
        angle = round(rng.uniform(12, 50), 1)
        if seed % 2:
            body = _create_node_successor(rng)
            node_count, axiom, rules = body.count("X"), "X", {"X": body, "F": "FF"}
            steps = {3: rng.choice([5, 6, 7]), 4: rng.choice([5, 6]), 5: 5}.get(node_count)
        else:
            body = _create_edge_successor(rng)
            edge_count, axiom, rules = body.count("F"), "F", {"F": body}
            steps = rng.choice([4, 5] if edge_count <= 6 else [3, 4, 4]) * (edge_count <= 9)
        if steps and "[+" in body.replace("[-", "[+"):
            return Grammar(axiom, rules, angle, steps)


def create_curling_plant(seed):
    """Return a plant whose F ends in a new heading (even seeds) or whose stem continues after X."""
    rng = random.Random(seed)
    angle = round(rng.uniform(12, 35), 1)
    if seed % 2:
        parts = ["X", *(f"[{_create_turn(rng)}X]" for _ in range(2)), rng.choice("+-")]
        rng.shuffle(parts)
        body = "F" + "".join(parts) + rng.choice(["FX", "F", "+FX", "-FX", "X"])
        return Grammar("X", {"X": body, "F": "FF"}, angle, rng.choice([4, 5, 5]))
    parts = [f"[{_create_turn(rng)}F]" for _ in range(2)] + ["F"] * rng.randint(1, 2)
    parts.append(rng.choice("+-"))
    rng.shuffle(parts)
    return Grammar("F", {"F": "F" + "".join(parts)}, angle, rng.choice([3, 4, 4]))


def create_three_rule_plant(seed):
    """Return a plant with two kinds of apex, X and Y, and F -> FF."""
    rng = random.Random(seed)
    while True:
        rules = {
            symbol: "".join(
                rng.choice("XY") if item == "X" else item for item in _create_node_successor(rng)
            )
            for symbol in "XY"
        }
        grammar = Grammar("X", rules | {"F": "FF"}, round(rng.uniform(15, 45), 1), 0)
        grammar = grammar._replace(steps=rng.choice([5, 5, 6]))
        is_small = all(len(body) <= 16 for body in rules.values())
        if is_small and "Y" in rules["X"] and len(grammar.derive_word()) < 40_000:
            return grammar


def _create_turn(rng):
    return rng.choice(["+", "-"]) * rng.choice([1, 1, 1, 1, 2])


def _create_edge_successor(rng):
    def create_branch():
        tail = [rng.choice(["", "+", "-"]) + "F" for _ in range(rng.choice([0, 0, 0, 1, 2]))]
        return f"[{_create_turn(rng) if rng.random() < 0.9 else ''}F{''.join(tail)}]"

    parts = ["F"] * rng.randint(1, 3) + [create_branch() for _ in range(rng.randint(2, 3))]
    parts += ["+", "-"] * (rng.random() < 0.4)
    rng.shuffle(parts)
    return "F" + "".join(parts).replace("+-", "").replace("-+", "")


def _create_node_successor(rng):
    def create_branch():
        nested = [f"[X]{_create_turn(rng)}X", f"F[{_create_turn(rng)}X]X"]
        content = rng.choice(["X"] * 6 + ["FX", "FX", *nested])
        return f"[{_create_turn(rng)}{content}]"

    parts = ["F"] * rng.randint(0, 2) + [create_branch() for _ in range(rng.randint(2, 3))]
    parts += [rng.choice("+-") for _ in range(rng.choice([0, 0, 1, 2]))]
    parts += ["X"] * (rng.random() < 0.1)
    rng.shuffle(parts)
    body = "F" + "".join(parts) + rng.choice(["X", "X", "+X", "-X", "FX", ""])
    return body.replace("+-", "").replace("-+", "")


def draw_segments(segments, size=512, margin=0.05, width=1, antialias=False):
    """Draw black segments on white, centered and as large as `margin` allows."""
    zoom = 3 if antialias else 1
    low = complex(segments.real.min(), segments.imag.min())
    span = complex(segments.real.max(), segments.imag.max()) - low
    scale = (size * zoom - 1) * (1 - 2 * margin) / max(span.real, span.imag)
    pixels = ((segments - low - span / 2) * scale).conj() + size * zoom * (0.5 + 0.5j)
    picture = Image.new("L", (size * zoom, size * zoom), 255)
    canvas = ImageDraw.Draw(picture)
    for start, end in pixels.tolist():
        canvas.line([start.real, start.imag, end.real, end.imag], 0, round(width * zoom))
    return picture.reduce(zoom)


def draw_system(system, **style):
    """Draw the geometry of an L-system as `draw_segments` does."""
    segments = system.geometry().segments
    return draw_segments(segments[..., 0] + 1j * segments[..., 1], **style)


def create_random_style(seed):
    """Return keyword arguments for `draw_segments`."""
    rng = random.Random(-seed)
    antialias = rng.random() < 0.5
    width = rng.choice([1, 1.4, 2, 3] if antialias else [1, 1, 2, 3])
    return {"margin": rng.uniform(0.01, 0.12), "width": width, "antialias": antialias}


def simulate_scan(picture, seed):
    """Return `picture` blurred, unevenly lit, with sensor noise and JPEG artifacts."""
    rng = np.random.default_rng(seed)
    levels = ndimage.gaussian_filter(np.asarray(picture) / 255, rng.uniform(0.4, 0.8))
    y, x = np.indices(levels.shape) / len(levels)
    illumination = 0.85 + rng.uniform(-0.12, 0.12) * x + rng.uniform(-0.12, 0.12) * y
    levels = (0.12 + 0.88 * levels) * illumination + rng.normal(0, 0.025, levels.shape)
    file = io.BytesIO()
    Image.fromarray((255 * levels.clip(0, 1)).astype(np.uint8)).save(file, "JPEG", quality=70)
    return Image.open(file)


def compute_f1(picture, other, tolerance=2):
    """Return the harmonic mean of the fractions of each picture's ink near the other's."""
    expected, actual = np.asarray(picture) < 160, np.asarray(other) < 160
    precision = np.mean(ndimage.distance_transform_edt(~expected)[actual] <= tolerance)
    recall = np.mean(ndimage.distance_transform_edt(~actual)[expected] <= tolerance)
    return float(2 * precision * recall / (precision + recall or 1))
