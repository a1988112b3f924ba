import numpy as np
import pytest

import prodsys as ps
from prodsys.evolution.lsystems.silhouettes import get_silhouette, score_render
from prodsys.evolution.lsystems.silhouettes.fitting import fit_geometry, score_model
from prodsys.evolution.lsystems.silhouettes.grammar import build_system
from prodsys.evolution.lsystems.silhouettes.growth import add_branches, graft_branch, split_edges
from prodsys.evolution.lsystems.silhouettes.model import (
    NODE,
    check_model,
    expand_model,
    find_parents,
    inline_call,
)
from prodsys.evolution.lsystems.silhouettes.motifs import fold_subtrees, unfold_call
from prodsys.evolution.lsystems.silhouettes.pruning import merge_edges, prune_branches
from prodsys.evolution.lsystems.silhouettes.rasterization import backpropagate_gradient
from prodsys.evolution.lsystems.silhouettes.search import simplify_model, trace_model

# Motif 2 calls motif 1, and the plant calls both; some calls are mirrored.
NESTED_MODEL = np.array(
    [
        (0, 120 + 20j, 0, 0, 0, 0, 0),
        (1, 125 + 120j, 9, 6, 0, 0, 0),
        (2, 80 + 160j, 0, 4, 0, 2, 1),
        (2, 170 + 150j, 0, 5, 0, 2, 0),
        (2, 120 + 200j, 0, 3, 0, 1, 1),
        (0, 0, 0, 0, 0, 0, 0),
        (1, 0.5 + 0.1j, 1, 0.8, 0, 0, 0),
        (2, 1 + 0.4j, 0.8, 0.4, 0, 0, 0),
        (0, 0, 0, 0, 0, 0, 0),
        (1, 0.6 - 0.1j, 1.2, 0.9, 0, 0, 0),
        (2, 1 + 0.3j, 0, 0.7, 0, 1, 1),
        (2, 1.1 - 0.4j, 0, 0.6, 0, 1, 0),
    ],
    NODE,
)


def get_drawn_values(nodes):
    drawn = (segments := expand_model(nodes))[segments["color"] >= 0]
    return np.array([drawn[name] for name in ("start", "end", "start_radius", "end_radius")])


@pytest.fixture(scope="module")
def frond(frond_picture):
    silhouette = get_silhouette(ps.targets.Image(frond_picture))
    return simplify_model(trace_model(silhouette), silhouette, 6), silhouette


@pytest.mark.parametrize("index", np.flatnonzero(NESTED_MODEL["motif"]))
def test_inlining_a_call_preserves_the_drawing(index):
    inlined = inline_call(NESTED_MODEL, index)
    assert np.allclose(get_drawn_values(inlined), get_drawn_values(NESTED_MODEL))


def test_backpropagation_matches_finite_differences():
    segments, rng = expand_model(NESTED_MODEL), np.random.default_rng(0)
    is_drawn = (segments["color"] >= 0)[:, None]
    position_weights = (rng.normal(size=(len(segments), 2, 2)) @ [1, 1j]) * is_drawn
    radius_weights = rng.normal(size=(len(segments), 2)) * is_drawn
    weights = np.c_[position_weights.conj(), radius_weights][is_drawn[:, 0]].T
    gradient = backpropagate_gradient(
        NESTED_MODEL, find_parents(NESTED_MODEL), segments, position_weights, radius_weights
    )
    directions = [("position", 1), ("position", 1j), ("start_radius", 1), ("end_radius", 1)]
    for index, column in np.ndindex(gradient.shape):
        name, direction = directions[column]
        moved = NESTED_MODEL.copy()
        moved[name][index] += 1e-6 * direction
        change = (weights * (get_drawn_values(moved) - get_drawn_values(NESTED_MODEL))).real.sum()
        assert gradient[index, column] == pytest.approx(change / 1e-6, abs=1e-3)


def test_the_grammar_draws_the_model(frond):
    _, silhouette = frond
    system = build_system(NESTED_MODEL, silhouette).replace(constants={"tolerance": 100})
    points = system.geometry().segments @ [1, 1j, 0] / silhouette.pixel_size
    expected = get_drawn_values(NESTED_MODEL)[:2].T - NESTED_MODEL["position"][0]
    assert np.abs(points - expected).max() < 0.4


def test_the_search_score_is_the_score_of_the_render(frond):
    nodes, silhouette = frond
    expected = score_model(nodes, silhouette)
    assert score_render(build_system(nodes, silhouette), silhouette) == pytest.approx(
        expected, abs=0.03
    )


def test_fitting_recovers_from_a_perturbation(frond):
    nodes, silhouette = frond
    perturbed = nodes.copy()
    perturbed["position"] += 2 + 2j
    assert score_model(perturbed, silhouette) < 0.8
    assert score_model(fit_geometry(perturbed, silhouette, 40), silhouette) > 0.93


def test_folding_shares_mirrored_leaflets(frond):
    nodes, silhouette = frond
    folded = fold_subtrees(nodes, silhouette, 15, np.random.default_rng(0), trial_count=30)
    calls = folded[folded["motif"] == 1]
    assert len(calls) >= 10
    assert 4 <= calls["mirrored"].sum() <= len(calls) - 4
    assert score_model(fit_geometry(folded, silhouette, 30), silhouette) > 0.88


def test_splitting_edges_preserves_the_score(frond):
    nodes, silhouette = frond
    split = split_edges(nodes, np.random.default_rng(0), 10)
    assert len(split) > len(nodes)
    assert score_model(split, silhouette) == pytest.approx(score_model(nodes, silhouette), abs=1e-4)


def test_random_edits_keep_the_model_valid(frond):
    nodes, silhouette = frond
    rng = np.random.default_rng(0)
    history = [nodes]
    for _ in range(15):
        nodes = fold_subtrees(nodes, silhouette, rng.uniform(5, 60), rng)
        nodes = graft_branch(nodes, history[rng.integers(len(history))], rng)
        nodes = add_branches(split_edges(nodes, rng, 3), silhouette, rng, 3)
        nodes = merge_edges(prune_branches(nodes, silhouette, 8), silhouette, 8)
        history.append(nodes := unfold_call(nodes, rng))
        check_model(nodes, 1)


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        ("depth", 2, 3),
        ("depth", 0, 1),
        ("position", 1, np.nan),
        ("color", 1, 1),
        ("motif", 2, 3),
        ("motif", 10, 2),
        ("motif", 1, 1),
        ("motif", 2, -1),
    ],
)
def test_an_invalid_model_is_rejected(name, index, value):
    check_model(nodes := NESTED_MODEL.copy(), 1)
    nodes[name][index] = value
    with pytest.raises(ValueError, match="must"):
        check_model(nodes, 1)
