"""The state of an L-system: a word of modules, each a symbol with numeric parameters."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import ByteArray, FloatArray, IntArray
from prodsys.core.errors import LimitError, format_count
from prodsys.core.expressions import format_number

MAX_LETTERS = 256  # a module's letter is stored in one byte
_MAX_REPR_MODULES = 60

Letter = tuple[str, int]  # a symbol and its arity: A and A(x) are different letters
Alphabet = tuple[Letter, ...]
JitterKeys = NDArray[np.uint32]


class Module(NamedTuple):
    """One element of a `Word`.

    Parameters
    ----------
    symbol : str
        A character, or a name declared in the system's `modules`.
    parameters : tuple of float
        The module's parameter values.
    """

    symbol: str
    parameters: tuple[float, ...] = ()

    @property
    def letter(self) -> Letter:
        """The symbol and the number of parameters."""
        return self.symbol, len(self.parameters)

    def __str__(self) -> str:
        values = ",".join(map(format_number, self.parameters))
        return f"{self.symbol}({values})" if values else self.symbol


@dataclass(frozen=True, eq=False, repr=False)
class Word:
    """A sequence of modules, stored as arrays. It compares equal to its text.

    Parameters
    ----------
    alphabet : tuple of (str, int)
        The symbol and the parameter count of each letter.
    codes : ndarray of uint8, shape (n,)
        Each module's index in `alphabet`.
    parameters : ndarray of float64, shape (m,)
        The concatenated parameters of all modules.
    jitter_keys : ndarray of uint32, shape (n,), optional
        A random number per module, which determines its jitter and persists across steps.
    maturities : ndarray of float64, shape (n,), optional
        Between two steps, the fraction of each module's command that the turtle executes.
    variables : mapping of str to float or ndarray, optional
        The values of the system's global variables after the step that produced this word.

    Examples
    --------
    >>> word = encode_word([Module("F", (1.5,)), Module("+"), Module("A")])
    >>> str(word), len(word), word.symbols, word.parameters
    ('F(1.5)+A', 3, 'F+A', array([1.5]))
    """

    alphabet: Alphabet
    codes: ByteArray
    parameters: FloatArray
    jitter_keys: JitterKeys | None = None
    maturities: FloatArray | None = None
    variables: Mapping[str, Any] | None = None

    @property
    def symbols(self) -> str:
        """The text of the word without parameters."""
        return str(self.codes.data, "latin-1").translate([symbol for symbol, _ in self.alphabet])

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Module]:
        values = iter(self.parameters.data)
        for code in self.codes.data:
            symbol, arity = self.alphabet[code]
            yield Module(symbol, tuple(islice(values, arity)))

    def __str__(self) -> str:
        if not len(self.parameters):
            return self.symbols
        templates = [
            symbol.replace("%", "%%") + (f"({','.join(['%s'] * arity)})" if arity else "")
            for symbol, arity in self.alphabet
        ]
        template = str(self.codes.data, "latin-1").translate(templates)
        return template % tuple(map(format_number, self.parameters.data))

    def __repr__(self) -> str:
        prefix = "".join(map(str, islice(self, _MAX_REPR_MODULES)))
        ellipsis = "..." if len(self) > _MAX_REPR_MODULES else ""
        return f"<Word of {format_count(len(self), 'module')}: {prefix}{ellipsis}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Word | str) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def build_alphabet(letters: Iterable[Letter]) -> Alphabet:
    """Return the distinct `letters` in order of first occurrence."""
    alphabet = tuple(dict.fromkeys(letters))
    if len(alphabet) > MAX_LETTERS:
        raise LimitError(
            f"an L-system has at most {MAX_LETTERS} different modules, got {len(alphabet):,}"
        )
    return alphabet


def get_arities(alphabet: Alphabet) -> IntArray:
    """Return the parameter count of each letter."""
    return np.array([arity for _, arity in alphabet], dtype=np.int64)


def encode_word(modules: Iterable[Module], alphabet: Alphabet = ()) -> Word:
    """Encode `modules` in `alphabet`, extended by any letters that it lacks."""
    modules = list(modules)
    letters = [module.letter for module in modules]
    alphabet = build_alphabet([*alphabet, *letters])
    codes_by_letter = {letter: code for code, letter in enumerate(alphabet)}
    codes = np.array([codes_by_letter[letter] for letter in letters], dtype=np.uint8)
    values = [value for module in modules for value in module.parameters]
    return Word(alphabet, codes, np.array(values, dtype=np.float64))


def recode_word(word: Word, alphabet: Alphabet) -> Word:
    """Return a copy of `word` encoded in `alphabet`, extended by any letters that it lacks."""
    alphabet = build_alphabet([*alphabet, *word.alphabet])
    new_codes = np.array([*map(alphabet.index, word.alphabet)], dtype=np.uint8)
    return Word(alphabet, new_codes[word.codes], word.parameters.copy())
