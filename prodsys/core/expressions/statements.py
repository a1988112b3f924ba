"""The nodes of a statement list, and their conversion to text."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from prodsys.core.expressions.nodes import Call, Expression, Name


@dataclass(frozen=True, slots=True)
class Assignment:
    """``target = value``, where the target is a variable or an array element."""

    target: Name | Call
    value: Expression
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class ProcedureCall:
    """A call whose only purpose is its side effect."""

    value: Call
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Conditional:
    """``if value { body } else { alternative }``."""

    value: Expression
    body: "Statements"
    alternative: "Statements" = ()
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Loop:
    """``while value { body }``."""

    value: Expression
    body: "Statements"
    line: int = field(default=0, compare=False)


Statement = Assignment | ProcedureCall | Conditional | Loop
Statements = tuple[Statement, ...]


def walk_statements(statements: Statements) -> Iterator[tuple[Statement, int]]:
    """Yield every statement in source order, with its nesting depth from 0."""
    pending = [(statement, 0) for statement in reversed(statements)]
    while pending:
        statement, depth = pending.pop()
        yield statement, depth
        if isinstance(statement, Conditional | Loop):
            children = statement.body + getattr(statement, "alternative", ())
            pending += [(child, depth + 1) for child in reversed(children)]


def collect_assigned_names(statements: Statements) -> list[str]:
    """Return the distinct scalar variables that `statements` assign, in source order."""
    targets = (getattr(statement, "target", None) for statement, _ in walk_statements(statements))
    return [*dict.fromkeys(target.name for target in targets if isinstance(target, Name))]


def format_lines(statements: Statements) -> list[str]:
    """Format `statements` as indented lines."""

    def format_body(body: Statements) -> list[str]:
        return [f"    {line}" for line in format_lines(body)]

    lines = []
    for statement in statements:
        match statement:
            case Assignment(target, Call("+" | "-" | "*" | "/" as operator, (left, right))) if (
                left == target
            ):
                lines.append(f"{target} {operator}= {right}")
            case Assignment(target, value):
                lines.append(f"{target} = {value}")
            case ProcedureCall(value):
                lines.append(str(value))
            case Conditional(value, body, (Conditional(),) as alternative):
                first, *rest = format_lines(alternative)
                lines += [f"if {value} {{", *format_body(body), f"}} else {first}", *rest]
            case Conditional(value, body, alternative):
                lines += [f"if {value} {{", *format_body(body)]
                lines += ["} else {", *format_body(alternative), "}"] if alternative else ["}"]
            case Loop(value, body):
                lines += [f"while {value} {{", *format_body(body), "}"]
    return lines


def format_block(statements: Statements) -> str:
    """Format `statements` on one line, in braces."""
    text = "; ".join(line.strip() for line in format_lines(statements))
    return f"{{{text}}}".replace("{; ", "{").replace("; }", "}")
