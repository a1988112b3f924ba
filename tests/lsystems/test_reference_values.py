"""Words and bounding boxes that cpfg computed for The Algorithmic Beauty of Plants (ABOP)."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps


def load_cases(name, key):
    return json.loads((Path(__file__).parent / name).read_text())[key]


def get_case_name(case):
    return case["name"]


@pytest.mark.parametrize("figure", load_cases("book-grammars.json", "grammars"), ids=get_case_name)
def test_abop_figure_has_the_expected_word_and_bounds(figure):
    keys = figure.keys() & {"angle", "steps", "ignore", "constants", "draws"}
    system = ps.LSystem(figure["axiom"], figure["rules"], **{key: figure[key] for key in keys})
    assert ps.parse(system.to_text()) == system
    word, geometry = system.run(seed=1), system.geometry(seed=1)
    points = np.concatenate([geometry.segments.reshape(-1, 3), geometry.vertices])
    actual = {
        "modules": len(word),
        "sha256": hashlib.sha256(word.symbols.encode()).hexdigest(),
        "parameter_sum": pytest.approx(word.parameters.sum(), rel=1e-12),
        "segments": len(geometry.segments),
    }
    for key in figure.keys() & actual.keys():
        assert actual[key] == figure[key], key
    if "bounds" in figure:
        bounds = np.stack([points.min(axis=0), points.max(axis=0)], axis=1)
        np.testing.assert_allclose(bounds, figure["bounds"], rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("case", load_cases("rewriting-cases.json", "cases"), ids=get_case_name)
def test_reference_and_compiled_steps_give_the_expected_word(case):
    system = ps.LSystem(case["axiom"], case["rules"], ignore=case["ignore"])
    assert str(system.run(1)) == case["word"]
    assert str(list(system.trace(1))[-1].state) == case["word"]
