"""Turtle interpretation of words: the buffers of the kernel, and its output as geometry."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError
from prodsys.core.limits import check_limit
from prodsys.graphics.plotting import PlottableGeometry
from prodsys.lsystems.organs.cylinders import Cylinder
from prodsys.lsystems.settings import LSystemSettings
from prodsys.lsystems.turtle import actions, buffers, kernels, state
from prodsys.lsystems.turtle.buffers import (
    CommandCodes,
    TurtleCommands,
    TurtleInput,
    TurtleMemory,
    TurtleOutput,
)
from prodsys.lsystems.turtle.commands import (
    FRUSTUM_NAME,
    Command,
    build_commands,
    find_organ_index,
    join_cpfg_commands,
)
from prodsys.lsystems.turtle.cpfg import CpfgExtension
from prodsys.lsystems.turtle.extension import PLACEMENT_DTYPE, TurtleExtension
from prodsys.lsystems.turtle.tables import (
    build_command_table,
    build_extension_tables,
    build_initial_state,
)
from prodsys.lsystems.word import Word

CHUNK_SIZE = 1 << 18  # modules per kernel call

Array = TypeVar("Array", bound=NDArray[Any])

_VERTEX_ACTIONS = (actions.EDGE, actions.MOVE, actions.VERTEX, actions.CONTROL_VERTEX)
_NO_JITTER_KEYS = np.empty(0, np.uint32)
_NO_MATURITIES = np.empty(0)
_MAX_POINTS_PER_LINE = 2  # the control points of a line that starts a cylinder
_MAX_POINTS_PER_CURVE_ACTION = 4  # the end of a closed B-spline also repeats three


@dataclass(frozen=True)
class Turtle:
    """Converts words to geometry. With jitter, a word must carry its `jitter_keys`."""

    settings: LSystemSettings

    @property
    def has_cuts_and_queries(self) -> bool:
        """Whether ``%`` and ``?P`` are commands, as they are in every set but Fractint's."""
        return self.settings.turtle != "fractint"

    @cached_property
    def commands(self) -> dict[str, Command]:
        """The command of each symbol that has one."""
        return build_commands(self.settings)

    def without_cylinders(self) -> "Turtle":
        """Return a turtle that draws plain lines where this one sweeps declared cylinders."""
        organs = (self.settings.organs or {}).items()
        kept = {name: organ for name, organ in organs if not isinstance(organ.shape, Cylinder)}
        return Turtle(self.settings.replace(organs=kept)) if len(kept) < len(organs) else self

    def iter_chunks(self, word: Word) -> Iterator[PlottableGeometry]:
        """Yield the geometry in chunks, using memory that does not grow with the word."""
        cursor = _Cursor(self, word)
        for _ in range(0, len(word), cursor.chunk_size):
            yield cursor.build_geometry(cursor.chunk_size)

    def compute_geometry(self, word: Word) -> PlottableGeometry:
        """Return the whole geometry, within the `segments` limit."""
        return _Cursor(self, word).build_geometry(len(word), is_limited=True)

    def compute_query_frames(self, word: Word) -> FloatArray:
        """Return position, heading, left and up at each query (n, 4, 3); NaN after a cut."""
        cursor = _Cursor(self, word)
        size = cursor.chunk_size
        chunks = [cursor.advance(size).query_frames for _ in range(0, len(word), size)]
        frames = np.concatenate(chunks).reshape(-1, 4, 3)
        if self.settings.turtle == "cpfg":  # its up vector is the opposite of ABOP's
            frames[:, 3] = 0 - frames[:, 3]  # a negation would give -0
        return frames

    def count_segments(self, word: Word) -> int:
        """Return the number of line commands in `word`, including any after a cut."""
        counts, _ = _count_actions(word.codes, build_command_table(self.settings, word.alphabet))
        return sum(counts[action] for action in actions.LINE_ACTIONS)


class _ChunkResult(NamedTuple):
    geometry: PlottableGeometry  # the lines and polygons
    query_frames: FloatArray  # (n, FRAME_SIZE)
    extension: TurtleExtension | None  # with the placements and the control points


class _Cursor:
    """The turtle's position in a word, and its state there."""

    def __init__(self, turtle: Turtle, word: Word) -> None:
        settings = turtle.settings
        self._word, self._position, self._settings = word, 0, settings
        has_jitter = settings.angle_jitter or settings.length_jitter
        assert word.jitter_keys is not None or not has_jitter, "jitter needs the word's jitter_keys"
        alphabet = word.alphabet
        self._codes: CommandCodes = word.codes
        if is_cpfg := settings.turtle == "cpfg":
            alphabet, self._codes = join_cpfg_commands(word, turtle.commands)
        self._commands = build_command_table(settings, alphabet)
        self._extension: TurtleExtension | None = None
        self.chunk_size, self._width_unit = CHUNK_SIZE, settings.width_unit
        if is_cpfg or settings.organs or settings.tropisms:
            self._extend()
        self._memory = TurtleMemory(
            counters=np.zeros(1, buffers.COUNTERS_DTYPE),
            states=np.array([build_initial_state(settings, self._extension is not None)]),
            polygon_stack=np.zeros(1, buffers.POLYGON_DTYPE),
            open_vertices=np.empty((0, 3)),
            last_turns=np.full(3 * len(alphabet), np.nan).view(buffers.TURN_DTYPE),
            adds_implicit_vertices=not is_cpfg,
        )

    def _extend(self) -> None:
        """Select the extended kernel, which applies the `tropism` setting itself."""
        self._extension = build_extension_tables(self._settings)
        self._commands = self._commands._replace(tropism=(0.0, 0.0, 0.0))
        used_actions = {*self._commands.actions.tolist()}
        if self._extension.is_cpfg or actions.SELECT_CYLINDER in used_actions:
            self.chunk_size = max(len(self._word), 1)  # control points refer to earlier ones
        if self._settings.organs and used_actions & {actions.SELECT_CYLINDER, actions.SET_WIDTH}:
            self._width_unit = self._width_unit or 1.0

    def build_geometry(self, count: int, is_limited: bool = False) -> PlottableGeometry:
        """Execute the next `count` modules, and return their geometry."""
        geometry, _, extension = self.advance(count, is_limited)
        if extension is None:
            return geometry
        from prodsys.lsystems.turtle.placements import instantiate_organs
        from prodsys.lsystems.turtle.sweeping import add_cylinders

        if not self._settings.cpfg_options.tapered:
            geometry.parents[:] = -1
        placements = extension.placements[: extension.placement_count[0]]
        points = extension.points[: extension.point_count[0]]
        instances = tuple(instantiate_organs(self._settings, placements))
        geometry = replace(geometry, instances=instances)
        return add_cylinders(geometry, self._settings, points) if len(points) else geometry

    def advance(self, count: int, is_limited: bool = False) -> _ChunkResult:
        """Execute the next `count` modules.

        The `segments` limit applies if `is_limited` is set or `count` exceeds `CHUNK_SIZE`.
        """
        word, span = self._word, slice(self._position, self._position + count)
        self._position += count
        chunk = TurtleInput(
            self._codes[span],
            word.parameters,
            _NO_JITTER_KEYS if word.jitter_keys is None else word.jitter_keys[span],
            _NO_MATURITIES if word.maturities is None else word.maturities[span],
        )
        counts, relative_depth = _count_actions(chunk.codes, self._commands)
        output = self._allocate_buffers(counts, relative_depth, is_limited or count > CHUNK_SIZE)
        extension = self._extension and _allocate_records(self._extension, counts)
        cpfg = self._allocate_cpfg_extension(counts)
        kernels.execute_commands(chunk, self._commands, self._memory, output, extension, cpfg)

        counters = self._memory.counters[0]
        if counters["has_overflow"]:
            raise EvaluationError("the turtle's steps are so long that its position is infinite")
        segment_count, polygon_count = counters["segment_count"], counters["polygon_count"]
        geometry = PlottableGeometry(
            output.segments[:segment_count].reshape(-1, 2, 3),
            output.widths[:segment_count],
            output.colors[:segment_count],
            output.parents[:segment_count],
            output.vertices[: output.polygon_starts[polygon_count]],
            output.polygon_starts[: polygon_count + 1],
            output.polygon_colors[:polygon_count],
            self._width_unit,
        )
        return _ChunkResult(geometry, output.frames, extension)

    def _allocate_buffers(
        self, counts: list[int], relative_depth: int, is_limited: bool
    ) -> TurtleOutput:
        """Grow the stacks and allocate the output for the worst case of the action `counts`."""
        memory, counters = self._memory, self._memory.counters[0]
        segment_count = sum(counts[action] for action in actions.LINE_ACTIONS)
        begin_count = counts[actions.BEGIN_POLYGON] + counts[actions.BEGIN_CONTROL_POLYGON]
        end_count = counts[actions.END_POLYGON] + counts[actions.END_CONTROL_POLYGON]

        # Vertices need room only if a polygon is or will be open: those of the open polygons, an
        # implicit one per polygon, and one per action that adds one.
        vertex_count = 0
        if polygon_depth := counters["polygon_depth"] + begin_count:
            vertex_count = memory.polygon_stack["stop"][counters["polygon_depth"]]
            vertex_count += polygon_depth + sum(counts[action] for action in _VERTEX_ACTIONS)

        # Check the limits before anything is allocated.
        depth = counters["depth"] + relative_depth
        check_limit("segments", depth, "the nesting of branches")
        if is_limited:
            organ_count = sum(counts[action] for action in actions.ORGAN_ACTIONS)
            primitive_count = segment_count + begin_count + organ_count
            check_limit("segments", primitive_count, "the geometry", "take fewer steps")
        self._memory = memory._replace(
            states=_ensure_capacity(memory.states, depth + 1),
            polygon_stack=_ensure_capacity(memory.polygon_stack, polygon_depth + 1),
            open_vertices=_ensure_capacity(memory.open_vertices, vertex_count),
        )
        return TurtleOutput(
            segments=np.empty((segment_count, 6)),
            widths=np.empty(segment_count, np.float32),
            colors=np.empty(segment_count, np.int32),
            parents=np.empty(segment_count, np.int32),
            vertices=np.empty((vertex_count, 3)),
            polygon_starts=np.zeros(end_count + 1, np.int64),
            polygon_colors=np.empty(end_count, np.int32),
            frames=np.full((counts[actions.QUERY], state.FRAME_SIZE), np.nan),
        )

    def _allocate_cpfg_extension(self, counts: list[int]) -> CpfgExtension | None:
        if self._settings.turtle != "cpfg":
            return None
        options, tropisms = self._settings.cpfg_options, (self._settings.tropisms or {}).values()
        return CpfgExtension(
            find_organ_index(self._settings, FRUSTUM_NAME if options.frustums else None),
            options.tapered,
            np.array([tropism.increment for tropism in tropisms], np.float64),
            np.full(counts[actions.BEGIN_SUBSYSTEM] + 1, options.scale),
            np.zeros(1, np.int64),
        )


def _allocate_records(extension: TurtleExtension, counts: list[int]) -> TurtleExtension:
    """Return `extension` with buffers for the worst case of the action `counts`."""
    line_count, organ_count, curve_count = (
        sum(counts[action] for action in group)
        for group in (actions.LINE_ACTIONS, actions.ORGAN_ACTIONS, actions.CURVE_ACTIONS)
    )
    if extension.is_cpfg:  # any line may become a frustum
        organ_count += line_count
    point_count = 0
    if curve_count:
        point_count = _MAX_POINTS_PER_LINE * line_count + counts[actions.MOVE]
        point_count += _MAX_POINTS_PER_CURVE_ACTION * curve_count
        min_action_count = point_count // _MAX_POINTS_PER_CURVE_ACTION
        check_limit("segments", min_action_count, "the cylinders", "take fewer steps")
    return extension._replace(
        placements=np.empty(organ_count, PLACEMENT_DTYPE),
        placement_count=np.zeros(1, np.int64),
        points=np.empty((point_count, state.POINT_SIZE)),
        point_count=np.zeros(1, np.int64),
    )


def _count_actions(codes: CommandCodes, commands: TurtleCommands) -> tuple[list[int], int]:
    """Return how often each action occurs, and the maximum depth relative to the first module."""
    counts = np.zeros(actions.ACTION_COUNT, np.int64)
    relative_depth = kernels.count_actions(codes, commands.actions, counts)
    return counts.tolist(), relative_depth


def _ensure_capacity(array: Array, row_count: int) -> Array:
    """Return `array`, or a longer copy of it if it has fewer than `row_count` rows."""
    if row_count <= len(array):
        return array
    grown: Array = np.empty_like(array, shape=(max(row_count, 2 * len(array)), *array.shape[1:]))
    grown[: len(array)] = array
    return grown
