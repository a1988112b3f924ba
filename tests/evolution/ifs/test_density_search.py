import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import prodsys as ps

TRUE_IFS = ps.IFS(
    [
        [0.5, -0.25, 0.2, 0.4, 0.25, 0.05],
        [-0.4, 0.2, 0.1, 0.5, 0.8, 0.15],
        [0.3, 0.3, -0.3, 0.3, 0.2, 0.65],
    ],
    weights=[0.2, 0.5, 0.3],
)


def create_density(blur, column_count=128):
    x, y = TRUE_IFS.points(50_000, seed=1).T
    counts = np.histogram2d(y, x, 128, [(0, 1)] * 2)[0][::-1]
    return ndimage.gaussian_filter(counts[:, :column_count], blur)


@pytest.mark.parametrize(("blur", "column_count"), [(0, 128), (2, 128), (2, 88)])
def test_maps_and_weights_are_recovered_despite_blur_and_crop(blur, column_count):
    target = ps.targets.Density(create_density(blur, column_count))
    assert target.is_cropped == (column_count < 128)
    if target.is_cropped:
        # The collage equation does not hold, so convergence takes several times as long.
        options = {"generations": 100, "callback": lambda generation: generation.score > 0.965}
    else:
        options = {"generations": 14}
    best = ps.evolve(ps.IFS, target, seed=1, workers=1, **options).best
    actual, expected = (np.c_[system.maps, system.weights] for system in (best, TRUE_IFS))
    assert len(actual) == 3
    assert np.abs(actual[:, None] - expected).max(axis=2).min(axis=0).max() < 0.03


@pytest.mark.parametrize("column_count", [128, 88, 80])
def test_true_maps_score_near_one_while_most_mass_is_in_the_frame(column_count):
    assert ps.targets.Density(create_density(2, column_count))(TRUE_IFS) > 0.96


def test_score_depends_on_weights():
    target = ps.targets.Density(create_density(2), blur=2)
    assert target(TRUE_IFS) > 0.97
    assert target(ps.IFS(TRUE_IFS.maps, [0.5, 0.2, 0.3])) < 0.8


@pytest.mark.parametrize("blur", [0, 1, 2, 3.5])
@pytest.mark.parametrize("level_count", [255, 2**40])
def test_blur_is_estimated_from_the_array(blur, level_count):
    array = create_density(blur)
    quantized = np.round(array / array.max() * level_count)
    assert ps.targets.Density(quantized).blur == pytest.approx(blur, abs=0.45)


@pytest.mark.parametrize(
    "create_picture",
    [
        lambda levels: PIL.Image.fromarray(levels),
        lambda levels: PIL.Image.fromarray(255 - levels),
        lambda levels: PIL.Image.fromarray(240 - levels).convert("RGB"),
        lambda levels: PIL.Image.fromarray(levels * np.uint16(257)),
        lambda levels: PIL.Image.fromarray(np.dstack([np.zeros_like(levels), levels])),
        lambda levels: PIL.Image.fromarray(np.dstack([np.full_like(levels, 255), levels])),
    ],
    ids=["light", "dark", "grey background", "16 bits", "black cut-out", "white cut-out"],
)
def test_picture_file_gives_the_density_that_it_shows(create_picture, tmp_path):
    array = create_density(2)
    levels = np.round(array / array.max() * 230).astype(np.uint8)
    create_picture(levels).save(path := tmp_path / "density.png")
    target = ps.targets.Density(path)
    assert target.array == pytest.approx(levels / levels.sum())
    assert target(TRUE_IFS) > 0.95


def test_dark_overrides_the_inferred_polarity():
    ramp = PIL.Image.fromarray(np.array([[255, 255, 255, 255, 0]] * 2, np.uint8))
    assert ps.targets.Density(ramp).array[0] == pytest.approx([0, 0, 0, 0, 0.5])
    assert ps.targets.Density(ramp, dark=False).array[0] == pytest.approx([0.125] * 4 + [0])


@pytest.mark.parametrize("frozen", [1, "rules"])
def test_frozen_rule_keeps_its_weight(frozen):
    target = ps.targets.Density(create_density(1))
    result = ps.evolve(TRUE_IFS, target, frozen=frozen, generations=2, seed=1)
    assert result.best.rules[1] == TRUE_IFS.rules[1]
    assert result.score > 0.93


@pytest.mark.parametrize("array", [[[1]], np.ones((40, 700)), np.eye(5)])
def test_tiny_and_uniform_arrays_are_fitted(array):
    assert ps.evolve(ps.IFS, ps.targets.Density(array), generations=3, seed=1).score > 0.7


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((4, 4)), "blank"),
        (PIL.Image.new("RGB", (4, 4), "white"), "blank"),
        ([[1, -1]], "negative"),
        ([[1, np.inf]], "infinity"),
        ([1, 2], "shape"),
        ([["a"]], "array of numbers"),
        ("missing.png", "missing.png"),
    ],
)
def test_invalid_density_is_rejected(source, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.targets.Density(source)


def test_poor_result_has_a_warning():
    start = ps.IFS(TRUE_IFS.maps * 0.4)
    target = ps.targets.Density(create_density(2))
    assert "poor fit" in ps.evolve(start, target, frozen="rules", evaluations=1, seed=1).warning


def test_density_reads_a_npy_file(tmp_path):
    masses = np.arange(12.0).reshape(3, 4)
    np.save(tmp_path / "masses.npy", masses)
    assert ps.targets.Density(tmp_path / "masses.npy").array == pytest.approx(masses / 66)
