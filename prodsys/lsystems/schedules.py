"""The order in which a table L-system applies its tables.

>>> schedule = Schedule.parse("spring*2 summer", ["spring", "summer"])
>>> [schedule.get_table_name(step) for step in range(5)]
['spring', 'spring', 'summer', 'spring', 'spring']
"""

import re
from collections.abc import Collection
from typing import NamedTuple, Self

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.validation import check_integer

_UNBOUNDED = 2**62


class Schedule(NamedTuple):
    """A cyclic sequence of phases, each a table name and a step count."""

    phases: tuple[tuple[str, int], ...]

    @classmethod
    def parse(cls, text: str, table_names: Collection[str]) -> Self:
        """Parse phases: ``name*3`` lasts three steps, and ``name*`` all remaining steps."""
        phases = []
        for token in re.sub(r"\s*\*\s*(?=[0-9])", "*", text.lower()).replace(",", " ").split():
            if not (match := re.fullmatch(r"([^*]+)(\*([0-9]{0,18}))?", token)):
                raise ProdsysError(
                    f"expected phases such as `grow*5 flower`, got {format_excerpt(text)}"
                )
            if match[1] not in table_names:
                raise make_unknown_name_error("table", match[1], table_names)
            step_count = int(match[3] or _UNBOUNDED) if match[2] else 1
            phases.append((match[1], check_integer(f"the step count of {match[1]}", step_count, 1)))
        return cls(tuple(phases or [(name, 1) for name in table_names]))

    def get_table_name(self, step: int) -> str:
        """Return the name of the table for `step`, or "" if there are no tables."""
        step %= sum(step_count for _, step_count in self.phases) or 1
        for name, step_count in self.phases:
            if step < step_count:
                return name
            step -= step_count
        return ""
