"""A new kind of system, a Post tag system, that gets run, trace, save, load and evolve for free."""

from pathlib import Path

import prodsys as ps


class TagSystem(ps.System):
    """A step appends the result for the word's first letter, then drops two letters."""

    kind = "tag"

    def match(self, word, chance):
        return [
            ps.Match(rule) for rule in self.rules if len(word) > 1 and rule.condition == word[0]
        ]

    def apply(self, word, fired, chance):
        return word[2:] + fired[0].rule.result

    def random_rule(self, random):
        letters = list("abc")
        result = "".join(random.choice(letters, size=random.integers(1, 4)))
        return ps.Rule(str(random.choice(letters)), result)


collatz = TagSystem(["a -> bc", "b -> a", "c -> aaa"], start="aaa", steps=100)
words = [word for word, fired in collatz.trace()]
print("Collatz from 3:", [len(word) for word in words if set(word) == {"a"}])

Path("output").mkdir(exist_ok=True)
collatz.save("output/collatz.rules")
assert ps.load("output/collatz.rules") == collatz


def count_matching_letters(system):
    """Count the letters of the first twelve words that equal the Collatz system's."""
    pairs = zip(system.trace(12), words, strict=False)
    return sum(
        a == b for step, word in pairs for a, b in zip(step.state + ".", word + ".", strict=False)
    )


result = ps.evolve(
    TagSystem(["a -> a"], start="aaa", steps=100), count_matching_letters, generations=60, seed=1
)
print(result.best.rules)
