"""The built-in shapes that an organ's declaration can name."""

# Materials that several shapes share.
_LEAF = "color=#5a9a34 back_color=#7fa858 texture=veins roughness=0.4"
_MONOCOT = "color=#4f9138 converging=yes texture=stripes roughness=0.35"
_COROLLA = "texture=stripes specular=0.08 translucency=0.7"
_PETAL = f"converging=yes {_COROLLA}"
_FRUIT = "roughness=0.22 specular=0.5"

# The family of each shape, and the settings in which it differs from that family's defaults.
SHAPES: dict[str, tuple[str, str]] = {
    "leaf": ("blade", f"stalk=0.12 curl=35 fold=22 cup=-30 wave=0.25 {_LEAF}"),
    "serrate": ("blade", f"width=0.6 tip=1.5 teeth=18 stalk=0.12 curl=30 fold=24 cup=-30 {_LEAF}"),
    "lanceolate": (
        "blade",
        f"width=0.2 widest=0.36 base=0.8 tip=1.1 curl=50 fold=28 cup=-20 wave=0.2 {_MONOCOT}",
    ),
    "obovate": (
        "blade",
        f"width=0.5 widest=0.66 base=1 tip=0.55 stalk=0.06 curl=25 fold=18 cup=-25 {_LEAF}",
    ),
    "heart": (
        "blade",
        f"width=1 widest=0.32 base=0.55 tip=1.5 heart=0.42 stalk=0.3 curl=35 fold=16 cup=-35 "
        f"wave=0.25 {_LEAF}",
    ),
    "oak": (
        "blade",
        f"width=0.58 widest=0.58 base=0.75 tip=0.6 lobes=4 lobe_depth=0.6 stalk=0.06 curl=25 "
        f"fold=16 cup=-20 wave=0.3 {_LEAF}",
    ),
    "maple": (
        "blade",
        f"width=1.5 span=275 lobes=5 lobe_depth=0.55 tip=1.4 teeth=28 tooth_depth=0.3 "
        f"stalk=0.35 curl=30 fold=14 cup=-35 {_LEAF}",
    ),
    "fan": (
        "blade",
        f"width=1.55 span=140 lobes=2 lobe_depth=0.3 tip=0.12 stalk=0.4 curl=20 cup=25 wave=0.5 "
        f"{_MONOCOT} color=#86b23c",
    ),
    "pinnule": (
        "blade",
        f"width=0.34 widest=0.14 base=0.4 tip=1 lobes=8 lobe_depth=0.7 curl=25 fold=8 cup=-25 "
        f"detail=0.6 {_LEAF}",
    ),
    "grass": ("blade", f"width=0.04 widest=0.25 base=0.15 tip=0.8 curl=80 fold=25 {_MONOCOT}"),
    "needle": ("blade", "width=0.07 base=0.2 tip=0.3 curl=-10 fold=-25 color=#2f6238"),
    "petal": (
        "blade",
        f"width=0.8 widest=0.66 base=1 tip=0.5 notch=0.06 curl=-25 cup=35 wave=0.15 {_PETAL} "
        "color=#e0508a tip_color=#ffe6ee",
    ),
    "tepal": (
        "blade",
        f"width=0.3 widest=0.52 base=0.75 tip=1.05 curl=130 curl_power=2 fold=22 cup=-10 "
        f"wave=0.35 {_PETAL} color=#f4d04a tip_color=#f0602a texture=spots",
    ),
    "ray": (
        "blade",
        f"width=0.24 widest=0.6 base=0.7 tip=0.45 notch=0.02 curl=20 cup=-30 {_PETAL} "
        "color=#fffbea",
    ),
    "flower": (
        "blade",
        f"count=5 pitch=62 parameter=pitch width=0.85 widest=0.66 base=1 tip=0.5 notch=0.08 "
        f"curl=20 cup=30 twist=14 {_PETAL} color=#e0508a tip_color=#ffe6ee",
    ),
    "rose": (
        "blade",
        "count=26 pitch=98 closing=68 divergence=137.5 rise=0.12 taper=0.62 parameter=pitch "
        f"width=1 widest=0.64 base=0.8 tip=0.45 curl=-42 curl_power=0.6 cup=52 wave=0.2 detail=0.7 "
        f"{_PETAL} color=#a80f30 tip_color=#f0587a",
    ),
    "shoot": (
        "blade",
        "count=48 pitch=52 divergence=137.5 rise=1 scale=0.36 parameter=pitch width=0.1 base=0.2 "
        "tip=0.3 curl=-14 fold=-25 detail=0.4 color=#2a5a34 tip_color=#4d8444",
    ),
    "berry": (
        "revolution",
        f"outline=0,0,0.4,0,0.97,0.22,1.14,0.5,0.97,0.78,0.4,1,0,1 {_FRUIT} color=#a81826",
    ),
    "fruit": (
        "revolution",
        "outline=0,0.1,0.2,0.06,0.5,-0.04,1,0.16,1.08,0.52,0.8,0.88,0.4,1.04,0.15,0.96,0,0.93 "
        f"width=1.1 ribs=5 rib_depth=0.01 {_FRUIT} color=#b52a1c",
    ),
    "pear": (
        "revolution",
        "outline=0,0,0.35,0,0.48,0.3,1.1,0.56,1.1,0.9,0.4,1.03,0,0.97 width=0.7 roughness=0.4 "
        "color=#aaa63a",
    ),
    "bud": (
        "revolution",
        "outline=0,0,0.5,0,1.2,0.3,0.95,0.65,0.3,0.93,0,1 width=0.42 ribs=3 rib_depth=0.16 "
        "twist=50 color=#93b04e",
    ),
    "pod": (
        "revolution",
        "outline=0,0,0.9,0.08,1,0.3,1,0.7,0.8,0.9,0,1 width=0.16 ribs=2 rib_depth=0.35 curl=40 "
        "color=#7fae42",
    ),
    "cone": (
        "blade",
        "count=70 pitch=86 closing=52 divergence=137.5 rise=0.84 scale=0.31 taper=0.6 "
        "parameter=pitch width=0.85 widest=0.65 base=0.5 tip=0.65 curl=-45 cup=20 detail=0.25 "
        "translucency=0 specular=0.1 color=#3a2214 tip_color=#a87648",
    ),
    "bell": (
        "revolution",
        "outline=0,0,0.6,0,0.68,0.3,0.62,0.7,0.8,0.95,1.15,1 width=1 ribs=5 rib_depth=0.06 "
        f"lobe_depth=0.22 {_COROLLA} color=#cfc8f2 tip_color=#5a4cc4",
    ),
    "trumpet": (
        "revolution",
        "outline=0,0,0.1,0,0.12,0.45,0.3,0.9,0.7,1.02,1,1 width=1.1 ribs=5 rib_depth=0.04 "
        f"lobe_depth=0.06 {_COROLLA} color=#fff6d0 tip_color=#8a4fd0",
    ),
    "sphere": ("sphere", ""),
    "disc": ("disc", ""),
    "bezier": ("bezier", ""),
    "mesh": ("mesh", ""),
    "cylinder": ("cylinder", ""),
}
