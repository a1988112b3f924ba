"""The options and steps that `learn`, `evolve` and `predict` use for a CSV table."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from prodsys.cli.console import print_message
from prodsys.cli.options import make_option, resolve_and_report_seed
from prodsys.core.errors import ProdsysError, format_count, make_unknown_name_error
from prodsys.core.interrupts import defer_interrupts

if TYPE_CHECKING:
    from prodsys.environments import Environment

LabelOption = Annotated[str | None, make_option("COLUMN", "The column of a CSV to predict.")]
IgnoreOption = Annotated[list[str] | None, make_option("COLUMN", "A column to omit.")]
CategoricalOption = Annotated[
    list[str] | None, make_option("COLUMN", "A column to read as categories, not numbers.")
]
DecimalOption = Annotated[str | None, make_option("MARK", "The table's decimal mark: . or ,")]

# These learners fit a table as the estimators do. The value is `regression`; None infers it.
TABLE_LEARNERS = {"xcs": None, "ucs": False, "xcsf": True}

_TABLE_SETTINGS = ("max_rules", "population")


def load_task(
    source: str, label: str | None, regression: bool | None = None, **csv_options: Any
) -> "Environment":
    """Read `source` as a CSV table if there is a `label`, or else look it up as a task's name."""
    from prodsys.environments import named
    from prodsys.formats.tabular.reader import read_table

    csv_options = {name: value for name, value in csv_options.items() if value}
    if label is not None:
        return read_table(source, label, regression=regression, **csv_options)
    if csv_options or Path(source).suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise ProdsysError("a table needs the column to predict: --label COLUMN")
    return named(source)


def fit_table(
    table: Any, output: Path, seed: int | None, settings: dict[str, Any], **options: Any
) -> None:
    """Fit a model to `table`, save it to `output`, and print its training score."""
    from prodsys.classifiers.estimators.fitting import fit_rules

    if unknown_names := settings.keys() - _TABLE_SETTINGS:
        raise make_unknown_name_error("setting for a table", min(unknown_names), _TABLE_SETTINGS)
    target = f"one of {len(table.actions):,} classes" if table.actions else "a number"
    rows, columns = format_count(len(table.rows), "row"), format_count(len(table.inputs), "column")
    print_message(f"{rows} and {columns} predict {target}")
    estimator = "RuleClassifier" if table.actions else "RuleRegressor"
    print_message(
        f"algorithm: {estimator} (rules from gradient boosting and covering, weighted by ridge)"
    )
    seed, interrupted = resolve_and_report_seed(seed), threading.Event()
    with defer_interrupts():
        system = fit_rules(table, seed, interrupted=interrupted, **options, **settings).system
        system.save(output)
        if interrupted.is_set():  # inside the block, whose exit raises a second interrupt
            print_message(f"interrupted; wrote {output}, a vote of the rules learned so far")
            raise KeyboardInterrupt
    if system.decision == "first":
        print(*system.rules, f"otherwise {system.default}", sep="\n")
    score = table.score(system)
    quality = f"{score:.2%} correct" if table.actions else f"R squared {score:.4f}"
    print(f"{format_count(len(system.rules), 'rule')}, {quality} on the training rows")
    print_message(f"wrote {output}")
