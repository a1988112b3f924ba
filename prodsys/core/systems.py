"""The base class of every production system: a rule set and a match-select-apply step."""

import copy
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from prodsys.core.documents import END_MARK, FORMAT_VERSION, Document
from prodsys.core.errors import ProdsysError, format_count
from prodsys.core.files import PathLike, write_text
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText, parse_count, quote, strip_comment, unquote
from prodsys.core.randomness import StepRng, resolve_seed
from prodsys.core.registry import Registry
from prodsys.core.rules import Condition, Result, Rule, RuleSet
from prodsys.core.selection import Match, by_priority
from prodsys.core.validation import check_integer

_EXPORT_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".svg", ".pdf",
    ".mp4", ".glb", ".obj", ".ply", ".stl", ".npy", ".ifs", ".flame", ".flam3",
)  # fmt: skip

State = TypeVar("State")

SYSTEM_CLASSES: Registry[type["System[Any, Any, Any]"]] = Registry("kind")


class Step(NamedTuple, Generic[State]):
    """One element of a trace.

    Attributes
    ----------
    state : object
        The state after the step.
    fired : sequence of Match
        The matches that produced it.
    """

    state: State
    fired: Sequence[Match]


class System(ABC, Generic[State, Condition, Result]):
    """A production system: an immutable rule set with an initial state.

    A subclass sets `kind` and defines `match` and `apply`. The other methods have defaults for
    states, conditions and results that are strings. Two systems are equal when their texts are.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        The rules, as objects or as text.
    start : object
        The default initial state.
    steps : int, default 1
        The default number of steps.

    Attributes
    ----------
    kind : str
        The name under which the class is stored in `.rules` files.
    halts : bool
        Whether a run ends at the first step in which no rule fires.
    rules : RuleSet
        The parsed rules.

    Raises
    ------
    ProdsysError
        If a rule cannot be parsed.
    """

    kind: ClassVar[str]
    halts: ClassVar[bool] = True

    rules: RuleSet[Condition, Result]
    start: State
    steps: int

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            SYSTEM_CLASSES.register(cls.kind, cls)

    def __init__(
        self,
        rules: Iterable[Rule[Condition, Result] | RuleText | str],
        start: State,
        steps: int = 1,
    ) -> None:
        self.rules = self.parse_rules(rules)
        self.start = start
        self.steps = check_integer("steps", steps)

    @abstractmethod
    def match(self, state: State, chance: StepRng) -> Iterable[Match]:
        """Find the match set.

        Parameters
        ----------
        state : object
            The current state.
        chance : StepRng
            The step's random number generator.

        Returns
        -------
        iterable of Match
            Every rule at every position where its condition holds, in rule order.
        """

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        """Resolve the conflict among the matches at one position.

        Parameters
        ----------
        matches : sequence of Match
            The matches at that position, in rule order.
        chance : StepRng
            The step's random number generator.

        Returns
        -------
        sequence of Match
            The matches that fire. `prodsys.core.selection` has the policies.
        """
        return by_priority(matches, chance)

    @abstractmethod
    def apply(self, state: State, fired: Sequence[Match], chance: StepRng) -> State:
        """Fire the selected rules.

        Parameters
        ----------
        state : object
            The current state.
        fired : sequence of Match
            The selected matches, by position.
        chance : StepRng
            The step's random number generator.

        Returns
        -------
        object
            The next state.
        """

    def step(self, state: State, chance: StepRng) -> Step[State]:
        """Take the reference step, which defines the semantics that compiled code must reproduce.

        Parameters
        ----------
        state : object
            The current state.
        chance : StepRng
            The step's random number generator.

        Returns
        -------
        Step
            The next state, and the matches that fired.
        """
        matches_by_position: dict[int, list[Match]] = defaultdict(list)
        for match in self.match(state, chance):
            matches_by_position[match.where].append(match)
        fired: list[Match] = []
        for position in sorted(matches_by_position):
            fired += self.select(matches_by_position[position], chance)
        if fired or not self.halts:
            state = self.apply(state, tuple(fired), chance)
        return Step(state, tuple(fired))

    def trace(
        self, steps: int | None = None, start: Any = None, seed: int | None = None
    ) -> Iterator[Step[State]]:
        """Run the system with the reference step, and iterate over its states.

        Parameters
        ----------
        steps : int, optional
            The number of steps; by default the system's own.
        start : object, optional
            The initial state; by default the system's own.
        seed : int, optional
            Seed of the random choices; by default a random one.

        Returns
        -------
        iterator of Step
            The initial state, then each state with the matches that produced it.

        Raises
        ------
        LimitError
            If the run exceeds a size limit.
        """
        return self._iterate_steps(*self.resolve_run_arguments(steps, start, seed))

    def run(self, steps: int | None = None, start: Any = None, seed: int | None = None) -> State:
        """Run the system.

        Parameters
        ----------
        steps : int, optional
            The number of steps; by default the system's own.
        start : object, optional
            The initial state; by default the system's own.
        seed : int, optional
            Seed of the random choices; by default a random one.

        Returns
        -------
        object
            The final state.

        Raises
        ------
        LimitError
            If the run exceeds a size limit.
        """
        return self.advance(*self.resolve_run_arguments(steps, start, seed))

    def resolve_run_arguments(
        self, steps: int | None, start: Any, seed: int | None
    ) -> tuple[int, State, int]:
        """Validate the arguments of `run` and fill in their defaults.

        Parameters
        ----------
        steps : int, optional
            The number of steps; by default the system's own.
        start : object, optional
            The initial state; by default the system's own.
        seed : int, optional
            Seed of the random choices; by default a random one.

        Returns
        -------
        tuple
            The step count, the initial state and the seed.
        """
        steps = self.steps if steps is None else check_integer("steps", steps)
        check_limit("steps", steps, "the run")
        return steps, self.start if start is None else self.as_state(start), resolve_seed(seed)

    def as_state(self, start: Any) -> State:
        """Validate and convert an initial state.

        Parameters
        ----------
        start : object
            The state as a user supplied it.

        Returns
        -------
        object
            The state in the system's own representation.
        """
        return start  # type: ignore[no-any-return]

    def advance(self, steps: int, state: State, seed: int) -> State:
        """Compute the result of `run`. A subclass overrides this with a compiled path.

        Parameters
        ----------
        steps : int
            The validated number of steps.
        state : object
            The validated initial state.
        seed : int
            The seed.

        Returns
        -------
        object
            The final state, which must equal that of the reference step.
        """
        for step in self._iterate_steps(steps, state, seed):
            state = step.state
        return state

    def _iterate_steps(self, steps: int, state: State, seed: int) -> Iterator[Step[State]]:
        yield Step(state, ())
        for step_index in range(steps):
            state, fired = self.step(state, StepRng(seed, step_index))
            if self.halts and not fired:
                return
            yield Step(state, fired)

    def parse_rule(self, text: RuleText) -> Rule[Condition, Result]:
        """Parse one rule of this kind.

        Parameters
        ----------
        text : RuleText
            The rule's parts. `Rule.from_text` parses those that all kinds share.

        Returns
        -------
        Rule
            The rule.
        """
        if text.guard:
            raise ProdsysError(f"a rule of kind {self.kind} takes no guard")
        return Rule.from_text(text, unquote(text.condition), unquote(text.result))  # type: ignore[arg-type]

    def parse_rules(
        self, rules: Iterable[Rule[Condition, Result] | RuleText | str]
    ) -> RuleSet[Condition, Result]:
        """Parse a rule set.

        Parameters
        ----------
        rules : str or iterable of Rule or str
            Rules as objects or as text; a single string holds one rule per line.

        Returns
        -------
        RuleSet
            The rules.
        """

        def parse_one(rule: Rule[Condition, Result] | RuleText | str) -> Rule[Condition, Result]:
            if isinstance(rule, Rule):
                return rule
            if not isinstance(rule, str | RuleText):
                raise ProdsysError(
                    f"a rule must be a Rule or text such as 'A -> B', not {type(rule).__name__}"
                )
            text = RuleText.parse(rule) if isinstance(rule, str) else rule
            with text.prefix_errors():
                return self.parse_rule(text)

        if isinstance(rules, str):
            rules = [line for line in rules.splitlines() if strip_comment(line)]
        return RuleSet(map(parse_one, rules))

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """Create a system from a parsed `.rules` file.

        Parameters
        ----------
        document : Document
            The settings, rules and sections. The caller rejects whatever this method does not take.

        Returns
        -------
        System
            The system.
        """
        start, steps = document.take("start", unquote, ""), document.take("steps", parse_count, 1)
        return cls(document.take_rules(), start, steps)  # type: ignore[arg-type]

    def to_document(self) -> Document:
        """Serialize the system.

        Returns
        -------
        Document
            Everything that `from_document` needs to create an equal system.
        """
        settings = {"start": quote(str(self.start)), "steps": self.steps}
        return Document(settings, [rule.to_rule_text() for rule in self.rules])

    def to_text(self) -> str:
        """Serialize the system in the `.rules` format.

        Returns
        -------
        str
            Text from which `prodsys.parse` creates an equal system.
        """
        return f"format: {FORMAT_VERSION}\nkind: {self.kind}\n{self.to_document()}{END_MARK}\n"

    def save(self, path: PathLike) -> None:
        """Write the system to a `.rules` file, atomically.

        Parameters
        ----------
        path : str or path-like
            The output file.

        Raises
        ------
        ProdsysError
            If the file cannot be written, or its suffix is that of a format for `prodsys.export`.
        """
        if str(path).lower().endswith(_EXPORT_SUFFIXES):
            raise ProdsysError(f"save writes rules as text; to write {path}, use ps.export")
        write_text(path, self.to_text())

    def facts(self) -> dict[str, object]:
        """Summarize the system, as ``prodsys show`` does.

        Returns
        -------
        dict
            Properties by name, such as the number of rules.
        """
        return {"rules": len(self.rules)}

    def with_rules(self, rules: Iterable[Rule[Condition, Result] | str]) -> Self:
        """Return a copy with other rules. A subclass that caches derived data overrides this.

        Parameters
        ----------
        rules : iterable of Rule or str
            The new rules.

        Returns
        -------
        System
            The copy.
        """
        system = copy.copy(self)
        system.rules = self.parse_rules(rules)
        return system

    def random_rule(self, random: np.random.Generator) -> Rule[Condition, Result]:
        """Sample a new rule for this system. Evolution requires a subclass to define this.

        Parameters
        ----------
        random : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        Rule
            The rule.
        """
        raise ProdsysError(f"to evolve a system of kind {self.kind}, define its random_rule")

    def mutate_rule(
        self, rule: Rule[Condition, Result], random: np.random.Generator
    ) -> Rule[Condition, Result]:
        """Mutate a rule. By default it keeps its condition and gets a random result.

        Parameters
        ----------
        rule : Rule
            The parent.
        random : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        Rule
            The mutant.
        """
        return rule.replace(result=self.random_rule(random).result)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, System) and self.to_text() == other.to_text()

    def __hash__(self) -> int:
        return hash(self.to_text())

    def __str__(self) -> str:
        return self.to_text().rstrip()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {format_count(len(self.rules), 'rule')}>"
