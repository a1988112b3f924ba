"""L-systems against cpfg and against a plain Python turtle, in CPU time on one thread.

cpfg is in no package registry, so it is compared indirectly: its speed on each grammar is a known
multiple of the speed at which `str.translate` derives ABOP's figure 1.24f. With `--memory`, words
of 100 million modules are also rendered, each in a new process, and the peak memory is reported.
"""

import math
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from measure import measure_seconds, print_table
from PIL import Image, ImageDraw

import prodsys as ps

PLANT = {"X": "F-[[X]+X]+F[+FX]-X", "F": "FF"}


def build_plant():
    return ps.LSystem("X", PLANT, angle=22.5)


def build_stochastic():
    rules = ["F -> F[+F]F[-F]F : 0.33", "F -> F[+F]F : 0.33", "F -> F[-F]F : 0.34"]
    return ps.LSystem("F", rules, angle=25.7)


def build_context_sensitive():
    successors = ["0", "1[+F1F1]", "1", "1", "0", "1F1", "0", "0"]
    rules = [f"{n >> 2} < {n >> 1 & 1} > {n & 1} -> {word}" for n, word in enumerate(successors)]
    return ps.LSystem("F1F1F1", [*rules, "+ -> -", "- -> +"], angle=22.5, ignore="+-F")


def build_parametric():
    rules = [
        "A(l,w) -> !(w)F(l)[&(a0)B(l*r2,w*wr)]/(d)A(l*r1,w*wr)",
        "B(l,w) -> !(w)F(l)[-(a2)$C(l*r2,w*wr)]C(l*r1,w*wr)",
        "C(l,w) -> !(w)F(l)[+(a2)$B(l*r2,w*wr)]B(l*r1,w*wr)",
    ]
    constants = {"r1": 0.9, "r2": 0.6, "a0": 45, "a2": 45, "d": 137.5, "wr": 0.707}
    return ps.LSystem("A(1,10)", rules, constants=constants)


def derive_with_translate(axiom, rules, steps):
    word, table = axiom, str.maketrans(rules)
    for _ in range(steps):
        word = word.translate(table)
    return word


def render_with_python(axiom, rules, angle, steps, size=1024):
    """Draw with a plain Python turtle and ImageDraw, without antialiasing."""
    x, y, heading, stack, lines = 0.0, 0.0, math.pi / 2, [], []
    turn = math.radians(angle)
    for symbol in derive_with_translate(axiom, rules, steps):
        if symbol == "F":
            start = x, y
            x, y = x + math.cos(heading), y + math.sin(heading)
            lines.append((*start, x, y))
        elif symbol == "+":
            heading += turn
        elif symbol == "-":
            heading -= turn
        elif symbol == "[":
            stack.append((x, y, heading))
        elif symbol == "]":
            x, y, heading = stack.pop()
    xs, ys = [line[2] for line in lines], [line[3] for line in lines]
    left, top = min(xs), max(ys)
    scale = (size - 1) / max(max(xs) - left, top - min(ys))
    image = Image.new("RGB", (size, size), "white")
    canvas = ImageDraw.Draw(image)
    for x0, y0, x1, y1 in lines:
        ends = (x0 - left) * scale, (top - y0) * scale, (x1 - left) * scale, (top - y1) * scale
        canvas.line(ends, fill="black")
    return image


def derive_word(build, steps, sequential):
    return build().replace(sequential=sequential).run(steps, seed=1)


def measure_rewriting(sequential):
    derive_reference = partial(derive_with_translate, "X", PLANT, 10)
    for build, steps, cpfg_ratio in [
        (build_stochastic, 11, 1.23),
        (build_context_sensitive, 55, 0.134),
        (build_parametric, 18, 0.19),
    ]:
        reference_speed = len(derive_reference()) / measure_seconds(derive_reference)
        derive = partial(derive_word, build, steps, sequential)
        modules = len(derive())
        speed = modules / measure_seconds(derive, repeats=5)
        rates = speed / 1e6, reference_speed / 1e6, speed / (cpfg_ratio * reference_speed)
        yield build.__name__.removeprefix("build_"), steps, f"{modules:,}", *rates


def measure_rendering():
    for name, axiom, rules, angle, steps in [
        ("Koch curve", "F", {"F": "F+F--F+F"}, 60, 10),
        ("bush", "F", {"F": "FF-[-F+F+F]+[+F-F-F]"}, 22.5, 7),
        ("plant", "X", PLANT, 22.5, 10),
    ]:
        grammar = axiom, rules, angle, steps
        seconds = measure_seconds(lambda g=grammar: ps.LSystem(*g).render(1024, workers=1))
        peer_seconds = measure_seconds(lambda g=grammar: render_with_python(*g), repeats=1)
        segments = len(ps.LSystem(*grammar).geometry().segments)
        yield name, f"{segments:,}", seconds, peer_seconds, peer_seconds / seconds


def measure_small_grammars():
    rng = np.random.default_rng(1)
    system = ps.LSystem("X", PLANT, angle=22.5, steps=4)
    mutants = [system.rules.put(0, system.mutate_rule(system.rules[0], rng)) for _ in range(999)]
    for name, function in [
        ("build", system.with_rules),
        ("build, derive 4 steps", lambda rules: system.with_rules(rules).run()),
        ("build, derive, geometry", lambda rules: system.with_rules(rules).geometry()),
    ]:
        yield name, 1e6 * measure_seconds(lambda f=function: [*map(f, mutants)]) / len(mutants)


def render_large_word(build, steps):
    seconds = measure_seconds(lambda: build().render(1024, steps=steps, seed=1, workers=1), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    module_count = len(build().run(steps, seed=1))
    return build.__name__.removeprefix("build_"), f"{module_count:,}", seconds, peak


def measure_memory():
    for case in [(build_plant, 12), (build_context_sensitive, 70), (build_parametric, 24)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            yield process.submit(render_large_word, *case).result()


if __name__ == "__main__":
    header = ["Grammar", "Steps", "Modules", "Million/s", "str.translate", "Times cpfg"]
    print_table(header, measure_rewriting(sequential=False))
    print_table(["Sequential", *header[1:]], measure_rewriting(sequential=True))
    print_table(["Image", "Segments", "Seconds", "Python, seconds", "Ratio"], measure_rendering())
    print_table(["A new small grammar", "Microseconds"], measure_small_grammars())
    if "--memory" in sys.argv:
        print_table(["Image", "Modules", "Seconds", "Peak, GiB"], measure_memory())
