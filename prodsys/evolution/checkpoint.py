"""A run in a JSON file that is replaced atomically. docs/evolution.md defines the format."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import PathLike, check_output, read_text, write_text
from prodsys.core.validation import check_integer, check_real
from prodsys.evolution.archives import GridArchive
from prodsys.evolution.evaluation import CANDIDATE_ERRORS, check_objective_count
from prodsys.evolution.individuals import Individual, Objectives, Population, sort_by_rank
from prodsys.evolution.islands import Island
from prodsys.evolution.optimizer import Optimizer
from prodsys.evolution.problems import resize_search
from prodsys.evolution.selection import select_pareto_front
from prodsys.evolution.state import HISTORY_COLUMNS
from prodsys.evolution.targets.base import FunctionTarget, get_callable_name

FORMAT_VERSION = 1

_FORMAT_KEY = "prodsys checkpoint"
_OPTIONAL_SETTINGS = ("other_starts", "evaluate", "crossover_probability", "archive")
_MIN_INTERVAL_SECONDS = 1.0
_MAX_TIME_FRACTION = 0.02  # of a run, spent on writing
_VERIFIED_COUNT = 3  # of the best stored individuals, which are evaluated again on resume
_MALFORMED_DATA_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)


class Checkpoint:
    """Stores and restores the state of one optimizer.

    The settings that must match on resume are the user's arguments, not the defaults derived from
    them, which may change between releases.
    """

    def __init__(self, path: PathLike, optimizer: Optimizer) -> None:
        check_output(path)
        self.path, self.optimizer = path, optimizer
        self.problem, self.search = optimizer.problem, optimizer.search
        problem, target = self.problem, self.problem.target
        type_name = "Function" if isinstance(target, FunctionTarget) else type(target).__name__
        self.settings: dict[str, Any] = {
            "kind": problem.kind.kind,
            "target": f"{type_name} {target.compute_fingerprint()}",
            "start": None if problem.start is None else problem.start.to_text(),
            "frozen": [*sorted(problem.frozen_rules), *sorted(problem.frozen_settings)],
            **optimizer.operator_names,
        }
        if problem.other_starts:
            self.settings["other_starts"] = [start.to_text() for start in problem.other_starts]
        if isinstance(optimizer.archive, GridArchive):
            self.settings["archive"] = [
                [axis.name, get_callable_name(axis.function), *axis[2:]]
                for axis in optimizer.archive.axes
            ]
        self._next_write_time = -math.inf

    # Writing

    def write_if_due(self) -> None:
        """Write, unless the previous write was too recent."""
        if (start_time := time.monotonic()) >= self._next_write_time:
            self.write()
            interval = (time.monotonic() - start_time) / _MAX_TIME_FRACTION
            self._next_write_time = start_time + max(_MIN_INTERVAL_SECONDS, interval)

    def write(self) -> None:
        """Write the completed generations, if any candidate is valid.

        "best" also covers an unfinished generation, which a resumed run repeats.
        """
        state, search = self.optimizer.state, self.search
        if not (front := self.optimizer.compute_front()):
            return
        sizes = {"islands": search.island_count, "population": search.population_size}
        content = {
            _FORMAT_KEY: FORMAT_VERSION,
            "settings": self.settings | sizes | {"seed": state.seed},
            "best": search.to_result(front[0].genome).to_text(),
            "seconds": state.elapsed_seconds,
            "islands": [
                {
                    "population": list(map(self._encode_individual, island.population)),
                    "front": list(map(self._encode_individual, island.front)),
                    "evaluations": island.evaluation_count,
                    "failures": island.failure_count,
                    "last_failure": island.last_failure,
                }
                for island in state.islands
            ],
            "champions": [
                [generation, self._encode_individual(individual)]
                for generation, individual in state.improvements
            ],
            "history": state.history,
        }
        write_text(self.path, json.dumps(content) + "\n")

    def _encode_individual(self, individual: Individual[Any]) -> Any:
        return [individual.fitness.wvalues, self.search.to_json(individual.genome)]

    # Reading

    def restore(self, **arguments: int | None) -> bool:
        """Load the file into the optimizer, and return whether there was a run to resume.

        The stored seed, islands and population apply; `arguments` that are not None must match.
        """
        if not Path(self.path).exists() or not (text := read_text(self.path)).strip():
            return False
        with prefix_errors(f"checkpoint {self.path}"):
            try:
                content = json.loads(text)
                self._check_settings(content, arguments)
                self._restore_state(content)
            except ProdsysError:
                raise
            except _MALFORMED_DATA_ERRORS:
                raise ProdsysError("the file is damaged, or is not a checkpoint") from None
            self._verify_fitness()
        self.optimizer.update_archive(_list_individuals(self.optimizer.state.islands))
        return True

    def _check_settings(self, content: Any, arguments: Mapping[str, int | None]) -> None:
        if content[_FORMAT_KEY] != FORMAT_VERSION:
            version = format_excerpt(content[_FORMAT_KEY])
            raise ProdsysError(f"this release reads format {FORMAT_VERSION}, got format {version}")
        given = {name: value for name, value in arguments.items() if value is not None}
        defaults = dict.fromkeys(_OPTIONAL_SETTINGS)
        stored = defaults | content["settings"]
        for name, value in (defaults | self.settings | given).items():
            if stored[name] != value and not self._are_equal_starts(name, stored[name]):
                raise _make_mismatch_error(name, _describe_difference(stored[name], value))

    def _are_equal_starts(self, name: str, stored: Any) -> bool:
        """Compare as systems, because another release may format the same system differently."""
        if name not in ("start", "other_starts") or stored is None:
            return False
        texts = [stored] if name == "start" else stored
        starts = self.problem.starts[:1] if name == "start" else self.problem.other_starts
        return starts == tuple(map(self.problem.kind.from_document, map(Document.parse, texts)))

    def _restore_state(self, content: Any) -> None:
        settings, decode = content["settings"], self._decode_individual
        resize_search(self.search, settings["islands"], settings["population"])
        self.optimizer.start_run(check_integer("seed", settings["seed"], 0, 2**63 - 1))
        state = self.optimizer.state
        with self.optimizer.model.evaluator.sandbox():
            state.islands = [
                Island(
                    list(map(decode, island["population"])),
                    list(map(decode, island["front"])),
                    check_integer("evaluations", island["evaluations"]),
                    check_integer("failures", island["failures"]),
                    str(island["last_failure"]),
                )
                for island in content["islands"]
            ]
            state.improvements = [
                (int(generation), decode(data)) for generation, data in content["champions"]
            ]
        state.history = [tuple(map(_decode_history_value, row)) for row in content["history"]]
        state.elapsed_seconds = check_real("seconds", content["seconds"], 0)
        row_lengths = set(map(len, state.history))
        if len(state.islands) != self.search.island_count or row_lengths - {len(HISTORY_COLUMNS)}:
            raise ValueError("the islands or the history have the wrong length")
        individuals = _list_individuals(state.islands)
        check_objective_count([individual.fitness.wvalues for individual in individuals])

    def _decode_individual(self, data: Any) -> Individual[Any]:
        first, *others = data[0]
        genome = self.search.from_json(data[1])
        objectives = tuple(check_real("a score", value) for value in (first, *others))
        return self.optimizer.model.evaluator.create_individual(genome, objectives)

    def _verify_fitness(self) -> None:
        """Detect another function of the same name, or a built-in fitness that has changed."""
        for stored in self.optimizer.state.compute_front()[:_VERIFIED_COUNT]:
            current = self._reevaluate([stored])
            if current and _are_close(current[0].fitness.wvalues, stored.fitness.wvalues):
                continue
            if not isinstance(self.problem.target, FunctionTarget):
                self._reevaluate_state()
            elif not current or not self._is_noisy(current[0]):
                outcome = f"scores {current[0].score}" if current else "fails"
                difference = f"a system that scored {stored.score} now {outcome}"
                raise _make_mismatch_error("target", difference)
            return

    def _is_noisy(self, individual: Individual[Any]) -> bool:
        repeated = self._reevaluate([individual])
        return not repeated or repeated[0].rank_key != individual.rank_key

    def _reevaluate(self, individuals: Population) -> list[Individual[Any]]:
        """Evaluate again, and drop the individuals that now fail."""
        evaluator, results = self.optimizer.model.evaluator, []
        for individual in individuals:
            with suppress(*CANDIDATE_ERRORS), evaluator.sandbox():
                results.append(evaluator.evaluate(individual.genome))
        return results

    def _reevaluate_state(self) -> None:
        state, islands = self.optimizer.state, []
        for island in state.islands:
            population = sort_by_rank(self._reevaluate(island.population))
            front = select_pareto_front([*self._reevaluate(island.front), *population])
            islands.append(island._replace(population=population, front=front))
        state.islands = islands
        if not (front := state.compute_front()):
            raise ProdsysError(
                "every stored system now fails; was the run made with higher limits?"
            )
        # The stored best stays in the log even if the new fitness prefers another genome.
        to_json = self.search.to_json
        if state.best and to_json(state.best.genome) == to_json(front[0].genome):
            state.improvements.pop()
        state.improvements.append((state.generation, front[0]))


def _list_individuals(islands: Sequence[Island]) -> Population:
    return [member for island in islands for member in (*island.front, *island.population)]


def _are_close(first: Objectives, second: Objectives) -> bool:
    return len(first) == len(second) and all(map(math.isclose, first, second))


def _decode_history_value(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(float, value))
    return None if value is None else value + 0  # raises TypeError unless it is a number


def _describe_difference(stored: object, given: object) -> str:
    """Quote the first line at which the two values' texts differ."""
    lines = zip_longest(str(stored).splitlines(), str(given).splitlines(), fillvalue="")
    stored, given = next((pair for pair in lines if pair[0] != pair[1]), (stored, given))
    return f"stored {format_excerpt(stored)}, given {format_excerpt(given)}"


def _make_mismatch_error(name: str, difference: str) -> ProdsysError:
    return ProdsysError(
        f"the stored run differs in its {name} ({difference}); "
        "pass the same value to resume, or use another file"
    )
