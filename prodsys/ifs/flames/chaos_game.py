"""Compilation of a flame for the chaos game kernels, and division of its points into chunks."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError
from prodsys.core.executors import parallel_map
from prodsys.core.jit.memory import allocate_aligned
from prodsys.core.randomness import create_generator
from prodsys.ifs.affine import to_homogeneous
from prodsys.ifs.chaos_game import ChaosGame
from prodsys.ifs.flames.chaos_game_kernels import (
    BUCKET_REGISTER_COUNT,
    COLOR,
    DEFERRED_DTYPE,
    FIRST_BUCKET,
    OUTPUT_COLOR,
    OUTPUT_X,
    OUTPUT_Y,
    PREFETCH_DISTANCE,
    UNIFORM,
    VISIBILITY,
    FlameProgram,
    FlameWalkers,
    X,
    Y,
    Z,
    record_points,
)
from prodsys.ifs.flames.projection import apply_post_symmetry, project_to_plane
from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.tracing import Tracer
from prodsys.ifs.flames.variations.base import Scalar, Vector2
from prodsys.ifs.flames.xform import OrbitState
from prodsys.ifs.flames.xform_rules import ResolvedXForm

ORBIT_LENGTH = 10_000  # as in flam3; the image of a flame that never converges depends on it
_MAX_WALKERS = 1536  # per chunk, so that its registers stay in the L2 cache
_LINE_LENGTH = 16  # float32 values in a cache line
_Z_OFFSET = 3  # of z among a bucket's registers
_ISOMETRY_TOLERANCE = 0.99  # maps that contract after scaling by this do not count as expanding

Projection = Callable[[Scalar, Scalar], Vector2]
Trace = tuple[Tracer, dict[int, Scalar]]  # with the value to store in each register


class ChunkPlan(NamedTuple):
    """A division of points into equal chunks, each with its own random stream."""

    chunk_count: int
    walker_count: int  # per chunk
    step_count: int  # per walker

    @classmethod
    def from_point_count(cls, point_count: float, orbit_length: int = ORBIT_LENGTH) -> Self:
        """Choose a chunk count that 2, 4 or 8 threads can share evenly."""
        orbit_count = max(1, math.ceil(point_count / orbit_length))
        min_chunk_count = math.ceil(orbit_count / _MAX_WALKERS)
        # Round the chunk count up to 1, 2, 4 or a multiple of 8.
        multiple = min(8, 1 << (min_chunk_count - 1).bit_length())
        chunk_count = multiple * math.ceil(min_chunk_count / multiple)
        walker_count = math.ceil(orbit_count / chunk_count)
        step_count = max(1, math.ceil(point_count / (chunk_count * walker_count)))
        return cls(chunk_count, walker_count, step_count)


class FlameChaosGame(NamedTuple):
    """Everything that determines the points of a flame."""

    xforms: Sequence[ResolvedXForm]
    final: ResolvedXForm | None
    weights: FloatArray
    transitions: FloatArray | None
    settings: FlameSettings

    def compile_program(self, project: Projection = lambda x, y: (x, y)) -> FlameProgram:
        """Trace the xforms. `project` maps an output point to histogram coordinates."""
        # Trace one program per xform, and the output program. State registers follow the buckets.
        free_registers = itertools.count(get_bucket_register(len(self.xforms)))
        traces = [self._trace_xform(i, Tracer(free_registers)) for i in range(len(self.xforms))]
        traces.append(self._trace_output(project, Tracer(free_registers)))

        # Do not compute z unless another output depends on it.
        z_registers = [*(get_bucket_register(i) + _Z_OFFSET for i in range(len(self.xforms))), Z]
        if not (has_z := any(map(_reads_z, traces, z_registers))):
            for _, outputs in traces:
                outputs.pop(Z, None)

        # Compile the traces. Their temporaries share the registers after the state registers.
        first_free = next(free_registers)
        programs = [tracer.compile_program(outputs, first_free) for tracer, outputs in traces]
        offsets = np.cumsum([0, *map(len, programs)])

        # Tabulate the CDF of the next xform: one row, or with xaos one per previous xform.
        rows = self.weights[None] if self.transitions is None else self.transitions
        cumulative = rows.cumsum(axis=1, dtype=float)
        cumulative /= cumulative[:, -1:]
        visibilities = np.array([xform.visibility for xform in self.xforms], np.float32)
        is_translucent = ~np.isin(visibilities, (0, 1))
        return FlameProgram(np.concatenate(programs), offsets, cumulative, is_translucent, has_z)

    def count_registers(self, program: FlameProgram) -> int:
        """Return the number of registers that the buckets and `program` use."""
        max_target = int(program.instructions["target"].max())
        return max(get_bucket_register(len(self.xforms)), max_target + 1)

    def create_walkers(
        self, program: FlameProgram, count: int, rng: np.random.Generator, real: type = np.float64
    ) -> FlameWalkers:
        """Return walkers in their buckets, uniform in [-1, 1]^2 and in color, with z = 0."""
        # A spare cache line absorbs overruns, and an odd number maps rows to different cache sets.
        width = _LINE_LENGTH * ((count // _LINE_LENGTH + 2) | 1)
        registers = allocate_aligned(self.count_registers(program), width, real)

        # Assign each walker its first xform, and store its x, y and color in that xform's bucket.
        bucket_sizes = rng.multinomial(count, self.weights)
        for xform in np.flatnonzero(bucket_sizes).tolist():
            states = rng.uniform([-1, -1, 0], 1, (bucket_sizes[xform], 3))
            registers[get_bucket_register(xform) :][:3, : len(states)] = states.T
        return FlameWalkers(
            registers,
            bucket_sizes=bucket_sizes.astype(np.int64),
            bucket_offsets=np.zeros(len(bucket_sizes) + 1, np.int64),
            xform_indices=np.zeros(count, np.int32),
            bin_indices=np.zeros(count + PREFETCH_DISTANCE, np.int32),
            color_indices=np.zeros(count, np.int32),
            deferred=np.zeros(count, DEFERRED_DTYPE),
            rng_state=np.array([rng.integers(2**63), 0]),
        )

    def sample_points(
        self, count: int, seed: int, workers: int | None = 1, orbit_length: int = ORBIT_LENGTH
    ) -> FloatArray:
        """Return visible output points, with shape (count, 2)."""
        self.check_drawable()
        program, plan = self.compile_program(), ChunkPlan.from_point_count(count, orbit_length)
        points = np.empty((count, 2))
        chunks = np.array_split(points, plan.chunk_count) if count else []

        def fill_chunk(index: int) -> int:
            walkers = self.create_walkers(program, plan.walker_count, create_generator(seed, index))
            if record_points(program, walkers, chunks[index]) < len(chunks[index]):
                raise EvaluationError("nearly all points are invisible, or escape to infinity")
            return len(chunks[index])

        with progress.track_task("Sampling", count) as advance:
            for chunk_size in parallel_map(fill_chunk, range(len(chunks)), workers):
                advance(chunk_size)
        return points

    def check_drawable(self) -> None:
        """Raise `EvaluationError` if no xform is visible, or if all are affine and expand."""
        if not self.weights @ [xform.visibility for xform in self.xforms]:
            raise EvaluationError("nothing is drawn: every rule that fires has an opacity of 0")
        maps = [resolved.xform.to_affine_map() for resolved in self.xforms]
        if all(maps) and (self.final is None or self.final.xform.to_affine_map()):
            # Expanding affine maps give only noise, but isometries give tilings.
            shrink = [_ISOMETRY_TOLERANCE, _ISOMETRY_TOLERANCE, 1, 1]
            matrices = to_homogeneous(np.array(maps).clip(-1e30, 1e30)) * shrink
            try:
                _ = ChaosGame(matrices, self.weights, self.transitions).lyapunov_exponent
            except EvaluationError:
                raise EvaluationError("the maps do not contract on average: they expand") from None

    def _trace_xform(self, index: int, tracer: Tracer) -> Trace:
        """Trace the xform at `index`, from the registers of its bucket to the fixed registers."""
        xform, first = self.xforms[index], get_bucket_register(index)
        x, y, color, z = map(tracer.load_register, range(first, first + BUCKET_REGISTER_COUNT))
        state = OrbitState(x, y, z, color)
        x, y, z, color, is_hidden = xform.apply(state, tracer, self.settings.preserve_z)
        visibility = float(np.float32(xform.visibility)) * (1 - is_hidden)
        return tracer, {X: x, Y: y, COLOR: color, Z: z, VISIBILITY: visibility}

    def _trace_output(self, project: Projection, tracer: Tracer) -> Trace:
        """Trace the final xform, the post symmetry, the camera, and the next selection's sample."""
        state = OrbitState(*map(tracer.load_register, (X, Y, Z, COLOR)))
        x, y, z, color, is_hidden = self._apply_final(state, tracer)
        x, y = apply_post_symmetry(x, y, tracer.sample_uniform(), self.settings)
        x, y = project(*project_to_plane(x, y, z, tracer, self.settings))
        if self.settings.palette_mode == "nearest":
            color = (254 * color + 0.5) / 256  # JWildfire rounds to the entries 0 to 254
        outputs = {OUTPUT_X: np.where(is_hidden, np.nan, x), OUTPUT_Y: y, OUTPUT_COLOR: color}
        return tracer, outputs | {UNIFORM: tracer.sample_uniform()}

    def _apply_final(self, state: OrbitState, tracer: Tracer) -> OrbitState:
        """Apply the final xform, with its opacity as the probability."""
        if not (self.final and self.final.opacity):
            return state
        is_applied = self.final.opacity >= 1 or tracer.sample_uniform() < self.final.opacity
        result = self.final.apply(state, tracer, self.settings.preserve_z)
        if is_applied is True:
            return result
        return OrbitState(
            *(np.where(is_applied, *pair) for pair in zip(result, state, strict=True))
        )


def get_bucket_register(xform_index: int) -> int:
    """Return the first register of an xform's bucket."""
    return FIRST_BUCKET + BUCKET_REGISTER_COUNT * xform_index


def _reads_z(trace: Trace, z_register: int) -> bool:
    """Return whether an output other than z itself depends on `z_register`."""
    tracer, outputs = trace
    return z_register in tracer.find_dependencies(outputs[key] for key in outputs.keys() - {Z})
