"""MessageSystem and OrganizationSystem: the auction, compiled runs and notation."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import MessageSystem
from prodsys.classifiers.holland.organizations.system import OrganizationSystem
from prodsys.core.randomness import StepRng
from prodsys.environments import Multiplexer


def sample_rules(rng, length, count):
    def sample_schema(specificity):
        probabilities = [specificity / 2, specificity / 2, 1 - specificity]
        return "".join(rng.choice(list("01#"), length, p=probabilities))

    def sample_rule():
        others = [rng.choice(["", "~"]) + sample_schema(2 / length) for _ in range(rng.integers(3))]
        conditions = ", ".join([sample_schema(1.5 / length), *others])
        return f"{conditions} -> {sample_schema(0.7)} : {rng.integers(1, 6)}"

    return [sample_rule() for _ in range(count)]


def test_all_conditions_must_match_and_first_passes_through():
    system = MessageSystem(["1##, 0#1, ~000 -> #0#"])
    assert system.run(start=["011", "111", "110"]) == ("101",)
    assert system.run(start=["111"]) == system.run(start=["011", "111", "000"]) == ()


def test_highest_bidders_post():
    rules = ["### -> 000 : 3", "11# -> 011 : 2", "1## -> 010 : 1"]
    assert MessageSystem(rules, "111", messages=2).run() == ("000", "011")
    assert MessageSystem(rules, "111", messages=2, bid_per_bit=3).run() == ("011", "010")


def test_highest_total_bid_acts():
    rules = ["00# -> 010 : 3", "00# -> 011 : 2", "001 -> 011 : 2", "00# -> 10# : 1"]
    system = MessageSystem(rules, inputs=1, actions=["stay", "go"])
    assert system.predict([[0], [1]]).tolist() == ["stay", "go"]
    assert system.run(start=[system.encode_observation([1])]) == ("011", "011", "101")


@pytest.mark.parametrize("length", [4, 9, 70])
def test_compiled_run_equals_reference_step(length):
    rng, sizes = np.random.default_rng(length), []
    for messages in (1, 3, 8):
        start = ["".join(rng.choice(["0", "1"], length)) for _ in range(5)]
        rules = sample_rules(rng, length, 100)
        system = MessageSystem(rules, start, messages=messages, bid_per_bit=0.25)
        states = [step.state for step in system.trace(13)]
        assert [system.run(steps) for steps in range(10, 14)] == states[10:]
        sizes.append(len(states[-1]))
    assert max(sizes) > 1


@pytest.mark.parametrize("seed", range(5))
def test_compiled_recall_equals_reference_step(seed):
    rng = np.random.default_rng(seed)
    system = MessageSystem(sample_rules(rng, 7, 40), inputs=4, actions=3, bid_per_bit=0.5)
    state, lists = (), None
    for row in rng.integers(2, size=(30, 4)):
        state = system.step((system.encode_observation(row), *state), StepRng(0, 0)).state
        (action,), lists = system.recall([row], lists)
        messages = [ps.Schema("#" * 7).fill(bits) for bits in lists.reshape(-1, 7) if bits[0] >= 0]
        assert tuple(messages) == state
        assert action == next((int(bits[-2:], 2) % 3 for bits in state if bits[:2] == "01"), 0)


@pytest.mark.parametrize("seed", range(5))
def test_organization_recall_equals_reference_step(seed):
    rng = np.random.default_rng(seed)
    rules = [f"{rule} with organization={rng.integers(6)}" for rule in sample_rules(rng, 6, 40)]
    system = OrganizationSystem(rules, reputations=rng.random(6), inputs=4, actions=2)
    state, lists = (), None
    for row in rng.integers(2, size=(30, 4)):
        state = system.step((system.encode_observation(row), *state[1:]), StepRng(0, 0)).state
        (action,), lists = system.recall([row], lists)
        messages = [
            ps.Schema("#" * 6).fill(bits) if bits[0] >= 0 else "" for bits in lists.reshape(-1, 6)
        ]
        assert tuple(messages) == state[1:]
        proposals = [
            (reputation, bits)
            for reputation, bits in zip(system.reputations, messages[:6], strict=True)
            if bits[:2] == "01"
        ]
        assert action == int(max(proposals, default=(0, "0"))[1][-1])
    assert ps.parse(system.to_text()) == system


def test_text_round_trips():
    rules = sample_rules(np.random.default_rng(0), 5, 20)
    system = MessageSystem(rules, "00110, 10001", 7, bid_base=0.1, inputs=3, actions=["a b", "1"])
    parsed = ps.parse(system.to_text())
    assert parsed == system
    assert parsed.run() == system.run()
    assert parsed.actions == ("a b", "1")
    assert ps.parse(MessageSystem(["#, ~0 -> #"], "1").to_text()).run() == ("1",)


@pytest.mark.parametrize("text", ["1# 0; !0## -> 0 1#", "1*0 & NOT 0** -> 01*", "1#0,-0##->01#"])
def test_alternative_notations_parse_equally(text):
    assert str(MessageSystem([text]).rules) == "1#0, ~0## -> 01#"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("~01 -> 10", "first condition cannot be negated"),
        ("01 -> 10\n011 -> 10", "line 3.*3 bits"),
        ("01, -> 10", "a schema must contain"),
        ("start: 011\n01 -> 10", "3 bits, not 2"),
        ("inputs: 3\n01 -> 10", "both"),
        ("inputs: 3\nactions: 0, 1\n01 -> 10", "5 bits"),
        ("messages: 61", "at most 60"),
        ("mesages: 2", "did you mean 'messages'"),
    ],
)
def test_invalid_text_names_the_cause(text, cause):
    with pytest.raises(ps.ProdsysError, match=cause):
        ps.parse(f"kind: holland\n{text}")


def test_system_evolves_toward_behaviour_target():
    task, start = Multiplexer(3), MessageSystem(["00### -> 01000"], inputs=3, actions=2)
    result = ps.evolve(start, ps.targets.Behaviour(task), generations=8, seed=1, workers=1)
    assert task.score(result.best) > task.score(start)


def test_recall_rejects_a_flat_message_list():
    rules = sample_rules(np.random.default_rng(0), 7, 10)
    system = MessageSystem(rules, inputs=4, actions=3)
    _, lists = system.recall([[0, 1, 0, 1]], None)
    with pytest.raises(ps.ProdsysError, match="registers must be the lists of shape"):
        system.recall([[0, 1, 0, 1]], lists[0])
