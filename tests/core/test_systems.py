"""The `System` base class, rule sets and selection policies, on a minimal rewriting system."""

from collections import Counter

import pytest

import prodsys as ps
from prodsys.core.randomness import StepRng
from prodsys.core.selection import by_auction, by_priority, by_vote, by_weight
from prodsys.formats.exporting import list_formats


class Letters(ps.System):
    kind = "letters"

    def match(self, word, chance):
        for index, letter in enumerate(word):
            yield from (ps.Match(rule, index) for rule in self.rules if rule.condition == letter)

    def apply(self, word, fired, chance):
        results = {match.where: match.rule.result for match in fired}
        return "".join(results.get(index, letter) for index, letter in enumerate(word))


DETERMINISTIC = Letters(["A -> B", "B -> AA"], "A", steps=4)
STOCHASTIC = Letters("A -> AB : 1\nA -> BA : 3", "AAAA", steps=6)


def test_run_uses_the_systems_own_start_and_steps():
    assert (DETERMINISTIC.run(), DETERMINISTIC.run(1), DETERMINISTIC.run(1, "AB")) == (
        "AAAA",
        "B",
        "BAA",
    )


def test_trace_reports_rules_and_positions():
    steps = list(DETERMINISTIC.trace(3))
    assert [step.state for step in steps] == ["A", "B", "AA", "BB"]
    fired = [(str(match.rule), match.where) for match in steps[3].fired]
    assert fired == [("A -> B", 0), ("A -> B", 1)]


def test_a_run_halts_when_nothing_fires():
    assert [step.state for step in Letters(["A -> B"], "A").trace(9)] == ["A", "B"]


def test_a_longer_run_continues_a_shorter_one():
    states = [step.state for step in STOCHASTIC.trace(seed=5)]
    assert states == [STOCHASTIC.run(steps, seed=5) for steps in range(7)]
    assert STOCHASTIC.run(seed=5) != STOCHASTIC.run(seed=6)


def test_a_new_kind_saves_and_loads(tmp_path):
    STOCHASTIC.save(tmp_path / "any.name")
    assert ps.load(tmp_path / "any.name") == STOCHASTIC != DETERMINISTIC
    assert len({STOCHASTIC, ps.parse(STOCHASTIC.to_text()), DETERMINISTIC}) == 2


@pytest.mark.parametrize("name", ["fern", "nautilus", "plant"])
def test_save_rejects_every_export_suffix(name, tmp_path):
    system = ps.load(name)
    for suffix in set(list_formats(system)) - {".rules"}:
        with pytest.raises(ps.ProdsysError, match=r"use ps\.export"):
            system.save(tmp_path / f"output{suffix}")


def test_later_format_is_rejected():
    with pytest.raises(ps.ProdsysError, match="format 3"):
        ps.parse("format: 3\nkind: letters")


@pytest.mark.parametrize("options", [{"steps": -1}, {"steps": 1.5}, {"seed": -1}, {"steps": 1e12}])
def test_invalid_arguments_are_rejected(options):
    with pytest.raises(ps.ProdsysError):
        DETERMINISTIC.trace(**options)


def test_a_negative_weight_names_its_rule():
    with pytest.raises(ps.ProdsysError, match="line 2, rule 'A -> B': a weight must be at least 0"):
        ps.parse("kind: letters\nA -> B : -1")


def test_rule_sets_are_edited_by_copy():
    a, b = rules = DETERMINISTIC.rules
    assert (rules.swap(0, 1), rules.drop(0), rules.add(b, 0)) == ((b, a), (b,), (b, a, b))
    assert rules.cross(rules, 2, 1) == (a, b, b)
    assert DETERMINISTIC.with_rules(rules.drop(1)).run() == "B"
    assert DETERMINISTIC.rules == (a, b)


def test_attributes_do_not_affect_rule_equality():
    assert len({ps.Rule("A", "B", attributes={"fitness": fitness}) for fitness in (1, 2)}) == 1


def make_matches(*rows):
    """Return a match for each (result, weight, priority)."""
    return [
        ps.Match(ps.Rule("A", result, weight), priority=priority)
        for result, weight, priority in rows
    ]


def count_selections(policy, matches):
    selections = (policy(matches, StepRng(1, step)) for step in range(4000))
    return Counter(match.rule.result for selected in selections for match in selected)


def test_weights_are_relative():
    counts = count_selections(by_weight, make_matches(("x", 1, 0), ("never", 0, 0), ("y", 3, 0)))
    assert counts.keys() == {"x", "y"} and counts["y"] == pytest.approx(3000, abs=100)
    assert not count_selections(by_weight, make_matches(("never", 0, 0)))


def test_first_rule_of_highest_priority_is_selected_if_unweighted():
    matches = make_matches(("x", 1, 0), ("y", None, 1), ("z", 1, 1))
    assert count_selections(by_priority, matches).keys() == {"y"}


def test_weighted_rules_of_highest_priority_are_sampled():
    matches = make_matches(("x", 1, 1), ("y", None, 1), ("z", 1, 1), ("low", 9, 0))
    assert count_selections(by_priority, matches).keys() == {"x", "z"}


def test_vote_selects_the_best_group_and_auction_the_highest_bids():
    matches = make_matches(("x", 1, 5), ("y", 1, 2), ("y", 1, 3))
    assert by_vote(len)(matches, StepRng(0, 0)) == matches[1:]
    assert by_auction(2)(matches, StepRng(0, 0)) == [matches[0], matches[2]]
