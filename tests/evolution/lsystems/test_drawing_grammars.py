import math

import numpy as np
import pytest

import prodsys as ps
from benchmarks.line_drawings import CLASSIC_CURVES, Grammar, draw_segments
from prodsys.evolution.lsystems.drawings import genes, greedy_search, mutations, poses
from prodsys.evolution.lsystems.drawings.centerlines import Centerlines
from prodsys.evolution.lsystems.drawings.conversion import parse_system
from prodsys.evolution.lsystems.drawings.neighborhoods import list_neighbors
from prodsys.evolution.lsystems.drawings.roots import find_roots
from prodsys.evolution.lsystems.drawings.seeds import create_seed
from prodsys.evolution.lsystems.reference import Reference

PLANT = Grammar("X", {"X": "F[-X]F[+FX]-X", "F": "FF"}, 33.3, 5)


def analyze_drawing(segments):
    return Centerlines(Reference(np.asarray(draw_segments(segments)) < 128))


def compute_segments(encoded, degrees, steps):
    return Grammar(*genes.split_genes(encoded), degrees, steps).compute_segments()


@pytest.mark.parametrize("grammar", [PLANT, *map(CLASSIC_CURVES.get, ["Gosper", "Moore", "Levy"])])
def test_sampled_points_lie_on_the_derived_drawing(grammar):
    encoded = genes.join_genes(grammar.axiom, grammar.rules)
    points = 1j * poses.sample_points(encoded, grammar.steps, math.radians(grammar.angle), 50)
    starts, ends = grammar.compute_segments().T
    excess_lengths = np.abs(points[:, None] - starts) + np.abs(points[:, None] - ends) - 1
    assert len(set(excess_lengths.argmin(axis=1))) > 40
    assert excess_lengths.min(axis=1).max() < 1e-6


def test_partial_grammar_is_completed_and_its_mirror_image_is_rejected():
    centerlines = analyze_drawing(PLANT.compute_segments() * np.exp(2j))
    angles, root = np.radians([33.0]), find_roots(centerlines)[0][0]
    part, mirrored = (
        poses.scan_poses(
            [(genes.join_genes("X", {"X": text, "F": "FF"}), 5)], angles, root, centerlines
        )
        for text in ("F[-X]F-X", "F[+X]F[-FX]+X")
    )
    whole = greedy_search.grow_grammar(part, centerlines.fields)
    assert mirrored.coverage < 0 < part.coverage < 0.5 < whole.coverage
    assert math.degrees(whole.pose.angle) == pytest.approx(33.3, abs=0.2)


def test_trunk_mutation_accepts_a_parent_with_an_unreachable_rule():
    centerlines, rng = analyze_drawing(PLANT.compute_segments()), np.random.default_rng(0)
    seeds, root = [("X|FF||F[-X]F[+FX]|F|", 5)], find_roots(centerlines)[0][0]
    parent = poses.scan_poses(seeds, np.radians([33.3]), root, centerlines)
    mutants = [mutations.replace_trunk_end(parent, rng, centerlines.fields) for _ in range(8)]
    assert {"".join(genes.split_genes(mutant.genes)[1]) for mutant in mutants if mutant} == {"FX"}


def test_seeds_and_their_neighbors_are_valid():
    rng = np.random.default_rng(0)
    neighbors = [gene for _ in range(20) for gene in list_neighbors(create_seed(rng).genes)]
    assert len(neighbors) > 1000
    assert all(map(genes.is_valid, neighbors))


def test_neighbors_draw_each_new_branch_once_in_its_shortest_form():
    def get_lines(encoded):
        return frozenset(map(tuple, compute_segments(encoded, 17, 1).round(6).tolist()))

    parent = "F|F[+F]-F||||"
    neighbors = list_neighbors(parent)
    assert {"F|F[F][+F]-F||||", "F|F[+FF]-F||||", "F|F[+F]-[-F]F||||"} <= set(neighbors)
    # Each of the trunk's three vertices takes up to 4 turns from its headings, less its own edges.
    branched = [get_lines(item) for item in neighbors if item.count("[") == 2]
    assert len(set(branched)) == len(branched) == (9 - 1) + (11 - 2) + 9
    assert get_lines(parent) not in branched


def test_normalize_removes_common_turn_factors_and_unreachable_rules():
    encoded = genes.join_genes("X", {"X": "FF[++X]FFFF--X+-", "F": "FF"}) + "F"
    normalized, angle = genes.normalize_genes(encoded, -0.25)
    assert (*genes.split_genes(normalized), angle) == ("X", {"X": "FF[-X]FFFF+X", "F": "FF"}, 0.5)
    assert genes.split_genes(genes.scale_internodes(normalized, 1, 2))[1]["X"] == "F[-X]FF+X"


@pytest.mark.parametrize(
    ("encoded", "degrees"),
    [("G|++F-G-F--|+G+F+G-|||", 60), ("X|F||-Y+FX-F+X--F-Y+++|+X-FY+F-Y++F+X+|", 90)],
)
def test_minimize_turns_keeps_the_drawing(encoded, degrees):
    shorter, turn_count = genes.minimize_turns(encoded, math.radians(degrees), 3)
    rotation = np.exp(1j * math.radians(degrees) * turn_count)
    assert len(shorter) < len(encoded)
    assert rotation * compute_segments(shorter, degrees, 3) == pytest.approx(
        compute_segments(encoded, degrees, 3)
    )


@pytest.mark.parametrize(
    "changes", [{"draws": "FX"}, {"angle_jitter": 5}, {"rules": ["X -> F[+X] : 1", "X -> FX : 2"]}]
)
def test_only_plain_grammars_are_placed(changes):
    system = ps.LSystem(*PLANT._replace(axiom="-(30)X"))
    assert parse_system(system)[1] == pytest.approx(math.radians(60))
    assert parse_system(system.replace(**changes)) is None
