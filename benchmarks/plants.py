"""CPU time from the grammar of a plant to its shaded picture, on one thread."""

from functools import partial

from measure import measure_seconds, print_table

import prodsys as ps

PRESETS = ("lily", "maple", "leafy-bush")


def make_leafy_tree():
    """Return a tree with 118,098 leaves of different sizes on 88,574 segments."""
    return ps.LSystem(
        "!(1.2)F(4)A(4,1)",
        [
            "A(l,w) -> !(w)F(l)[&(38)A(l*0.72,w*0.55)]/(137.5)[&(42)A(l*0.7,w*0.55)]"
            "/(120)[&(18)A(l*0.78,w*0.6)]"
        ],
        steps=10,
        interpretation=["A(l,w) -> !(w)F(l)[&(50)Leaf(1.5*l)]/(180)[&(50)Leaf(1.3*l)]"],
        organs={"Leaf": "leaf"},
        materials={0: "#6b4f3a texture=bark"},
        angle_jitter=12,
        field_of_view=30,
    )


def measure_pictures():
    tree = make_leafy_tree().replace(ground="#d8cfb8", sky="#9cc4ee", camera=(25, 10))
    tree.render(64, steps=3)  # compiles the kernels
    cases = [("118,098 leaves", tree, 1024), ("118,098 leaves", tree, 400)]
    cases += [(name, ps.load(name), size) for name in PRESETS for size in (1024, 400)]
    for name, plant, size in cases:
        yield name, size, measure_seconds(partial(plant.render, size, seed=1, workers=1))
    trace_lily = partial(ps.load("lily").render, 400, seed=1, renderer="mitsuba")
    yield "lily, Mitsuba", 400, measure_seconds(trace_lily, repeats=1)


if __name__ == "__main__":
    print_table(["Plant", "Pixels", "CPU s"], measure_pictures())
