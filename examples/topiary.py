"""Prune a shrub to a shape: each bud queries its position, and is cut if it lies outside."""

from pathlib import Path

import prodsys as ps

INSIDE_HEART = "(x/20)^2 + ((y - 22)/18 - abs(x/20)^0.6*0.7)^2 < 1"

shrub = ps.LSystem(
    "!(3)F(5)A(0)?P(x,y)",
    [
        f"A(k) > ?P(x,y) : !({INSIDE_HEART}) -> L%",
        "A(k) -> !(2.4*0.93^k)F(1.5)[+A(k+3)?P(x,y)]-(6)A(k+1) : 0.11",
        "A(k) -> !(2.4*0.93^k)F(1.5)[-A(k+3)?P(x,y)]+(6)A(k+1) : 0.11",
        "A(k) -> !(2.4*0.93^k)F(1.5)+(nran(0, 6))A(k+1) : 0.78",
    ],
    interpretation=[
        "A(k) -> ['(1 + ran(2)){-f(0.7)++f(0.7)|--f(0.7)++f(0.7)}]",
        "L -> ['(1 + ran(2)){-f(0.7)++f(0.7)|--f(0.7)++f(0.7)}]",
    ],
    angle=38,
    steps=48,
    palette="#6b4a32 #2f7a33 #6aa83e",
    line_width=9,
)

Path("output").mkdir(exist_ok=True)
ps.export(shrub, "output/topiary.png", seed=1)
print("wrote output/topiary.png")
