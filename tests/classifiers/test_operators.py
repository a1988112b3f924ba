"""The probability distributions of deletion, mutation and crossover."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom, chisquare

from prodsys.classifiers import UCS, XCS, XCSF, ZCS, FuzzyLCS
from prodsys.environments import Maze, Multiplexer, Table

SIGNIFICANCE = 1e-4
ROWS = np.random.default_rng(0).random((200, 2))
PRODUCT = Table(ROWS, ROWS.prod(axis=1))


def assert_distribution(counts, probabilities):
    """Apply the chi-squared test, after merging the outcomes that are expected under 5 times."""
    counts, expected = np.array(counts), np.sum(counts) * np.array(probabilities)
    assert not counts[expected == 0].any()
    is_rare = expected < 5
    assert counts[is_rare].sum() <= 5 + 2 * expected[is_rare].sum()
    counts, expected = counts[~is_rare], expected[~is_rare]
    assert chisquare(counts, expected * counts.sum() / expected.sum()).pvalue > SIGNIFICANCE


def compute_deletion_votes(agent):
    """Compute the published votes from the rules' parameters alone."""
    population = agent.engine.pool.population
    slots = np.flatnonzero(population.numerosity[: population.nursery])
    numerosity, votes = population.numerosity[slots], np.zeros(population.nursery)
    fitness = population.fitness[slots] / numerosity
    mean_fitness = population.fitness[slots].sum() / numerosity.sum()
    if isinstance(agent, ZCS | FuzzyLCS):
        votes[slots] = numerosity / fitness
    else:
        is_experienced = population.experience[slots] > agent.settings.deletion_experience
        factors = np.where(
            is_experienced & (fitness < 0.1 * mean_fitness), mean_fitness / fitness, 1
        )
        votes[slots] = population.niche_size[slots] * numerosity * factors
    return votes


@pytest.mark.parametrize(
    ("learner_class", "task"),
    [
        (XCS, Multiplexer(6)),
        (XCS.from_published, Maze.named("woods1")),
        (UCS, Multiplexer(11)),
        (XCSF, PRODUCT),
        (ZCS, Maze.named("woods1")),
        (FuzzyLCS, PRODUCT),
    ],
)
def test_deletion_is_proportional_to_the_votes(learner_class, task):
    size_name = "N" if learner_class is XCS.from_published else "population"
    agent = learner_class(seed=1, **{size_name: 150})
    for _ in range(3):
        pool = agent.learn(task, 700).engine.pool
        votes = compute_deletion_votes(agent)
        slots = [pool.select_for_deletion() for _ in range(10_000)]
        assert_distribution(np.bincount(slots, minlength=len(votes)), votes / votes.sum())


def test_rule_with_a_quarter_of_the_votes_gets_a_quarter_of_the_deletions():
    pool = (
        XCS(seed=1, population=400, deletion_experience=10**9)
        .learn(Multiplexer(20), 500)
        .engine.pool
    )
    population = pool.population
    population.niche_size[:] = 1
    pool.invalidate_votes(slots := np.flatnonzero(population.numerosity[: population.nursery]))
    others = population.total - population.numerosity[rule := slots[0]]
    pool.add_copies(rule, others // 3 - population.numerosity[rule])
    frequency = np.mean([pool.select_for_deletion() == rule for _ in range(10_000)])
    assert frequency == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("task", "rate"),
    [(Multiplexer(20), 0.3), (Multiplexer(70), 0.3), (Multiplexer(11, real=True), 0.15)],
)
def test_mutation_adds_and_removes_tests_equally_often_at_uniform_positions(task, rate):
    pool = XCS(seed=1, mutation=0.3, specificity=0.5, spread=0.1).learn(task, 0).engine.pool
    conditions, parent, input_count = pool.conditions, pool.population.nursery, len(task.inputs)
    row = task.sample(1)[0] if task.inputs.are_bits else np.full(input_count, 0.5)

    def find_tested(rule):
        return {index for index in range(input_count) if conditions.is_tested(rule, index)}

    conditions.cover(parent, row)
    tested, outcomes, changes = find_tested(parent), Counter(), Counter()
    for _ in range(2000):
        pool.copy(parent, parent + 1)
        conditions.mutate(parent + 1, row)
        assert conditions.holds(parent + 1, row)
        mutated = find_tested(parent + 1)
        outcomes[len(mutated - tested), len(tested - mutated)] += 1
        changes.update(mutated ^ tested)
    counts = [outcomes[added, removed] for added in (0, 1) for removed in (0, 1)]
    assert sum(counts) == 2000
    assert_distribution(counts, np.outer([1 - rate, rate], [1 - rate, rate]).ravel())
    group_sizes = [
        len(tested) if i in tested else input_count - len(tested) for i in range(input_count)
    ]
    assert_distribution([changes[i] for i in range(input_count)], 0.5 / np.array(group_sizes))


def test_published_mutation_changes_each_bit_independently():
    engine = XCS.from_published(seed=1, mu=0.1).learn(task := Multiplexer(20), 0).engine
    pool, parent, row = engine.pool, engine.pool.population.nursery, task.sample(1)[0]
    pool.conditions.cover(parent, row)
    changes = []
    for _ in range(2000):
        pool.copy(parent, parent + 1)
        engine.discovery._mutate_condition(parent + 1, row)
        assert pool.conditions.holds(parent + 1, row)
        patterns = (pool.conditions.describe(rule).pattern for rule in (parent, parent + 1))
        changes.append([old != new for old, new in zip(*patterns, strict=True)])
    assert_distribution(np.sum(changes, axis=0), np.full(20, 1 / 20))
    assert_distribution(
        np.bincount(np.sum(changes, axis=1), minlength=21), binom.pmf(range(21), 20, 0.1)
    )


def test_published_crossover_swaps_the_segment_between_two_uniform_points():
    engine = XCS.from_published(seed=1, p_hash=0).learn(Multiplexer(6), 0).engine
    conditions, first, children = engine.pool.conditions, engine.pool.population.nursery, Counter()
    for _ in range(2000):
        conditions.cover(first, np.zeros(6))
        conditions.cover(first + 1, np.ones(6))
        engine.discovery._cross_conditions(first, first + 1)
        pattern, sibling = (conditions.describe(rule).pattern for rule in (first, first + 1))
        assert int(pattern, 2) ^ int(sibling, 2) == 0b111111
        children[pattern] += 1
    expected = Counter(
        ("0" * min(x, y) + "1" * abs(x - y)).ljust(6, "0") for x in range(7) for y in range(7)
    )
    assert children.keys() == expected.keys()
    assert_distribution([children[key] for key in expected], np.array([*expected.values()]) / 49)
