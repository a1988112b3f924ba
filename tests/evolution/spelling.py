"""A small kind of system that needs no compilation, for the tests of the framework."""

from PIL import Image

import prodsys as ps
from prodsys.graphics.images import Drawable


def create_spelling_class():
    """A local class is pickled by value, so Dask workers need not import this module."""

    class Spelling(ps.System, Drawable):
        kind = "spelling"

        def match(self, word, chance):
            return [
                ps.Match(rule, index)
                for index, letter in enumerate(word)
                for rule in self.rules
                if rule.condition == letter
            ]

        def apply(self, word, fired, chance):
            replacements = {match.where: match.rule.result for match in fired}
            return "".join(replacements.get(index, letter) for index, letter in enumerate(word))

        def random_rule(self, rng):
            return ps.Rule("abcdef"[rng.integers(6)], "uvwxyz"[rng.integers(6)])

        def render(self, size, seed):
            return Image.new("L", (size, size), 30 * len(self.rules))

    return Spelling


def create_fitness(expected_word):
    def count_matches(system):
        return sum(a == b for a, b in zip(system.run(), expected_word, strict=True))

    return count_matches


Spelling = create_spelling_class()
START = Spelling(["a -> u"], "abcdef")
FITNESS = create_fitness("zyxwef")


def run_evolution(fitness=FITNESS, start=START, **options):
    return ps.evolve(start, fitness, **{"seed": 1, "workers": 1} | options)


def summarize_result(result):
    return result.best, result.score, result.front, list(result.history), result.improvements
