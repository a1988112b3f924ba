"""Variations read from XML, compared with JWildfire's outputs or the editors' definitions."""

import json
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps
from prodsys.ifs.flames.variations.base import BUILT_IN_VARIATIONS, Context
from prodsys.ifs.flames.xform import OrbitState

REFERENCE, DEFINED = (
    json.loads(Path(__file__).with_name(f"{name}_variations.json").read_text())
    for name in ("jwildfire", "defined")
)
CASES = REFERENCE["cases"] + DEFINED["cases"]
SAMPLE_COUNT = 20_000


def parametrize_cases(key):
    cases = [case for case in CASES if key in case]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def parse_variation(case):
    """Return an xform with the variation; the second xform and the camera keep z in use."""
    name = case["name"]
    attributes = [f'{name}_{key}="{value}"' for key, value in case["parameters"].items()]
    attributes += [f'{name}="0.7"', 'linear3D="1"' * (case["stage"] != "regular")]
    xforms = f'<xform weight="1" {" ".join(attributes)}/><xform weight="1" zcone="1"/>'
    version = case.get("version", "JWildfire")
    return ps.parse(f'<flame version="{version}" cam_pitch="1">{xforms}</flame>').rules[0].result


def apply_xform(xform, point, count=1, preserve_z=False):
    """Return `count` outputs as rows of x, y, z, color and is_hidden."""
    rng = np.random.default_rng(1)
    state = xform.apply(OrbitState(*point, 0.25), Context(lambda: rng.random(count)), preserve_z)
    return np.column_stack([np.broadcast_to(value, count) for value in state])


def test_every_variation_that_flam3_lacks_has_a_reference():
    terms = [term for case in CASES for term in parse_variation(case).terms]
    tested = {term.variation.function for term in terms}
    untested = {
        name
        for name, variation in BUILT_IN_VARIATIONS.items()
        if variation.flam3_number is None and variation.function not in tested
    }
    assert untested == {"mandelbrot", "matrix3d"}  # they have tests of their own


@parametrize_cases("out")
def test_deterministic_output_equals_reference(case):
    xform = parse_variation(case)
    for index, (point, expected) in enumerate(zip(REFERENCE["points"], case["out"], strict=True)):
        if expected is None:
            continue
        *position, color, is_hidden = apply_xform(xform, point)[0]
        assert position == pytest.approx(expected, rel=1e-5, abs=1e-6)
        assert color == pytest.approx(case.get("color", [0.25] * 8)[index])
        # Until smartcrop has a point to repeat, JWildfire plots the origin and we plot nothing.
        has_no_point = case["parameters"].get("cropmode") == 2 and not any(expected)
        assert is_hidden == (has_no_point or case.get("hidden", [0] * 8)[index])
        preserved_z = case["z_preserved"][index] if "z_preserved" in case else expected[2]
        if case["name"] == "truchet":  # JWildfire carries z on only one of the two arcs
            continue
        z = apply_xform(xform, point, preserve_z=True)[0, 2]
        assert z == pytest.approx(preserved_z, rel=1e-5, abs=1e-6)


@parametrize_cases("stats")
def test_random_output_has_reference_distribution(case):
    xform = parse_variation(case)
    for expected in case["stats"]:
        samples = apply_xform(xform, REFERENCE["points"][expected["point"]], SAMPLE_COUNT)[:, :3]
        tolerance = 5 * np.array(expected["sd"]) / np.sqrt(SAMPLE_COUNT) + 1e-4
        assert (np.abs(samples.mean(axis=0) - expected["mean"]) <= tolerance).all()
        if "outcomes" not in expected:
            # JWildfire fixes four of pre_blur3D's six samples at the start of a run.
            relative_error = 0.07 if case["name"] == "pre_blur3D" else 0.04
            assert samples.std(axis=0) == pytest.approx(expected["sd"], relative_error, 1e-5)
        for *outcome, probability in expected.get("outcomes", []):
            is_equal = np.isclose(samples, outcome, rtol=1e-5, atol=1e-6).all(axis=1)
            assert is_equal.mean() == pytest.approx(probability, abs=0.02)
