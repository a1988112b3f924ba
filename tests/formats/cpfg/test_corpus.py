"""vlab's models against the words that cpfg derived; benchmarks/cpfg.py compares all of them."""

import hashlib
import json

import pytest

import prodsys as ps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    "name",
    [
        "course-query-position",
        "course-monopodial-spiral",
        "course-shootroot",
        "course-topiary",
        "manual-fernleaf",
        "manual-hilbertpanels",
        "manual-jumpinglamp",
        "manual-lilac",
        "manual-ring",
    ],
)
def test_saved_model_derives_the_word_of_cpfg(corpus, name):
    oracle = json.loads((corpus.parent / "oracles/cpfg-words.json").read_text())["objects"]
    expected = next(entry for entry in oracle if entry["object"] == name)
    system = ps.parse(ps.load(next((corpus / "cpfg" / name).glob("*.l"))).to_text())
    pairs = [(system.run(), expected)]
    if reference := expected.get("after_homomorphism"):
        pairs.append((system.interpret(), reference))
    if reference := expected.get("at_last_frame"):
        pairs.append((system.run(reference["steps"]), reference))
    for word, reference in pairs:
        digest = hashlib.sha256(word.symbols.encode()).hexdigest()
        assert digest[:16] == reference["symbols_sha256"]
        total = abs(word.parameters).sum()
        assert total == pytest.approx(reference["sum_abs_parameters"], rel=1e-3)


def test_every_environment_program_is_named(corpus):
    paths = sorted((corpus / "cpfg").glob("*/*.e"))
    assert paths
    for path in paths:
        with pytest.raises(ps.ProdsysError, match=r"needs the environment program `\w+`"):
            ps.load(next(path.parent.glob("*.l")))
