import math
from itertools import pairwise, product

import pytest

import prodsys as ps
from benchmarks.word_sequences import generate_deterministic_words, generate_stochastic_sequences
from prodsys.cli.app import run_command
from prodsys.evolution.word_inference.stochastic import WordCorpus, extract_probabilities


def infer_system(words, start=ps.LSystem, **options):
    options = {"generations": 30, "seed": 1, "workers": 1} | options
    return ps.evolve(start, ps.targets.Words(words), **options)


def derive_words(system):
    return [str(system.run(step)) for step in range(system.steps + 1)]


@pytest.mark.parametrize("seed", range(25))
def test_deterministic_system_is_inferred_exactly(seed):
    words = generate_deterministic_words(seed)
    result = infer_system(words)
    assert derive_words(result.best) == words
    assert (result.score, result.generations) == (1, 1)


@pytest.mark.parametrize(
    "rules",
    [
        {"X": "F-[[X]+X]+F[+FX]-X", "F": "FF"},
        {"X": "XaYb", "Y": "Xa", "a": ""},
        {"X": "X+Y", "Y": "-X", "+": "-", "-": "+"},
    ],
)
def test_erasing_rules_and_rewritten_turns_are_recovered(rules):
    system = ps.LSystem("X", rules, steps=5)
    assert set(infer_system(derive_words(system)).best.rules) == set(system.rules)


def test_single_occurrences_at_the_ends_of_a_long_word():
    middle = "".join(ps.LSystem("a", ["a -> ab", "b -> a"]).run(step).symbols for step in range(23))
    words = [f"x{middle}y", "xx" + middle.translate({97: "aab", 98: "ba"}) + "zy"]
    assert derive_words(infer_system(words).best) == words


def test_letters_that_look_like_notation_survive_saving():
    words = [":", ":#", ":#>", ":#>>"]
    assert derive_words(ps.parse(infer_system(words).best.to_text())) == words


@pytest.mark.parametrize("seed", [2, 5])
def test_finds_the_rules_and_weights_of_a_stochastic_system(seed):
    probabilities, sequences = generate_stochastic_sequences(seed, count=150)
    result = infer_system(sequences)
    assert extract_probabilities(result.best) == pytest.approx(probabilities, abs=0.05)
    assert (result.stopped_by, result.warning) == ("solved", None)


def test_one_long_sequence_gives_the_weights_too():
    system = ps.LSystem("F", ["F -> F[+F]F : 0.7", "F -> F[-F] : 0.3"])
    best = infer_system([system.run(step, seed=3) for step in range(9)]).best
    assert extract_probabilities(best) == pytest.approx(extract_probabilities(system), abs=0.05)


def test_a_start_with_contexts_evolves_its_contexts():
    words = ["baaaa", "abaaa", "aabaa", "aaaba", "aaaab"]
    start = ps.LSystem("baaaa", ["a < a -> b", "b -> a"], steps=4)
    # Contexts are found by random mutation, not by inference, which takes more generations.
    best = infer_system(words, start, frozen="b -> a", generations=200).best
    assert derive_words(best) == words


def test_likelihood_sums_over_all_derivations():
    probabilities = {("a", ""): 0.1, ("a", "a"): 0.3, ("a", "aa"): 0.2, ("a", "ab"): 0.4}
    source, derived = "aaba", "aabba"
    rules = probabilities | {("b", "b"): 1}
    options = [[item for item in rules.items() if item[0][0] == letter] for letter in source]
    derivations = [
        option for option in product(*options) if "".join(rule[1] for rule, _ in option) == derived
    ]
    expected = sum(
        math.prod(probability for _, probability in derivation) for derivation in derivations
    )
    log_likelihoods = WordCorpus(pairwise([source, derived, "bbbbbbbb"])).compute_log_likelihoods(
        probabilities
    )
    assert log_likelihoods.tolist() == [pytest.approx(math.log(expected)), -math.inf]


def test_the_command_reads_words_from_a_file(tmp_path):
    (tmp_path / "words.txt").write_text("b\na\nab\naba\n")
    files = [str(tmp_path / "words.txt"), "-o", str(tmp_path / "best.rules")]
    assert not run_command(["evolve", "lsystem", *files])
    assert ps.load(tmp_path / "best.rules").run(4) == "abaab"


def test_typing_error_gives_a_warning():
    result = infer_system(["a", "ab", "aba", "abaab", "abaabbba", "abaababaabaab"])
    assert "check the words for a typing error" in result.warning


def test_incompatible_result_has_a_warning():
    start = ps.LSystem("a", ["a -> aa"])
    result = infer_system(["a", "ab", "abb"], start, frozen="rules")
    assert "cannot derive all the words" in result.warning
