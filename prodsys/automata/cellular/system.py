"""The cellular automaton as a production system."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from PIL import Image

from prodsys.automata.base import Automaton
from prodsys.automata.cellular.kernels import DecisionDiagram, compile_diagram, iterate_states
from prodsys.automata.cellular.patterns import (
    center_pattern,
    format_pattern,
    parse_grid_shape,
    parse_pattern,
)
from prodsys.automata.cellular.rendering import SNAPSHOT_COUNT, compute_trail_indices, render_cells
from prodsys.automata.schemata import mutate_symbol, sample_schema
from prodsys.automata.truth_tables import (
    MAX_INPUTS,
    UNCHANGED,
    build_truth_table,
    evaluate_guard,
    parse_bit,
)
from prodsys.core import progress
from prodsys.core.arrays import ByteArray
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import parse_expression
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText
from prodsys.core.randomness import StepRng, create_generator
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema, to_bit_string
from prodsys.core.selection import Match
from prodsys.core.settings import Settings, declare_field, expose_settings
from prodsys.core.validation import check_choice, check_integer
from prodsys.graphics.images import Drawable, attach_metadata
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style, as_size

CellRule = Rule[Schema, int]

_NEIGHBOURHOODS = ("line", "moore", "von-neumann")
_DEFAULT_GRID = 201


@dataclass(frozen=True)
class CellularSettings(Settings):
    """The settings of `Cellular`."""

    neighbourhood: str = declare_field(
        "moore",
        "The neighbourhood's shape; `line` gives a one-dimensional automaton.",
        choices=_NEIGHBOURHOODS,
        convert=lambda name, text: check_choice(
            name, re.sub(r"[\s_]", "-", str(text)), _NEIGHBOURHOODS
        ),
    )
    radius: int = declare_field(
        1,
        f"The neighbourhood's radius. It may contain at most {MAX_INPUTS} cells.",
        minimum=1,
        maximum=MAX_INPUTS // 2,
    )
    wrap: bool = declare_field(True, "Use periodic boundaries; otherwise outside cells are dead.")
    density: float = declare_field(
        0, "Probability that the seed makes a cell of the default start live.", minimum=0, maximum=1
    )
    steps: int = declare_field(100, "Default number of steps.", minimum=0)


@expose_settings(CellularSettings, Style)
class Cellular(Automaton[ByteArray, Schema, int], Drawable):
    """A binary cellular automaton in one or two dimensions.

    The first rule that matches a cell gives its next state; an unmatched cell keeps its state.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        Rules such as ``0 : n == 3 -> 1``. A schema covers the neighbourhood in row-major order,
        or is a single symbol for the center cell. In a guard, ``n`` counts the live neighbours.
    start : array_like of 0 and 1, or str, optional
        The initial pattern, centered in the grid. A string has lines of ``.`` and ``O``. The
        default is one live cell, or none if `density` is set.
    steps : int, default 100
        The default number of steps.
    grid : int, (width, height) or str, optional
        The grid size, such as ``"60x40"``. The default is the shape of an array `start`, or 201.

    Raises
    ------
    ProdsysError
        If a rule or a setting is invalid, or `start` does not fit the grid.

    Examples
    --------
    >>> Cellular.elementary(30, grid=7).run(2)
    array([0, 1, 1, 0, 0, 1, 0], dtype=uint8)
    """

    kind = "cellular"
    allows_guard = True
    settings_class = CellularSettings
    settings: CellularSettings

    def __init__(
        self,
        rules: Iterable[CellRule | RuleText | str] = (),
        start: Any = None,
        steps: int | None = None,
        *,
        grid: Any = None,
        **options: Any,
    ) -> None:
        settings = {name: options.pop(name, None) for name in CellularSettings.get_specs()}
        self.settings = CellularSettings().replace(**settings | {"steps": steps})
        self.style = Style().with_options(**options)
        self._offsets = _compute_offsets(self.settings.neighbourhood, self.settings.radius)
        self._ndim = 1 if self.settings.neighbourhood == "line" else 2
        self._pattern = None if start is None else parse_pattern(start)
        if grid is None and self._pattern is not None and not isinstance(start, str):
            grid = self._pattern.shape[::-1][: self._ndim]
        self._shape = parse_grid_shape(_DEFAULT_GRID if grid is None else grid, self._ndim)
        pattern = [[int(not self.settings.density)]] if start is None else self._pattern
        super().__init__(rules, self.as_state(pattern), self.settings.steps)

    @classmethod
    @expose_settings(CellularSettings, Style, exclude=["neighbourhood", "radius"])
    def elementary(
        cls,
        number: int,
        start: Any = None,
        steps: int | None = None,
        *,
        grid: Any = None,
        **options: Any,
    ) -> Self:
        """Create an elementary cellular automaton.

        Parameters
        ----------
        number : int
            The Wolfram code, from 0 to 255.
        start, steps, grid : optional
            As for `Cellular`.

        Returns
        -------
        Cellular
            A one-dimensional automaton with eight rules.

        Raises
        ------
        ProdsysError
            If `number` or a setting is out of range.
        """
        number = check_integer("number", number, 0, 255)
        rules = [f"{inputs:03b} -> {number >> inputs & 1}" for inputs in reversed(range(8))]
        return cls(rules, start, steps, grid=grid, neighbourhood="line", **options)

    @classmethod
    @expose_settings(CellularSettings, Style)
    def life(
        cls,
        rule: str = "B3/S23",
        start: Any = None,
        steps: int | None = None,
        *,
        grid: Any = None,
        **options: Any,
    ) -> Self:
        """Create a Life-like cellular automaton.

        Parameters
        ----------
        rule : str, default "B3/S23"
            The neighbour counts for birth and for survival.
        start, steps, grid : optional
            As for `Cellular`.

        Returns
        -------
        Cellular
            An automaton with one birth rule and one death rule.

        Raises
        ------
        ProdsysError
            If `rule` is not in B/S notation.
        """
        if not (counts := re.fullmatch(r"B([0-8]*)/?S([0-8]*)", str(rule).strip().upper())):
            raise ProdsysError(f"rule must have the form B3/S23, not {format_excerpt(rule)}")
        birth = " || ".join(f"n == {count}" for count in counts[1]) or "0"
        death = " && ".join(f"n != {count}" for count in counts[2]) or "1"
        return cls([f"0 : {birth} -> 1", f"1 : {death} -> 0"], start, steps, grid=grid, **options)

    # Reference step

    def match(self, state: ByteArray, chance: StepRng) -> Iterator[Match]:
        radius = self.settings.radius
        height, width = self._shape
        boundary: Any = "wrap" if self.settings.wrap else "constant"
        padded = np.pad(state.reshape(height, width), radius, boundary)
        shifted = [
            padded[radius + y :, radius + x :][:height, :width].flat for y, x in self._offsets
        ]
        match_sets: dict[str, list[CellRule]] = {}
        for cell_index, bits in enumerate(np.transpose(shifted).tolist()):
            if (inputs := to_bit_string(bits)) not in match_sets:
                neighbour_count = sum(bits) - bits[len(bits) // 2]
                match_sets[inputs] = [
                    rule
                    for rule in self.rules
                    if self._expand_condition(rule).matches(inputs)
                    and evaluate_guard(rule.guard, neighbour_count)
                ]
            yield from (Match(rule, cell_index) for rule in match_sets[inputs])

    def apply(self, state: ByteArray, fired: Sequence[Match], chance: StepRng) -> ByteArray:
        cells = state.copy()
        cells.put([match.where for match in fired], [match.rule.result for match in fired])
        return cells

    def _expand_condition(self, rule: CellRule) -> Schema:
        """Return the rule's schema over the whole neighbourhood."""
        return Schema(rule.condition.pattern.center(len(self._offsets), "#"))

    # Compiled runs

    def as_state(self, start: Any) -> ByteArray:
        return center_pattern(parse_pattern(start), self._shape).reshape(self._shape[-self._ndim :])

    def resolve_run_arguments(
        self, steps: int | None, start: Any, seed: int | None
    ) -> tuple[int, ByteArray, int]:
        steps, cells, seed = super().resolve_run_arguments(steps, start, seed)
        check_limit("iterations", steps * cells.size, "the run")
        if start is None and (density := self.settings.density):
            return steps, cells | (create_generator(seed).random(cells.shape) < density), seed
        return steps, cells.copy(), seed

    def advance(self, steps: int, state: ByteArray, seed: int) -> ByteArray:
        return next(self._iterate_batches(state, steps, 1))[0].copy() if steps else state

    def history(
        self, steps: int | None = None, start: Any = None, seed: int | None = None
    ) -> ByteArray:
        """Run the automaton and return all of its states.

        Parameters
        ----------
        steps, start, seed : optional
            As for `run`.

        Returns
        -------
        ndarray of shape (steps + 1, width) or (steps + 1, height, width)
            The initial state and the state after each step.

        Raises
        ------
        LimitError
            If the array would exceed the limit on points.
        """
        steps, cells, _ = self.resolve_run_arguments(steps, start, seed)
        check_limit("points", (steps + 1) * cells.size, "the history")
        return np.concatenate([cells[None], *self._iterate_batches(cells, 1, steps)])

    def _iterate_batches(self, cells: ByteArray, interval: int, count: int) -> Iterator[ByteArray]:
        grid = cells.reshape(self._shape)
        for batch in iterate_states(self._compiled, grid, self.settings.wrap, interval, count):
            yield batch[:, 0] if self._ndim == 1 else batch

    @cached_property
    def _compiled(self) -> DecisionDiagram:
        center = len(self._offsets) // 2
        rules = [(self._expand_condition(rule), rule.guard, rule.result) for rule in self.rules]
        table = build_truth_table(rules, len(self._offsets), uncounted_mask=1 << center)
        table[table == UNCHANGED] = np.flatnonzero(table == UNCHANGED) >> center & 1
        return compile_diagram(table, self._offsets)

    # Rendering

    @expose_settings(Style)
    def render(
        self,
        size: Size = DEFAULT_SIZE,
        *,
        steps: int | None = None,
        seed: int | None = None,
        workers: int | None = None,
        **style: Any,
    ) -> Image.Image:
        """Draw the space-time diagram of a line, or the final state of a grid with fading trails.

        Parameters
        ----------
        size : int, (width, height) or str, default 1024
            The image size in pixels.
        steps, seed : int, optional
            As for `run`.
        workers : int, optional
            Accepted as by every renderer; the simulation uses one thread.

        Returns
        -------
        PIL.Image.Image
            The image, with the rules and the seed in its ``info``.

        Raises
        ------
        ProdsysError
            If an option is invalid or the run exceeds a limit.
        """
        resolved_style, size = self.style.with_options(**style), as_size(size)
        resolved_style.warn_about_geometry_options("a cellular automaton")
        steps, cells, seed = self.resolve_run_arguments(steps, None, seed)
        if self._ndim == 1:
            row_colors = np.linspace(255, 1, steps + 1).astype(np.uint8)
            color_indices = self.history(steps, cells) * row_colors[:, None]
        else:
            color_indices = compute_trail_indices(self._iterate_snapshots(cells, steps))
        image = render_cells(color_indices, size, resolved_style)
        return attach_metadata(image, self.to_text(), seed, resolved_style.dpi, steps)

    def _iterate_snapshots(self, cells: ByteArray, steps: int) -> Iterator[ByteArray]:
        """Yield evenly spaced states of a run, including the first and the last."""
        times = np.linspace(0, steps, SNAPSHOT_COUNT).astype(int)
        with progress.track_task("Running", steps) as report_progress:
            for interval in np.diff(times, prepend=0).tolist():
                yield (cells := self.advance(interval, cells, 0))
                report_progress(interval)

    # Serialization

    def _parse_sides(self, condition: str, result: str) -> tuple[Schema, int]:
        if len(schema := Schema.parse(condition)) not in (1, len(self._offsets)):
            raise ProdsysError(
                f"a schema must have 1 symbol, or {len(self._offsets)} for the neighbourhood "
                f"{self.settings.neighbourhood} of radius {self.settings.radius}, not {len(schema)}"
            )
        return schema, parse_bit(result)

    @classmethod
    def _take_arguments(cls, document: Document) -> dict[str, Any]:
        start = "\n".join(document.take_section("start").take_data()) or None
        grid = document.take("grid", str)
        return {"start": start, "grid": grid} | vars(Style.from_document(document))

    def to_document(self) -> Document:
        document = super().to_document()
        document.settings["density"] = self.settings.density or None
        document.settings["grid"] = "x".join(map(str, self.start.shape[::-1]))
        document.settings |= self.style.to_settings()
        if self._pattern is not None:
            document.sections["start"] = Document(data=format_pattern(self._pattern))
        return document

    def facts(self) -> dict[str, object]:
        return super().facts() | {"cells": self.start.size, "neighbours": len(self._offsets) - 1}

    # Variation

    def random_rule(self, random: Generator) -> CellRule:
        input_count, result = len(self._offsets), int(random.integers(2))
        if random.random() < 0.5:
            return Rule(sample_schema(input_count, min(1, 3 / input_count), random), result)
        guard = f"n {random.choice(['==', '==', '<', '>'])} {random.integers(input_count)}"
        return Rule(Schema(str(1 - result)), result, guard=parse_expression(guard))

    def mutate_rule(self, rule: CellRule, random: Generator) -> CellRule:
        if random.random() < 0.2:
            return rule.replace(result=1 - rule.result)
        index = int(random.integers(len(self._offsets)))
        return rule.replace(condition=mutate_symbol(self._expand_condition(rule), index, random))


def _compute_offsets(neighbourhood: str, radius: int) -> list[tuple[int, int]]:
    """List the (row, column) offsets of a neighbourhood in row-major order, center included."""
    span = range(-radius, radius + 1)
    offsets = [(y, x) for y in ([0] if neighbourhood == "line" else span) for x in span]
    if neighbourhood == "von-neumann":
        offsets = [(y, x) for y, x in offsets if abs(y) + abs(x) <= radius]
    name = f"the number of cells in a {neighbourhood} neighbourhood of radius {radius}"
    check_integer(name, len(offsets), 1, MAX_INPUTS)
    return offsets
