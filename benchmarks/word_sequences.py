"""Random context-free L-systems and their words, generated without prodsys."""

import random
import string

MAX_WORD_LENGTH = 200_000


def generate_deterministic_words(seed):
    """Return the first words of a system of 2 to 31 letters; often fewer words than letters."""
    rng = random.Random(seed)
    letters = string.ascii_letters[: rng.choice([2, 3, 5, 8, 12, 16, 24, 31, 31, 31])]
    max_length, min_length = rng.choice([2, 3, 5, 10, 17]), rng.choice([1, 1, 1, 0])
    is_bracketed = rng.random() < 0.25

    def generate_successor():
        modules = rng.choices(letters, k=rng.randint(min_length, max_length))
        for _ in range(is_bracketed * len(modules) // 3):
            index = rng.randrange(len(modules))
            modules[index] = f"[{rng.choice('+-')}{modules[index]}]"
        return "".join(modules)

    table = str.maketrans({letter: generate_successor() for letter in letters})
    words = ["".join(rng.choices(letters, k=rng.choice([1, 1, 2, 5])))]
    word_count = rng.choice([3, 4, 5, 6, 8, len(letters) + 1])
    while len(words) < word_count and len(word := words[-1].translate(table)) < MAX_WORD_LENGTH:
        words.append(word)
    return words


def generate_stochastic_sequences(seed, count=300):
    """Return a system as {(letter, successor): probability}, and `count` derivations of it."""
    rng = random.Random(seed)
    is_plant = seed % 2
    letters = "FX"[: rng.randint(1, 2)] if is_plant else "ABCD"[: rng.randint(2, 4)]

    def generate_successor():
        return "".join(
            f"[{rng.choice('+-')}{letter}]" if is_plant and rng.random() < 0.4 else letter
            for letter in rng.choices(letters, k=rng.randint(1, 4))
        )

    rules = {}
    for letter, next_letter in zip(letters, letters[1:] + letters[0], strict=True):
        first = generate_successor() + next_letter  # makes every letter reachable
        successors = sorted({first, *(generate_successor() for _ in range(rng.randint(1, 2)))})
        weights = [rng.uniform(1, 4) for _ in successors]
        rules[letter] = (successors, [weight / sum(weights) for weight in weights])

    def rewrite_word(word):
        return "".join(rng.choices(*rules[s])[0] if s in rules else s for s in word)

    sequences = [[letters[0]] for _ in range(count)]
    for sequence in sequences:
        for _ in range(len(letters) + 2):
            sequence.append(rewrite_word(sequence[-1]))
    probabilities = {(a, s): p for a in rules for s, p in zip(*rules[a], strict=True)}
    return probabilities, sequences
