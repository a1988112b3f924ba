"""The `prodsys predict` command, which applies a classifier to the rows of a table."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import prodsys as ps
from prodsys.cli.options import EncodingOption, check_output
from prodsys.cli.tables import DecimalOption
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import write_text

_MAX_EXPLAINING_RULES = 3


def predict_table(
    model: Annotated[str, Argument(metavar="MODEL", help="A classifier's .rules file.")],
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV with the model's columns.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv to write. [default: standard output]")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to copy, such as an id.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the rules that decided.")] = False,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Predict each row of a table, as CSV. Columns are matched by name."""
    from prodsys.classifiers import FuzzySystem, MessageSystem
    from prodsys.formats.tabular.reader import read_rows
    from prodsys.formats.tabular.writer import format_csv

    if output:
        check_output(output, model, table, suffixes=[".csv"])
    if not isinstance(system := ps.load(model), ps.Classifier | FuzzySystem | MessageSystem):
        raise ProdsysError(f"{model} is of kind {system.kind}, and only a classifier predicts")
    if not system.inputs:
        raise ProdsysError(f"{model} does not declare its inputs")
    used_names = getattr(system, "used_input_names", system.inputs.positions)
    rows, cells = read_rows(table, system.inputs, used_names, decimal=decimal, encoding=encoding)
    with prefix_errors(str(table)):
        _check_tested_columns(system, cells)
        indices = map(cells.find_column, keep or [])
        columns = [[cells.names[index], *cells.columns[index]] for index in indices]
    columns.append(["prediction", *map(str, system.predict(rows).tolist())])
    if explain:
        columns.append(["rules", *_format_explanations(system, rows)])
    text = format_csv(zip(*columns, strict=True))
    if output:  # Excel recognizes UTF-8 only by its byte order mark
        write_text(output, text if text.isascii() else "\ufeff" + text)
    else:
        sys.stdout.write(text)


def _format_explanations(system: Any, rows: Any) -> list[str]:
    """Return, for each row, the first few of the rules that decided its prediction."""
    from prodsys.classifiers.explanation import find_deciding_rules

    if not isinstance(system, ps.Classifier):
        raise ProdsysError(f"--explain is not available for the kind {system.kind}")
    rule_lists = find_deciding_rules(system, rows)
    return [" | ".join(map(str, rules[:_MAX_EXPLAINING_RULES])) for rules in rule_lists]


def _check_tested_columns(system: Any, cells: Any) -> None:
    """Reject an empty column in a file of several rows, unless a rule accepts missing values."""
    from prodsys.classifiers.conditions import Clauses
    from prodsys.environments.cells.missing import is_missing_category

    conditions = [rule.condition for rule in system.rules if isinstance(rule.condition, Clauses)]
    clauses = [clause for condition in conditions for clause in condition]
    required = {clause.name for clause in clauses}
    required -= {clause.name for clause in clauses if clause.missing}
    for name in sorted(required.intersection(system.inputs.positions)):
        feature = system.inputs[system.inputs.positions[name]]
        values = set(cells.columns[cells.find_column(name)])
        is_empty = all(map(is_missing_category, values)) and values.isdisjoint(feature.categories)
        if is_empty and len(cells.lines) > 1:
            raise ProdsysError(
                f"the column {format_excerpt(name)} is empty from line {cells.lines[0]} on, "
                "and the rules test it"
            )
