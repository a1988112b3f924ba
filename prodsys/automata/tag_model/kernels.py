"""Compiled generations of the tag model: partner choice, the prisoner's dilemma, reproduction."""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.randomness import derive_key, sample_uniform_at

# The columns of a genome array of shape (population, 4). A schema is a mask and a value.
_GENE_COUNT = 4
SCHEMA_MASK, SCHEMA_VALUE, TAG, STRATEGY = range(_GENE_COUNT)
_MAX_GENE_BITS = 64

# From the highest bit: the first move, the reply to cooperation, and the reply to defection.
# A move of 1 cooperates.
STRATEGY_BITS = 3
NO_PARTNER = -1

_PARTNER_STREAM, _STRANGER_STREAM, _PARENT_STREAM, _MUTATION_STREAM = range(4)


class TagModelParameters(NamedTuple):
    """The constants of a run."""

    mean_payoffs: FloatArray  # (8, 8): of the row strategy against the column strategy
    cooperation_rates: FloatArray  # (8, 8): over the moves of both players
    tag_bits: int
    mutation_rate: float
    ignore_tags: bool


def tabulate_games(round_count: int, payoffs: tuple[float, ...]) -> tuple[FloatArray, FloatArray]:
    """Compute the mean payoff and the cooperation rate for every pair of strategies."""
    temptation, reward, punishment, sucker = payoffs
    payoff_matrix = np.array([[punishment, temptation], [sucker, reward]])
    strategies = np.indices((2**STRATEGY_BITS, 2**STRATEGY_BITS))[0]
    moves = strategies >> 2  # of the row player; the transpose holds the column player's
    payoff_sums, cooperation_sums = np.zeros((2, *strategies.shape))
    for _ in range(round_count):
        payoff_sums += payoff_matrix[moves, moves.T]
        cooperation_sums += (moves + moves.T) / 2
        # Strategy bit 1 is the reply to cooperation (move 1), and bit 0 the reply to defection.
        moves = strategies >> moves.T & 1
    return payoff_sums / round_count, cooperation_sums / round_count


@kernel
def run_generations(
    parameters: TagModelParameters,
    genomes: IntArray,
    seed: int,
    first_generation: int,
    cooperation_rates: FloatArray,
) -> None:
    """Evolve `genomes` in place, for one generation per entry of the output `cooperation_rates`."""
    partners, candidates = np.empty(len(genomes), np.int64), np.empty(len(genomes), np.int64)
    tags = np.empty(len(genomes), np.int64)  # contiguous, for the quadratic search below
    for generation in range(len(cooperation_rates)):
        key = derive_key(seed, first_generation + generation)
        for agent in range(len(genomes)):
            tags[agent] = genomes[agent, TAG]
        for agent in range(len(genomes)):
            # List the other agents for which the XOR of the two tags matches the agent's schema.
            # The append is branchless: the count advances only past an accepted agent.
            mask, expected = genomes[agent, SCHEMA_MASK], genomes[agent, SCHEMA_VALUE] ^ tags[agent]
            count = 0
            if not parameters.ignore_tags:
                for other in range(len(genomes)):
                    candidates[count] = other
                    count += (((tags[other] ^ expected) & mask) == 0) & (other != agent)

            # The partner is a random one of them.
            index = _sample_index(derive_key(key, _PARTNER_STREAM), agent, count)
            partners[agent] = candidates[index] if count else NO_PARTNER
        cooperation_rates[generation] = play_and_reproduce(parameters, genomes, partners, key)


@kernel
def play_and_reproduce(
    parameters: TagModelParameters, genomes: IntArray, partners: IntArray, key: int
) -> float:
    """Play one game per agent, replace `genomes` by offspring, and return the cooperation rate.

    `partners`, of shape (population,), holds each agent's opponent; NO_PARTNER gives a random one.
    """
    size = len(genomes)
    payoff_sums, game_counts, cooperation_sum = np.zeros(size), np.zeros(size), 0.0
    # Both players score, so an agent can have several games.
    for agent in range(size):
        opponent = partners[agent]
        if opponent == NO_PARTNER:
            offset = 1 + _sample_index(derive_key(key, _STRANGER_STREAM), agent, size - 1)
            opponent = (agent + offset) % size
        strategy, opponent_strategy = genomes[agent, STRATEGY], genomes[opponent, STRATEGY]
        payoff_sums[agent] += parameters.mean_payoffs[strategy, opponent_strategy]
        payoff_sums[opponent] += parameters.mean_payoffs[opponent_strategy, strategy]
        game_counts[agent] += 1
        game_counts[opponent] += 1
        cooperation_sum += parameters.cooperation_rates[strategy, opponent_strategy]
    _reproduce(parameters, genomes, payoff_sums, game_counts, key)
    return cooperation_sum / size


@inner
def _reproduce(
    parameters: TagModelParameters,
    genomes: IntArray,
    payoff_sums: FloatArray,
    game_counts: FloatArray,
    key: int,
) -> None:
    """Replace each genome by a mutated copy of the winner of a binary tournament on mean payoff."""
    size, parents, parent_key = len(genomes), genomes.copy(), derive_key(key, _PARENT_STREAM)
    for child in range(size):
        parent = _sample_index(parent_key, 2 * child, size)
        rival = _sample_index(parent_key, 2 * child + 1, size)
        if payoff_sums[rival] / game_counts[rival] > payoff_sums[parent] / game_counts[parent]:
            parent = rival
        for gene in range(_GENE_COUNT):
            genomes[child, gene] = parents[parent, gene]
        mutation_key = derive_key(derive_key(key, _MUTATION_STREAM), child)
        _mutate_genome(parameters, genomes, child, mutation_key)


@inner
def _mutate_genome(parameters: TagModelParameters, genomes: IntArray, agent: int, key: int) -> None:
    """Flip each bit with the mutation rate, then clear the schema's values at its wildcards."""
    for gene in range(_GENE_COUNT):
        for bit in range(STRATEGY_BITS if gene == STRATEGY else parameters.tag_bits):
            if sample_uniform_at(key, _MAX_GENE_BITS * gene + bit) < parameters.mutation_rate:
                genomes[agent, gene] ^= 1 << bit
    genomes[agent, SCHEMA_VALUE] &= genomes[agent, SCHEMA_MASK]


@inner
def _sample_index(key: int, position: int, count: int) -> int:
    """Return a uniform index below `count`, from number `position` of the random stream `key`."""
    return int(sample_uniform_at(key, position) * count)
