"""The cpfg reader against the words and bounding boxes that cpfg computed for vlab's models.

    python benchmarks/cpfg.py [--shared DIRECTORY] [--output DIRECTORY] [MODEL ...]

The shared directory holds corpus/cpfg and oracles/cpfg-words.json. With `--output`, every model is
also saved as `.rules`, reloaded and rendered, and the two images are compared.
"""

import argparse
import hashlib
import json
import math
import time
import warnings
from pathlib import Path

import numpy as np
from measure import print_table

import prodsys as ps
from prodsys.graphics.bounds import iter_points

BOX_TOLERANCE = 0.02  # of the longest side
SUM_TOLERANCE = 1e-3  # cpfg prints six digits, and inverts a spline to 0.001


def load_model(directory):
    with warnings.catch_warnings(action="ignore"):
        return ps.load(next(directory.glob("*.l")))


def is_same_word(word, expected):
    """Compare the symbols by their hash, and the parameters by the sum of their magnitudes."""
    digest = hashlib.sha256(word.symbols.encode()).hexdigest()
    total = np.abs(word.parameters).sum(dtype=np.float64)
    return digest.startswith(expected["symbols_sha256"]) and math.isclose(
        total, expected["sum_abs_parameters"], rel_tol=SUM_TOLERANCE, abs_tol=1e-6
    )


def find_word_differences(system, expected):
    word = system.run(seed=1)
    words = {"derived": (word, expected)}
    if reference := expected.get("after_homomorphism"):
        words["interpreted"] = system.interpret(seed=1), reference
    if reference := expected.get("at_last_frame"):
        words["last frame"] = system.run(reference["steps"], seed=1), reference
    return [name for name, pair in words.items() if not is_same_word(*pair)]


def measure_box_error(system, expected_box):
    """Return the largest error of a face of the box, relative to cpfg's longest side."""
    expected = np.reshape(expected_box, (3, 2)).T
    if view := system.style.view:  # the view file fixes the box, which is then the image's frame
        actual, expected = np.reshape(view, (2, 2)), expected[:, :2]
    else:  # cpfg's box holds the origin and the moves that draw nothing, but no line's width
        options = system.settings["turtle_options"].replace(frustums=False)
        geometry = system.replace(turtle_options=options).geometry(seed=1, draws="FGfg")
        points = np.concatenate([np.zeros((1, 3)), *iter_points(geometry)])
        actual = np.array([points.min(axis=0), points.max(axis=0)])
    return float(np.abs(actual - expected).max() / np.ptp(expected, axis=0).max())


def compare_with_oracle(corpus, oracle):
    """Print the models that differ from cpfg, and the two rates of agreement."""
    rows, word_count, box_count = [], 0, 0
    for expected in oracle:
        differences, box_error = ["not derived"], math.inf
        try:
            system = load_model(corpus / expected["object"])
            differences = find_word_differences(system, expected)
            box = expected.get("view_box")
            box_error = measure_box_error(system, box) if box else math.nan
        except ps.ProdsysError as error:
            differences = [*differences, str(error).removeprefix(str(corpus))]
        word_count += not differences
        box_count += box_error <= BOX_TOLERANCE
        if differences or box_error > BOX_TOLERANCE:
            rows.append((expected["object"], ", ".join(differences) or "none", 100 * box_error))
    print_table(["Model", "Words that differ", "Box error, %"], rows)
    totals = len(oracle), sum("view_box" in expected for expected in oracle)
    rates = zip(["Words", "Box within 2%"], [word_count, box_count], totals, strict=True)
    rows = [(name, count, total, 100 * count / max(total, 1)) for name, count, total in rates]
    print_table(["Agreement with cpfg", "Models", "Of", "%"], rows)


def render_models(directories, output_directory, size):
    output_directory.mkdir(parents=True, exist_ok=True)
    for directory in directories:
        start = time.process_time()
        try:
            system = load_model(directory)
            image = system.render(size, seed=1, workers=1)
        except ps.ProdsysError as error:
            yield directory.name, "", str(error).partition(".l: ")[2] or str(error)
            continue
        seconds = time.process_time() - start
        image.save(output_directory / f"{directory.name}.png")
        system.save(rules_path := output_directory / f"{directory.name}.rules")
        reloaded = ps.load(rules_path).render(size, seed=1, workers=1)
        is_same = image.tobytes() == reloaded.tobytes()
        yield directory.name, seconds, "rendered" if is_same else "differs after saving"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--output", type=Path)
    parser.add_argument("--size", type=int, default=256)
    options = parser.parse_args()
    corpus = options.shared.resolve() / "corpus/cpfg"
    names = options.models or sorted(path.name for path in corpus.iterdir())
    oracle = json.loads((options.shared / "oracles/cpfg-words.json").read_text())["objects"]
    compare_with_oracle(corpus, [expected for expected in oracle if expected["object"] in names])
    if options.output:
        rows = render_models([corpus / name for name in names], options.output, options.size)
        print_table(["Model", "CPU seconds", "Result"], rows)
