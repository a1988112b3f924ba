"""A plain XCS that follows Butz and Wilson (2002) step by step. It shares no code with prodsys.

A condition is two integers: a mask of the specified bits, and their values.
"""

import copy
import random
from dataclasses import dataclass


@dataclass(eq=False)
class Classifier:
    mask: int
    bits: int
    action: int
    time_stamp: int
    prediction: float = 10.0
    error: float = 0.0
    fitness: float = 0.01
    experience: int = 0
    action_set_size: float = 1.0
    numerosity: int = 1


@dataclass
class ReferenceXCS:
    length: int
    action_count: int
    seed: int
    N: int
    beta: float = 0.2
    alpha: float = 0.1
    epsilon_0: float = 10
    nu: float = 5
    gamma: float = 0.71
    theta_ga: float = 25
    chi: float = 0.8
    mu: float = 0.04
    theta_del: int = 20
    delta: float = 0.1
    theta_sub: int = 20
    p_hash: float = 0.5

    def __post_init__(self):
        self.rng, self.population, self.time = random.Random(self.seed), [], 0

    def learn_function(self, task, trials):
        """Run explore trials of a Boolean task. Its exploit trials would change no parameter."""
        rows = [[self.rng.randrange(2) for _ in range(self.length)] for _ in range(trials)]
        for row, answer in zip(rows, task.answers(rows).tolist(), strict=True):
            state, action = encode_state(row), self.rng.randrange(self.action_count)
            action_set = [cl for cl in self.generate_match_set(state) if cl.action == action]
            self.update_set(action_set, 1000 * (action == answer))
            self.time += 1
            self.run_ga(action_set, state)
        return self

    def learn_maze(self, maze, trials):
        """Run pairs of an explore and an exploit episode."""
        states, transitions = [*map(encode_state, maze.observations)], maze.leads_to.tolist()
        for explores in [True, False] * trials:
            cell, previous = self.rng.randrange(len(states)), None
            for _ in range(maze.max_steps):
                match_set = self.generate_match_set(state := states[cell])
                payoffs = generate_prediction_array(match_set)
                action = self.rng.choice([*payoffs]) if explores else max(payoffs, key=payoffs.get)
                action_set = [cl for cl in match_set if cl.action == action]
                self.time += explores
                if previous:
                    self.reinforce(*previous, self.gamma * max(payoffs.values()), explores)
                cell, previous = transitions[cell][action], (action_set, state)
                if cell < 0:
                    self.reinforce(action_set, state, 1000, explores)
                    break
        return self

    def predict(self, rows):
        arrays = (generate_prediction_array(self.match(encode_state(row))) for row in rows)
        return [max(payoffs, key=payoffs.get, default=0) for payoffs in arrays]

    def match(self, state):
        return [cl for cl in self.population if state & cl.mask == cl.bits]

    def generate_match_set(self, state):
        while True:
            match_set = self.match(state)
            absent = set(range(self.action_count)) - {cl.action for cl in match_set}
            if not absent:
                return match_set
            mask = encode_state(self.rng.random() >= self.p_hash for _ in range(self.length))
            action = self.rng.choice(sorted(absent))
            self.population.append(Classifier(mask, state & mask, action, self.time))
            self.delete_from_population()

    def reinforce(self, action_set, state, payoff, explores):
        if action_set := [cl for cl in action_set if cl.numerosity]:
            self.update_set(action_set, payoff)
            if explores:
                self.run_ga(action_set, state)

    def update_set(self, action_set, payoff):
        set_size, accuracies = sum(cl.numerosity for cl in action_set), []
        for cl in action_set:
            cl.experience += 1
            rate = max(self.beta, 1 / cl.experience)
            # Of the two orders that the description allows, this one is better on hard tasks.
            cl.error += rate * (abs(payoff - cl.prediction) - cl.error)
            cl.prediction += rate * (payoff - cl.prediction)
            cl.action_set_size += rate * (set_size - cl.action_set_size)
            ratio = cl.error / self.epsilon_0
            accuracies.append(cl.numerosity * (1 if ratio < 1 else self.alpha * ratio**-self.nu))
        accuracy_sum = sum(accuracies)
        for cl, accuracy in zip(action_set, accuracies, strict=True):
            cl.fitness += self.beta * (accuracy / accuracy_sum - cl.fitness)

    def run_ga(self, action_set, state):
        elapsed = sum((self.time - cl.time_stamp) * cl.numerosity for cl in action_set)
        if elapsed <= self.theta_ga * sum(cl.numerosity for cl in action_set):
            return
        for cl in action_set:
            cl.time_stamp = self.time
        parents = self.rng.choices(action_set, [cl.fitness for cl in action_set], k=2)
        children = [*map(copy.copy, parents)]
        for child in children:
            child.fitness *= 0.1 / child.numerosity
            child.numerosity, child.experience = 1, 0
        if self.rng.random() < self.chi:
            self.apply_crossover(*children)
        for child in children:
            self.apply_mutation(child, state)
            self.insert_offspring(child, parents)
            self.delete_from_population()

    def apply_crossover(self, first, second):
        x, y = (self.rng.randrange(self.length + 1) for _ in range(2))
        segment = abs(2**x - 2**y)
        for name in ("mask", "bits"):
            difference = (getattr(first, name) ^ getattr(second, name)) & segment
            for child in (first, second):
                setattr(child, name, getattr(child, name) ^ difference)
        first.prediction = second.prediction = (first.prediction + second.prediction) / 2
        first.error = second.error = (first.error + second.error) / 2
        first.fitness = second.fitness = (first.fitness + second.fitness) / 2

    def apply_mutation(self, cl, state):
        cl.mask ^= encode_state(self.rng.random() < self.mu for _ in range(self.length))
        cl.bits = state & cl.mask
        if self.rng.random() < self.mu:
            cl.action = (cl.action + self.rng.randrange(1, self.action_count)) % self.action_count

    def insert_offspring(self, child, parents):
        """A subsuming parent or an identical classifier absorbs the offspring."""
        subsumers = [cl for cl in parents if cl.numerosity and self.does_subsume(cl, child)]
        key = child.mask, child.bits, child.action
        for cl in subsumers or (
            cl for cl in self.population if (cl.mask, cl.bits, cl.action) == key
        ):
            cl.numerosity += 1
            return
        self.population.append(child)

    def does_subsume(self, general, special):
        could_subsume = general.experience > self.theta_sub and general.error < self.epsilon_0
        is_more_general = general.mask & special.mask == general.mask != special.mask
        agrees = special.bits & general.mask == general.bits and general.action == special.action
        return could_subsume and is_more_general and agrees

    def delete_from_population(self):
        size = sum(cl.numerosity for cl in self.population)
        if size <= self.N:
            return
        mean_fitness, votes = sum(cl.fitness for cl in self.population) / size, []
        for cl in self.population:
            votes.append(cl.action_set_size * cl.numerosity)
            fitness = cl.fitness / cl.numerosity
            if cl.experience > self.theta_del and fitness < self.delta * mean_fitness:
                votes[-1] *= mean_fitness / fitness
        (cl,) = self.rng.choices(self.population, votes)
        cl.numerosity -= 1
        if not cl.numerosity:
            self.population.remove(cl)


def encode_state(bits):
    return sum(int(bit) << index for index, bit in enumerate(bits))


def generate_prediction_array(match_set):
    sums = {}
    for cl in match_set:
        weighted, fitness = sums.get(cl.action, (0, 0))
        sums[cl.action] = weighted + cl.prediction * cl.fitness, fitness + cl.fitness
    return {action: weighted / fitness for action, (weighted, fitness) in sorted(sums.items())}
