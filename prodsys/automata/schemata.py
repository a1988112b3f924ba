"""Parsing, packing and variation of the schemata in automata rules."""

from typing import Self

from numpy.random import Generator

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.schemata import Schema


class SchemaTuple(tuple[Schema, ...]):
    """Comma-separated schemata that form one side of a rule."""

    @classmethod
    def parse(cls, text: str, bit_counts: dict[str, int] | None = None) -> Self:
        """Parse `text`, checking the lengths against the nonzero `bit_counts` of named fields."""
        schemata = cls(map(Schema.parse, text.split(",")))
        expected = {name: count for name, count in (bit_counts or {}).items() if count}
        if expected and list(map(len, schemata)) != list(expected.values()):
            counts = (f"{count} for the {name}" for name, count in expected.items())
            fields = ", then a comma and ".join(counts)
            raise ProdsysError(
                f"{format_excerpt(text)} has the wrong number of bits: expected {fields}"
            )
        return schemata

    @property
    def pattern(self) -> str:
        """The concatenated patterns."""
        return "".join(schema.pattern for schema in self)

    def __str__(self) -> str:
        return ", ".join(map(str, self))


def compute_bit_masks(schema: Schema) -> tuple[int, int]:
    """Return ``(mask, value)`` such that an integer matches if ``integer & mask == value``."""
    pattern = schema.pattern
    return int(pattern.replace("0", "1").replace("#", "0"), 2), int(pattern.replace("#", "0"), 2)


def sample_schema(length: int, specificity: float, rng: Generator) -> Schema:
    """Sample a schema in which each bit is specified with probability `specificity`."""
    samples = rng.random(length) / specificity
    symbols = ("0" if sample < 0.5 else "1" if sample < 1 else "#" for sample in samples)
    return Schema("".join(symbols))


def mutate_symbol(schema: Schema, index: int, rng: Generator, alphabet: str = "01#") -> Schema:
    """Replace the symbol at `index` with a different one from `alphabet`."""
    alternatives = alphabet.replace(schema.pattern[index], "")
    symbol = alternatives[rng.integers(len(alternatives))]
    return Schema(schema.pattern[:index] + symbol + schema.pattern[index + 1 :])
