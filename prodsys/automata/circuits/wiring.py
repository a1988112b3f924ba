"""Hierarchical netlists, and their expansion into primitive mechanisms."""

import re
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, Self

from prodsys.automata.base import parse_names
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_count, format_excerpt, make_unknown_name_error
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText, strip_comment
from prodsys.core.validation import check_integer

MAX_NESTING_DEPTH = 100


class Instance(NamedTuple):
    """One use of a mechanism or procedure, written ``component(inputs) -> outputs``."""

    component: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @classmethod
    def parse(cls, line: RuleText | str) -> Self:
        """Parse a line such as ``xor(a, b) -> sum``."""
        text = line if isinstance(line, RuleText) else RuleText.parse(str(line))
        with text.prefix_errors():
            call = re.fullmatch(r"(\w+)\s*\((.*)\)", text.condition)
            if not (call and text.result) or text.guard or text.weight or text.attributes:
                raise ProdsysError("a part must have the form `xor(a, b) -> sum`")
            return cls(call[1], parse_names(call[2]), parse_names(text.result))

    def to_rule_text(self) -> RuleText:
        """Return the line that `parse` reads."""
        return RuleText(f"{self.component}({', '.join(self.inputs)})", ", ".join(self.outputs))


class Wiring:
    """The connections of a `Circuit` or of one of its procedures (a netlist).

    Parameters
    ----------
    parts : iterable of str, or str
        Lines such as ``xor(a, b) -> sum``, each an instance of a mechanism or a procedure.
    inputs : str or iterable of str
        Names of the external input signals.
    outputs : str or iterable of str
        Names of the signals that a procedure exports.

    Raises
    ------
    ProdsysError
        If a part is malformed, or a signal has no driver or more than one.
    """

    def __init__(
        self,
        parts: Iterable[RuleText | str] = (),
        inputs: str | Iterable[str] = (),
        outputs: str | Iterable[str] = (),
    ) -> None:
        if isinstance(parts, str):
            parts = [line for line in parts.splitlines() if strip_comment(line)]
        self.parts = tuple(map(Instance.parse, parts))
        self.inputs, self.outputs = parse_names(inputs), parse_names(outputs)
        driven: dict[str, None] = {}
        for name in [*self.inputs, *(name for part in self.parts for name in part.outputs)]:
            if name in driven:
                raise ProdsysError(f"the signal {format_excerpt(name)} has two sources")
            driven[name] = None
        for name in [*self.outputs, *(name for part in self.parts for name in part.inputs)]:
            if name not in driven:
                raise make_unknown_name_error("signal", name, driven)
        if len(set(self.outputs) - set(self.inputs)) < len(self.outputs):
            raise ProdsysError(
                f"outputs must be distinct signals that parts write, not {', '.join(self.outputs)}"
            )


def read_wiring(section: Document) -> Wiring:
    """Read a wiring from its section of a ``.rules`` document."""
    inputs, outputs = (section.take(key, parse_names, ()) for key in ("inputs", "outputs"))
    return Wiring(section.take_rules(), inputs, outputs)


def write_wiring(wiring: Wiring) -> Document:
    """Return the section that `read_wiring` reads."""
    ports = {
        "inputs": ", ".join(wiring.inputs) or None,
        "outputs": ", ".join(wiring.outputs) or None,
    }
    return Document(ports, [part.to_rule_text() for part in wiring.parts])


def flatten_wiring(top_level: Wiring, procedures: Mapping[str, Wiring]) -> list[Instance]:
    """Expand procedures recursively. An instance's first output prefixes its internal signals."""
    _check_hierarchy(top_level, procedures)

    def expand_parts(wiring: Wiring, ports: Mapping[str, str], prefix: str) -> Iterator[Instance]:
        """Yield primitive instances. `ports` maps local signal names to the enclosing names."""
        for part in wiring.parts:
            inputs, outputs = (
                tuple(ports.get(name, prefix + name) for name in names)
                for names in (part.inputs, part.outputs)
            )
            if procedure := procedures.get(part.component):
                bound = zip(procedure.inputs + procedure.outputs, inputs + outputs, strict=True)
                yield from expand_parts(procedure, dict(bound), f"{prefix}{part.outputs[0]}.")
            else:
                yield Instance(part.component, inputs, outputs)

    return list(expand_parts(top_level, {}, ""))


def _check_hierarchy(top_level: Wiring, procedures: Mapping[str, Wiring]) -> None:
    """Check port counts, depth and size before flattening, as size can be exponential in depth."""
    wirings = {**procedures, "": top_level}  # no procedure has an empty name
    dependencies = {
        name: {part.component for part in wiring.parts} & procedures.keys()
        for name, wiring in wirings.items()
    }
    try:
        order = list(TopologicalSorter(dependencies).static_order())
    except CycleError as error:
        name = format_excerpt(error.args[1][0])
        raise ProdsysError(f"the procedure {name} contains itself") from None

    # Each procedure follows those that it uses, whose sizes and depths are therefore known.
    gate_counts: dict[str, int] = {}
    depths: dict[str, int] = {}
    for name in order:
        for part in wirings[name].parts:
            _check_ports(part, procedures.get(part.component))
        gate_counts[name] = sum(gate_counts.get(part.component, 1) for part in wirings[name].parts)
        depth = 1 + max((depths[dependency] for dependency in dependencies[name]), default=0)
        depths[name] = check_integer("the nesting depth", depth, 1, MAX_NESTING_DEPTH)
    check_limit("rules", gate_counts[""], "the circuit, at one rule for each mechanism,")


def _check_ports(part: Instance, procedure: Wiring | None) -> None:
    """Check a part's signals against its `procedure`. A mechanism has one output."""
    input_count = len(procedure.inputs if procedure else part.inputs)
    output_count = len(procedure.outputs) if procedure else 1
    if (len(part.inputs), len(part.outputs)) != (input_count, output_count):
        raise ProdsysError(
            f"part {format_excerpt(part.to_rule_text())}: {part.component} reads "
            f"{format_count(input_count, 'signal')} and writes {output_count}"
        )
