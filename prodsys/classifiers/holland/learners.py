"""Holland's learning classifier system, and Goldberg's simple classifier system."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from prodsys.classifiers.holland.agent import MessageAgent, check_population_size
from prodsys.classifiers.holland.bucket_brigade import BucketBrigade
from prodsys.classifiers.holland.messages import (
    DETECTOR_TAG,
    EFFECTOR_TAG,
    TAG_BITS,
    MessageCondition,
    MessageRule,
    Messages,
    compute_min_message_length,
)
from prodsys.classifiers.holland.settings import AuctionSettings, HollandSettings
from prodsys.classifiers.holland.system import MessageSystem
from prodsys.classifiers.settings import Task
from prodsys.classifiers.system import Classifier
from prodsys.core.errors import ProdsysError, format_count, format_excerpt
from prodsys.core.notation import format_value, parse_count
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema, to_bit_string
from prodsys.environments.base import Environment

_SCS_FIXED_SETTINGS = {"messages": 1, "conditions": 1, "coupling": 0.0}


class TracedCycle(NamedTuple):
    """The record of one step of `Holland.trace`."""

    messages: Messages  # as posted
    winners: list[MessageRule]  # with their strengths after the step
    payments: list[float]
    bidder_count: int
    reward: float

    def __str__(self) -> str:
        lines = [f"{format_count(self.bidder_count, 'rule')} bid; reward: {self.reward:g}"]
        for message, rule, payment in zip(self.messages, self.winners, self.payments, strict=True):
            lines.append(
                f"  {message} from {rule.condition} -> {rule.result}, "
                f"payment {payment:.4g}, strength {rule.weight:.4g}"
            )
        return "\n".join(lines)


class Holland(MessageAgent[BucketBrigade]):
    """Holland's classifier system, with a message list and the bucket brigade.

    Rules bid to post messages, pay the rules whose messages they use, and reproduce in proportion
    to their strength. The inputs must be bits. Its `system` is a `MessageSystem`.

    Parameters
    ----------
    rules : str or iterable of Rule or str, optional
        The initial rules, as `MessageSystem` takes them.
    seed : int, optional
        The seed of the learner and of its training episodes.

    Raises
    ------
    ProdsysError
        If a setting is unknown or invalid.
    """

    name = "holland"
    system_kind = MessageSystem.kind
    settings_class = HollandSettings
    system_setting_names: ClassVar[tuple[str, ...]] = tuple(AuctionSettings.get_specs())

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        input_count, is_single_step = len(task.inputs), task.max_steps == 1
        rule_count = 0 if "population" in options else len(self._create_initial_system(task).rules)
        max_specificity, specified_bits = (0.67, 7) if is_single_step else (0.85, 20)
        return {
            "population": max(400, min(4 * input_count**2, 10_000), rule_count),
            "messages": 8 if is_single_step else 4,
            "discount": 0.0 if is_single_step else 0.7,
            "specificity": min(max_specificity, specified_bits / input_count),
            "crowding_sample": 8 if is_single_step else 2,
        }

    def _get_message_rules(self, task: Task) -> Any:
        """Return the initial rules in the notation of `MessageSystem`."""
        return self._initial_rules

    def _count_padding_bits(self, task: Task) -> int:
        """Return the number of bits after the tag that conditions must not specify."""
        return 0

    def _create_initial_system(self, task: Task, **options: Any) -> MessageSystem:
        rules = self._get_message_rules(task)
        return MessageSystem(rules, inputs=len(task.inputs), actions=task.actions, **options)

    def _get_auction_options(self) -> dict[str, Any]:
        return {name: getattr(self.settings, name) for name in AuctionSettings.get_specs()}

    def _create_engine(self, task: Task) -> BucketBrigade:
        settings: HollandSettings = self._resolve_settings(task)
        system = self._create_initial_system(task, **self._get_auction_options())
        if (count := len(system.rules)) > settings.population:
            raise ProdsysError(f"{count:,} rules do not fit in population={settings.population:,}")
        check_population_size(settings.population, system.message_length * settings.conditions)
        rules = system._create_rule_table(
            settings.population, settings.conditions, settings.strength
        )
        auction = system._create_auction(rules)
        return BucketBrigade(auction, settings, self._count_padding_bits(task))

    def _create_system(self) -> Any:
        return MessageSystem(
            map(self.engine.rules.export_rule, range(self.size)),
            inputs=len(self.task.inputs),
            actions=self.task.actions,
            learner=self._create_learner_section(),
            **self._get_auction_options(),
        )

    def trace(self, environment: Environment) -> list[TracedCycle]:
        """Train on one more episode, and record every step.

        Parameters
        ----------
        environment : Environment
            The task.

        Returns
        -------
        list of TracedCycle
            Each step's `messages`, `winners`, `payments`, `bidder_count` and `reward`.
        """
        with self._lock_for_learning(environment) as episode:
            engine, auction, cycles = self.engine, self.engine.message_list, []
            for _ in self._iterate_trial(environment, episode):
                engine.distribute_reward(episode)
                count = auction.winner_count
                messages = tuple(map(to_bit_string, auction.winner_messages[:count]))
                winners = [*map(engine.rules.export_rule, auction.winners[:count].tolist())]
                payments = engine.payments[:count].tolist()
                cycles.append(
                    TracedCycle(messages, winners, payments, auction.bidder_count, episode.reward)
                )
                engine.run_genetic_algorithm()  # after the export, since it may replace a winner
            return cycles


class SCS(Holland):
    """Goldberg's simple classifier system: one winner per step, and no message list.

    Its `system` is a `Classifier` that lists the rules in descending order of bid.

    Parameters
    ----------
    rules : str or iterable of Rule or str, optional
        The initial rules, such as ``01#1 -> 0``.
    seed : int, optional
        The seed of the learner and of its training episodes.

    Raises
    ------
    ProdsysError
        If a setting is unknown or invalid.

    References
    ----------
    D. E. Goldberg, *Genetic Algorithms in Search, Optimization, and Machine Learning*, 1989.
    """

    name = "scs"
    system_kind = Classifier.kind
    setting_names = tuple(name for name in Holland.setting_names if name not in _SCS_FIXED_SETTINGS)
    system_setting_names = ()

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        # With one winner, an offspring is tested only if it can outbid all other rules.
        inheritance = {"inheritance": 0.8} if task.max_steps == 1 else {}
        return super().default_settings(task, options) | inheritance | _SCS_FIXED_SETTINGS

    def _count_padding_bits(self, task: Task) -> int:
        length = compute_min_message_length(len(task.inputs), len(task.actions))
        return length - TAG_BITS - len(task.inputs)

    def _get_message_rules(self, task: Task) -> list[MessageRule]:
        body_bits = self._count_padding_bits(task) + len(task.inputs)

        def add_tags(rule: Any) -> MessageRule:
            if not isinstance(rule.condition, Schema):
                raise ProdsysError(
                    f"a condition must be a schema, not {format_excerpt(rule.condition)}"
                )
            condition = Schema(DETECTOR_TAG + rule.condition.pattern.rjust(body_bits, "#"))
            result = Schema(f"{EFFECTOR_TAG}{task.actions.index(rule.result):0{body_bits}b}")
            return Rule(MessageCondition((condition,)), result, rule.weight)

        def get_slot(rule: Any) -> int:  # exact resumption needs the saved order
            return parse_count(format_value(rule.attributes.get("slot", 2**62)))

        rules = Classifier(self._initial_rules, task.inputs, task.actions).rules
        return [add_tags(rule) for rule in sorted(rules, key=get_slot)]

    def _create_system(self) -> Any:
        table, inputs, actions = self.engine.rules, self.task.inputs, self.task.actions

        def export_untagged(slot: int) -> Rule[Any, Any]:
            rule = table.export_rule(slot)
            condition = Schema(rule.condition.positive[0].pattern[-len(inputs) :])
            action = actions[int(rule.result.pattern[TAG_BITS:], 2)]
            return Rule(condition, action, rule.weight, None, {"slot": slot})

        bids = (table.bid_factor * table.strength)[: table.count]
        slots = (-bids).argsort(kind="stable").tolist()
        rules, section = map(export_untagged, slots), self._create_learner_section()
        return Classifier(rules, inputs, actions, decision="first", learner=section)
