"""The variants of the Breed screen, and the Python that makes them."""

import itertools
import random
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NotRequired, TypedDict

import prodsys as ps
from prodsys.studio.previews import encode_image, list_refinements, render_preview

VARIANT_COUNT = 12
BREEDABLE_KINDS = {"ifs": "IFS", "flame": "Flame", "lsystem": "LSystem"}  # with their class names
DRAFT_SIZE, FINAL_SIZE, ICON_SIZE = (144, 144), (400, 400), (64, 64)

_MAX_DUPLICATE_RETRIES = 4
# A tab's state holds its generations, and is serialized twice a second.
_MAX_GENERATIONS = 100
_COMPLETE_GENERATIONS = 3  # the latest ones keep all their variants, and the others the favourites
_MAX_PARENT_LENGTH = 200_000

parse_system = lru_cache(maxsize=64)(ps.parse)


class Variant(TypedDict):
    """A child's `.rules` text, and the Python expression that creates it from ``parents``."""

    text: str
    expression: str


class Generation(TypedDict):
    """One grid of variants, as the tab's state stores it in JSON."""

    name: str
    kind: str
    parents: list[str]  # their texts; without any, the variants are random
    strength: float
    seed: int
    render_seed: int
    variants: list[Variant | None]  # None until it is created, and again once it is pruned
    selected: list[int]  # the indices of the favourites
    number: int  # counted from 1 at the start of a lineage
    previous: int | None  # the index of the generation to which Back returns
    icon: NotRequired[str]  # a data URL


def create_generation(
    name: str, kind: str, parents: list[str], strength: float, seed: int, render_seed: int = 1
) -> Generation:
    """Return the first generation of a lineage, without variants."""
    if kind not in BREEDABLE_KINDS:
        raise ps.ProdsysError(
            f"only an IFS, a flame or an L-system breeds; {name} is of kind {kind}"
        )
    if (length := max(map(len, parents), default=0)) > _MAX_PARENT_LENGTH:
        raise ps.LimitError(
            f"{name} has {length:,} characters, and the limit for breeding is "
            f"{_MAX_PARENT_LENGTH:,}; call its `mutate` method in Python"
        )
    return {
        "name": name,
        "kind": kind,
        "parents": parents,
        "strength": strength,
        "seed": seed,
        "render_seed": render_seed,
        "variants": [None] * VARIANT_COUNT,
        "selected": [],
        "number": 1,
        "previous": None,
    }


def prune_generations(generations: list[Generation]) -> None:
    """Delete the oldest generations, and the older variants that their seeds can recreate."""
    excess_count = max(len(generations) - _MAX_GENERATIONS, 0)
    del generations[:excess_count]
    for generation in generations:
        if (previous := generation["previous"]) is not None:
            generation["previous"] = previous - excess_count if previous >= excess_count else None
    for generation in generations[:-_COMPLETE_GENERATIONS]:
        for index in set(range(VARIANT_COUNT)).difference(generation["selected"]):
            generation["variants"][index] = None


def create_variant(
    generation: Generation, index: int, excluded: Collection[str] = ()
) -> tuple[Variant, Any]:
    """Return the variant at `index`, and its system. It avoids the `excluded` texts.

    With several parents, a variant at an odd index is a crossover of a random pair. The others,
    and every retry after a duplicate, are mutants of each parent in turn.
    """
    parents, strength = [*map(parse_system, generation["parents"])], generation["strength"]
    pairs = [*itertools.permutations(range(len(parents)), 2)]
    for attempt in range(_MAX_DUPLICATE_RETRIES):
        seed = generation["seed"] + index + attempt * VARIANT_COUNT
        is_crossover = len(parents) > 1 and index % 2 == 1 and attempt == 0
        if not parents:
            class_name = BREEDABLE_KINDS[generation["kind"]]
            system = getattr(ps, class_name).random(seed=seed)
            expression = f"ps.{class_name}.random(seed={seed})"
        elif is_crossover:
            first, second = random.Random(seed).choice(pairs)
            system = parents[first].crossover(parents[second], seed)
            expression = f"parents[{first}].crossover(parents[{second}], seed={seed})"
        else:
            first = seed // 2 % len(parents)  # the seeds of successive mutants differ by 2
            system = parents[first].mutate(seed, strength=strength)
            expression = f"parents[{first}].mutate(seed={seed}, strength={strength})"
        if (text := system.to_text()) not in excluded:
            break
    return Variant(text=text, expression=expression), system


@lru_cache(maxsize=400)
def render_thumbnail(text: str, size: tuple[int, int], seed: int) -> str:
    """Return the data URL of a picture of the system `text`."""
    return render_system(parse_system(text), size, seed)


def render_system(system: Any, size: tuple[int, int], seed: int) -> str:
    """Return the data URL of a picture of `system`, which is a draft unless `size` is final."""
    options = list_refinements(system)[0] if size == FINAL_SIZE else _get_draft_options(system)
    return encode_image(render_preview(system, size, seed, **options))


def _get_draft_options(system: Any) -> dict[str, Any]:
    """Return the options of a draft, which has the whole shape and its colours."""
    if system.kind != "lsystem" or not system.settings["organs"]:
        return {}
    # Shadow maps take most of the time of foliage, whose shape is clear without lighting.
    return {"samples": 1, "shading": "flat"}


def format_script(generation: Generation) -> str:
    """Return a Python program that saves the variants of `generation`."""
    parents = "".join(f"    ps.parse({text!r}),\n" for text in generation["parents"])
    variants = "".join(f"    {each['expression']},\n" for each in generation["variants"] if each)
    return (
        f"import prodsys as ps\n\nparents = [\n{parents}]\nvariants = [\n{variants}]\n"
        "for number, variant in enumerate(variants, 1):\n"
        '    variant.save(f"variant-{number}.rules")\n'
    )
