"""Infer L-systems from fresh line drawings and words, against a plain DEAP genetic algorithm.

    python benchmarks/evolve_lsystems.py [SUITE ...] [--first-seed N] [--count N] [--seconds S]

Budgets are CPU seconds on one worker. The problems are drawn and scored without prodsys.
"""

import argparse
import cmath
import math
import random
import statistics
import time
from contextlib import suppress
from itertools import pairwise

import line_drawings as drawings
import numpy as np
from deap import algorithms, base, creator, tools
from measure import print_table
from skimage.morphology import convex_hull_image
from word_sequences import generate_deterministic_words, generate_stochastic_sequences

import prodsys as ps
from prodsys.evolution import budget

MAX_SYMBOL_COUNT = 120

creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Genes", list, fitness=creator.Fitness)


def create_classic_curve(seed):
    """Return a classic curve, at its usual depth or one step less."""
    grammar = list(drawings.CLASSIC_CURVES.values())[seed % len(drawings.CLASSIC_CURVES)]
    return grammar._replace(steps=max(2, grammar.steps - random.Random(seed).randrange(2)))


# The grammar generator, whether it is rotated, whether it is scanned, and the F1 to reach.
DRAWING_SUITES = {
    "classic": (create_classic_curve, True, False, 0.95),
    "curves": (drawings.create_random_curve, True, False, 0.95),
    "curling": (drawings.create_curling_plant, False, False, 0.9),
    "three-rule": (drawings.create_three_rule_plant, False, False, 0.9),
    "scans": (drawings.create_random_plant, True, True, 0.9),
    "upright": (drawings.create_random_plant, False, False, 0.99),
}


def run_plain_ga(gene_count, max_gene, evaluate, seconds):
    """Return the best integer vector found by tournaments, two-point crossover and resets."""
    random.seed(0)
    toolbox, best = base.Toolbox(), tools.HallOfFame(1)
    toolbox.register("evaluate", lambda genes: (evaluate(genes),))
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutUniformInt, low=0, up=max_gene, indpb=2 / gene_count)
    toolbox.register("select", tools.selTournament, tournsize=3)
    population = [
        creator.Genes(random.choices(range(max_gene + 1), k=gene_count)) for _ in range(100)
    ]
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        population, _ = algorithms.eaSimple(
            population, toolbox, 0.6, 0.5, 1, halloffame=best, verbose=False
        )
    return best[0]


def decode_plant(genes):
    angle, steps, rewrites_edges, *body = genes
    symbols = ["F", "F", "F" if rewrites_edges % 2 else "X", "+", "-", "[", "]", "", "", ""]
    word, depth = "", 0
    for gene in body:
        if (symbol := symbols[gene % 10]) != "]" or depth:
            word, depth = word + symbol, depth + (symbol == "[") - (symbol == "]")
    word += "]" * depth
    axiom, rules = ("F", {"F": word}) if rewrites_edges % 2 else ("X", {"X": word, "F": "FF"})
    return drawings.Grammar(axiom, rules, 10 + angle / 10, 3 + steps % 5)


def fit_plant_by_plain_ga(target, seconds):
    def evaluate(genes):
        with suppress(ps.ProdsysError), ps.limits(modules=200_000):
            return target(ps.LSystem(*decode_plant(genes)))
        return 0

    return decode_plant(run_plain_ga(27, 499, evaluate, seconds))


def is_solved_by_plain_ga(words, seconds):
    """The genes are the lengths of the successors, which are read from the next word."""
    letters = sorted(set("".join(words[:-1])))

    def count_consistent_letters(genes):
        lengths, successors, count = dict(zip(letters, genes, strict=False)), {}, 0
        for before, after in pairwise(words):
            index = 0
            for letter in before:
                successor = after[index : index + lengths[letter]]
                if successors.setdefault(letter, successor) != successor:
                    return count
                index, count = index + len(successor), count + 1
            if index != len(after):
                return count
            count += 1
        return np.inf

    best = run_plain_ga(len(letters) + 2, 24, count_consistent_letters, seconds)
    return count_consistent_letters(best) == np.inf


def time_evolution(target, seconds):
    start = time.process_time()
    best = ps.evolve(ps.LSystem, target, seconds=seconds, seed=1, workers=1).best
    return best, time.process_time() - start


def measure_drawings(suite, seeds, peer_count, seconds):
    create_grammar, is_rotated, is_scanned, min_f1 = DRAWING_SUITES[suite]
    success_count = 0
    for index, seed in enumerate(seeds):
        grammar, style = create_grammar(seed), drawings.create_random_style(seed)
        rotation = cmath.rect(1, is_rotated * random.Random(seed).uniform(0, math.tau))
        picture = drawings.draw_segments(grammar.compute_segments() * rotation, **style)
        target = ps.targets.Image(drawings.simulate_scan(picture, seed) if is_scanned else picture)
        best, elapsed = time_evolution(target, seconds)
        f1 = drawings.compute_f1(picture, drawings.draw_system(best, **style))
        symbol_count = len(best.start) + sum(1 + len(rule.result) for rule in best.rules)
        success_count += f1 >= min_f1 and symbol_count <= MAX_SYMBOL_COUNT
        hull = np.where(convex_hull_image(np.asarray(picture) < 160), 0, 255)
        peer_f1 = ""
        if index < peer_count:
            segments = fit_plant_by_plain_ga(target, seconds).compute_segments()
            peer_f1 = drawings.compute_f1(picture, drawings.draw_segments(segments, **style))
        yield grammar, f1, symbol_count, elapsed, drawings.compute_f1(picture, hull), peer_f1
    summary = f"{suite}: F1 >= {min_f1} in at most {MAX_SYMBOL_COUNT} symbols"
    yield summary, f"{success_count} of {len(seeds)}", "", "", "", ""


def measure_words(seeds, peer_count, seconds):
    exact_count, underdetermined_count, times = 0, 0, []
    for seed in seeds:
        words = generate_deterministic_words(seed)
        if not words[0] or len(words) < 2:
            continue
        best, elapsed = time_evolution(ps.targets.Words(words), seconds)
        table = str.maketrans({str(rule.condition): str(rule.result) for rule in best.rules})
        exact_count += all(before.translate(table) == after for before, after in pairwise(words))
        underdetermined_count += len(words) < len(set("".join(words)))
        times.append(elapsed)
    solved = [
        is_solved_by_plain_ga(generate_deterministic_words(seed), seconds)
        for seed in seeds[:peer_count]
    ]
    peer = f"{sum(solved)} of {len(solved)}"
    yield len(times), underdetermined_count, exact_count, statistics.median(times), max(times), peer


def measure_weights(seeds, seconds):
    errors, times = [], []
    for seed in seeds:
        expected, sequences = generate_stochastic_sequences(seed)
        best, elapsed = time_evolution(ps.targets.Words(sequences), seconds)
        actual = {(str(rule.condition), str(rule.result)): rule.weight or 1 for rule in best.rules}
        errors.append(
            max(abs(expected.get(key, 0) - actual.get(key, 0)) for key in expected | actual)
        )
        times.append(elapsed)
    close_count = sum(error <= 0.05 for error in errors)
    yield len(errors), close_count, statistics.median(errors), max(errors), statistics.median(times)


def run_drawings(suite, options):
    seeds = range(options.first_seed, options.first_seed + options.count)
    header = ["Drawing", "F1 at 2 px", "Symbols", "CPU s", "Hull's F1", "Plain GA's F1"]
    print_table(header, measure_drawings(suite, seeds, options.peer_count, options.seconds))


def run_words(first_seed):
    time_evolution(ps.targets.Words(generate_stochastic_sequences(1, 10)[1]), 1)  # compiles
    seeds = range(first_seed, first_seed + 320)
    header = ["Systems", "Fewer words than letters", "Exact", "Median CPU s", "Max", "Plain GA"]
    print_table(header, measure_words(seeds, peer_count=12, seconds=4))
    header = ["Stochastic systems", "Within 0.05", "Median error", "Max", "Median CPU s"]
    print_table(header, measure_weights(seeds[:32], seconds=45))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    suites = [*DRAWING_SUITES, "words"]
    parser.add_argument("suites", nargs="*", default=suites, help=f"any of {', '.join(suites)}")
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--count", type=int, default=8, help="drawings per suite")
    parser.add_argument("--seconds", type=float, default=20, help="budget per drawing")
    parser.add_argument("--peer-count", type=int, default=1, help="drawings for the plain GA")
    options = parser.parse_args()
    budget.time_source.set(time.process_time)
    for grammar in (drawings.create_random_plant(1), drawings.CLASSIC_CURVES["dragon"]):  # compile
        time_evolution(ps.targets.Image(drawings.draw_segments(grammar.compute_segments())), 1)
    for suite in options.suites:
        if suite == "words":
            run_words(options.first_seed)
        else:
            run_drawings(suite, options)


if __name__ == "__main__":
    main()
