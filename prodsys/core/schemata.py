"""Holland's schemata: ternary patterns over bits, in which ``#`` matches either value."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, SupportsInt

from prodsys.core.errors import ProdsysError, format_count, format_excerpt

Bits = str | Iterable[SupportsInt]

_DIGITS: dict[object, str] = {0: "0", 1: "1"}


def to_bit_string(bits: Bits) -> str:
    """Return `bits`, given as text or as numbers, as a string of 0 and 1."""
    text = bits if isinstance(bits, str) else "".join(_DIGITS.get(bit, "?") for bit in bits)
    if text.strip("01"):
        raise ProdsysError(f"a message must contain only 0 and 1, not {format_excerpt(bits)}")
    return text


@dataclass(frozen=True, slots=True)
class Schema:
    """A ternary condition over a bit string.

    Parameters
    ----------
    pattern : str
        One of ``0``, ``1`` or the wildcard ``#`` for each bit.

    Raises
    ------
    ProdsysError
        If `pattern` is empty or contains another character.

    Examples
    --------
    >>> schema = Schema("1#0#")
    >>> schema.matches("1101"), schema.order, schema.defining_length
    (True, 2, 2)
    """

    pattern: str

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str) or not self.pattern or self.pattern.strip("01#"):
            raise ProdsysError(
                f"a schema must contain only 0, 1 and #, not {format_excerpt(self.pattern)}"
            )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a schema as people type it.

        Parameters
        ----------
        text : str
            A pattern in which spaces may group the bits and ``*`` may stand for ``#``.

        Returns
        -------
        Schema
            The schema.
        """
        return cls("".join(text.replace("`", "").replace("*", "#").split()))

    def __str__(self) -> str:
        return self.pattern

    def __len__(self) -> int:
        return len(self.pattern)

    @property
    def order(self) -> int:
        """The number of specified bits."""
        return len(self) - self.pattern.count("#")

    @property
    def specificity(self) -> float:
        """The fraction of bits that are specified."""
        return self.order / len(self)

    @property
    def defining_length(self) -> int:
        """The distance from the first specified bit to the last."""
        return max(len(self.pattern.strip("#")) - 1, 0)

    def matches(self, bits: Bits) -> bool:
        """Test a message against the schema.

        Parameters
        ----------
        bits : str or iterable of int
            A message of the same length.

        Returns
        -------
        bool
            Whether every specified bit equals the message's.
        """
        return all(symbol in ("#", bit) for symbol, bit in self._zip_with(to_bit_string(bits)))

    def subsumes(self, other: "Schema") -> bool:
        """Test whether the schema is at least as general as another.

        Parameters
        ----------
        other : Schema
            A schema of the same length.

        Returns
        -------
        bool
            Whether this schema matches every message that `other` matches.
        """
        return all(left in ("#", right) for left, right in self._zip_with(other.pattern))

    def fill(self, bits: Bits) -> str:
        """Apply Holland's pass-through: replace each wildcard with the message's bit.

        Parameters
        ----------
        bits : str or iterable of int
            A message of the same length.

        Returns
        -------
        str
            The resulting message.
        """
        pairs = self._zip_with(to_bit_string(bits))
        return "".join(bit if symbol == "#" else symbol for symbol, bit in pairs)

    def _zip_with(self, text: str) -> Iterable[tuple[str, str]]:
        if len(text) != len(self):
            bits = format_count(len(text), "bit")
            raise ProdsysError(f"{format_excerpt(text)} has {bits} and {self} has {len(self)}")
        return zip(self.pattern, text, strict=True)
