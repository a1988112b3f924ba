"""The flame chaos game for a batch of independent orbits (*walkers*).

Each step partitions the walkers into one bucket per xform, so that an xform's program runs over
its bucket as a vector. The results are stored contiguously, and the output program then applies
the final xform and the camera to all of them.

A register is a row of `FlameWalkers.registers`, with one column per walker. Indices are cast to
unsigned types where that removes Numba's check for a negative index, and counters to 32 bits where
that helps a loop vectorize.

References
----------
.. [1] S. Draves and E. Reckase, "The Fractal Flame Algorithm", 2003.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, FloatArray, Int32Array, IntArray
from prodsys.core.jit.intrinsics import prefetch_item
from prodsys.core.jit.vector_math import Real
from prodsys.core.kernels import inner, kernel
from prodsys.core.numerics import sample_cumulative_index
from prodsys.core.randomness import RngState, next_bits
from prodsys.ifs.flames.histogram import (
    FIELD_TOP_BITS,
    CellArray,
    FlameHistogram,
    add_cell,
    find_bin,
    find_color,
)
from prodsys.ifs.flames.interpreter import Program, RealArray, execute_program, hash_to_uniform

# The fixed registers; register 0 holds 0. State registers and temporaries follow the buckets.
X, Y, COLOR, Z = range(1, 5)  # the point after its xform
VISIBILITY = 5  # the weight with which it is plotted
UNIFORM = 6  # the sample from [0, 1) that selects its next xform
OUTPUT_X, OUTPUT_Y, OUTPUT_COLOR = range(7, 10)  # the point after the final xform and the camera
FIRST_BUCKET = 10  # from here on, the x, y, color and z of the walkers that wait for each xform
BUCKET_REGISTER_COUNT = 4

MAX_COORDINATE = 1e10  # a walker beyond this has diverged, and is restarted
BURN_IN_STEPS = 15  # flam3's "fuse"
PREFETCH_DISTANCE = 64  # in walkers
MAX_STEP_FACTOR = 5  # bounds the extra steps that replace diverged points

_MIN_STEP_LIMIT = 1000  # of `record_points`
_MAX_STEPS_PER_POINT = 100  # it gives up if fewer than one in so many points is visible
_DUMMY_CELL_MASK = 255  # spreads additions of 0 over cells, to avoid a dependency chain

# Inlining before type inference saves compiling a function, with all that it calls, on its own.
_inline_early = kernel(inline="always")

# A pending addition of `weight` times a packed `cell` to the histogram's sums.
DEFERRED_DTYPE = np.dtype([("cell", np.uint64), ("weight", np.float32), ("bin_index", np.uint32)])


class FlameProgram(NamedTuple):
    """The compiled xforms of a flame."""

    instructions: Program  # one program per xform, then the output program
    offsets: IntArray  # (xforms + 2,): where each program starts
    cumulative_weights: FloatArray  # (1, xforms), or a row per previous xform with xaos
    is_translucent: BoolArray  # (xforms,): whether the visibility is neither 0 nor 1
    has_z: bool  # if False, no program reads or writes z


class FlameWalkers(NamedTuple):
    """The state of n walkers, and scratch arrays."""

    registers: RealArray  # (registers, padded n)
    bucket_sizes: IntArray  # (xforms,)
    bucket_offsets: IntArray  # (xforms + 1,): where each xform's results start
    xform_indices: Int32Array  # (n,): the next xform of each walker
    bin_indices: Int32Array  # (n + PREFETCH_DISTANCE,): the histogram bin of each walker
    color_indices: Int32Array  # (n,): the color table entry of each walker
    deferred: NDArray[np.void]  # (n,) of DEFERRED_DTYPE
    rng_state: RngState


@_inline_early
def step_walkers(program: FlameProgram, walkers: FlameWalkers) -> int:
    """Apply one xform to each walker, and return the number that diverged."""
    code, code_offsets, weights = program.instructions, program.offsets, program.cumulative_weights
    registers, sizes, offsets = walkers.registers, walkers.bucket_sizes, walkers.bucket_offsets
    xform_indices, rng_state = walkers.xform_indices, walkers.rng_state

    # Run each xform's program on its bucket.
    for xform in range(len(sizes)):
        if sizes[xform]:
            xform_code = code[code_offsets[xform] : code_offsets[xform + 1]]
            execute_program(xform_code, registers, sizes[xform], offsets[xform], rng_state)
        offsets[xform + 1] = offsets[xform] + sizes[xform]

    # Apply the final xform and the camera. The output program also fills UNIFORM.
    diverged_count = _restart_diverged(registers, offsets[-1], rng_state)
    execute_program(code[code_offsets[-2] :], registers, offsets[-1], offsets[0], rng_state)

    # Sample each walker's next xform, and refill the buckets.
    for row in range(len(weights)):  # with xaos, each bucket has its own row
        start, stop = offsets[row], offsets[row + 1] if len(weights) > 1 else offsets[-1]
        _sample_xforms(weights, row, registers[UNIFORM, start:stop], xform_indices[start:stop])
    _partition_by_xform(registers, xform_indices, sizes, program.has_z)
    return diverged_count


@inner
def is_bounded(x: Real, y: Real) -> bool:
    """Return False for a point that has diverged, or is NaN."""
    limit = type(x)(MAX_COORDINATE)
    return bool((abs(x) <= limit) & (abs(y) <= limit))


@_inline_early
def _restart_diverged(registers: RealArray, count: int, rng_state: RngState) -> int:
    """Move diverged walkers to random invisible points in [-1, 1]^2, and return their number."""
    x, y, diverged_count = registers[X], registers[Y], np.int32(0)
    for i in range(count):
        diverged_count = np.int32(diverged_count + (not is_bounded(x[i], y[i])))
    counter = np.uint32(next_bits(rng_state))  # the stream does not depend on which diverged
    for i in range(count if diverged_count else 0):
        if not is_bounded(x[i], y[i]):
            x[i] = 2 * hash_to_uniform(np.uint32(counter + 2 * i)) - 1
            y[i] = 2 * hash_to_uniform(np.uint32(counter + 2 * i + 1)) - 1
            registers[Z, i] = registers[VISIBILITY, i] = 0
    return int(diverged_count)


@_inline_early
def _sample_xforms(
    cumulative_weights: FloatArray, row: int, uniforms: RealArray, xform_indices: Int32Array
) -> None:
    """Invert the CDF: by binary search for many xforms, and else by vectorized counting."""
    xform_count = cumulative_weights.shape[1]
    if xform_count > len(uniforms) // 2 + 2:
        for i in range(len(uniforms)):
            xform_indices[i] = sample_cumulative_index(cumulative_weights, row, uniforms[i])
        return
    # The index is the number of thresholds up to the sample. The first pass also resets it.
    for xform in range(xform_count - 1 or 1):
        threshold = uniforms.dtype.type(cumulative_weights[row, xform])
        for i in range(len(uniforms)):
            xform_indices[i] = (xform_indices[i] if xform else 0) + (uniforms[i] >= threshold)


@inner
def _partition_by_xform(
    registers: RealArray, xform_indices: Int32Array, bucket_sizes: IntArray, has_z: bool
) -> None:
    """Copy each walker into the bucket of its next xform, and set `bucket_sizes`."""
    flat, width = registers.ravel(), registers.shape[1]
    xs, ys = flat[FIRST_BUCKET * width :], flat[(FIRST_BUCKET + 1) * width :]
    colors, zs = flat[(FIRST_BUCKET + 2) * width :], flat[(FIRST_BUCKET + 3) * width :]

    def copy_walker(walker: int, slot: np.uint64) -> None:  # unsigned, to omit a sign check
        xs[slot], ys[slot] = registers[X, walker], registers[Y, walker]
        colors[slot] = registers[COLOR, walker]
        if has_z:
            zs[slot] = registers[Z, walker]

    cursors = bucket_sizes  # until the end, the flat index of each bucket's next free slot
    for xform in range(len(cursors)):
        cursors[xform] = xform * BUCKET_REGISTER_COUNT * width
    # Two walkers per iteration halve the store-to-load stalls on `cursors`.
    for pair in range(len(xform_indices) // 2):
        first, second = np.uint32(xform_indices[2 * pair]), np.uint32(xform_indices[2 * pair + 1])
        first_slot, second_slot = cursors[first], cursors[second] + (first == second)
        cursors[first], cursors[second] = first_slot + 1, second_slot + 1
        copy_walker(2 * pair, np.uint64(first_slot))
        copy_walker(2 * pair + 1, np.uint64(second_slot))
    if len(xform_indices) % 2:
        copy_walker(len(xform_indices) - 1, np.uint64(cursors[xform_indices[-1]]))
        cursors[xform_indices[-1]] += 1
    for xform in range(len(cursors)):
        bucket_sizes[xform] = cursors[xform] - xform * BUCKET_REGISTER_COUNT * width


@kernel(fastmath={"contract"})
def accumulate_histogram(
    program: FlameProgram,
    walkers: FlameWalkers,
    step_count: int,
    color_table: CellArray,
    histogram: FlameHistogram,
) -> tuple[int, int, int]:
    """Plot `step_count` steps; return the numbers of generated, diverged and plotted points."""
    walker_count = len(walkers.xform_indices)
    generated_count = diverged_count = plotted_count = 0
    # Negative steps are the burn-in. Extra steps replace the points that diverged.
    for step in range(-BURN_IN_STEPS, MAX_STEP_FACTOR * step_count):
        diverged_in_step = step_walkers(program, walkers)
        if step >= 0:
            generated_count += walker_count
            diverged_count += diverged_in_step
            plotted_count += _plot_walkers(walkers, program.is_translucent, color_table, histogram)
        if generated_count - diverged_count >= step_count * walker_count:
            break
    return generated_count, diverged_count, plotted_count


@inner
def _plot_walkers(
    walkers: FlameWalkers,
    is_translucent: BoolArray,
    color_table: CellArray,
    histogram: FlameHistogram,
) -> int:
    """Add each visible walker to its bin, and return their number.

    An opaque point is added to its bin's packed cell. A translucent point, and a cell that is about
    to overflow, are added to the bin's sums.
    """
    registers, _, offsets, _, bin_indices, color_indices, deferred, _ = walkers
    xs, ys, colors = registers[OUTPUT_X], registers[OUTPUT_Y], registers[OUTPUT_COLOR]
    visibilities, cells, sums = registers[VISIBILITY], histogram.cells, histogram.sums
    count, zero_color = len(color_indices), len(color_table) - 1  # the table's last entry is 0
    dummy_mask = _DUMMY_CELL_MASK if len(cells) > _DUMMY_CELL_MASK else 0

    # Find the bins and colors in a branch-free loop. An invisible point will add 0 to some cell.
    visible_count = np.int32(0)
    for i in range(count):
        index, entry = find_bin(histogram, xs[i], ys[i]), find_color(color_table, colors[i])
        is_visible = (index >= 0) & (visibilities[i] > 0)
        bin_indices[i] = index if is_visible else np.int32(i & dummy_mask)
        color_indices[i] = entry if is_visible else np.int32(zero_color)
        visible_count = np.int32(visible_count + is_visible)

    # An addition to the sums misses the cache, so it is prefetched and deferred.
    deferred_count = 0

    def defer_addition(bin_index: np.uint32, cell: np.uint64, weight: float) -> None:
        prefetch_item(sums, 4 * bin_index)  # a bin has four sums
        entry = deferred[deferred_count]
        entry["bin_index"], entry["cell"], entry["weight"] = bin_index, cell, weight

    # Defer the translucent points, and replace each by an addition of 0.
    for xform in range(len(is_translucent)):
        for i in range(offsets[xform], offsets[xform + 1] if is_translucent[xform] else 0):
            walker = np.uint64(i)
            color = color_table[np.uint32(color_indices[walker])]
            defer_addition(np.uint32(bin_indices[walker]), color, visibilities[walker])
            deferred_count += 1
            bin_indices[walker], color_indices[walker] = i & dummy_mask, zero_color

    # Add the opaque points. A cell with a field's top bit set is flushed before it overflows.
    next_index = np.uint32(bin_indices[0])  # loaded before a store that could alias it
    for i in range(count):
        bin_index, next_index = next_index, np.uint32(bin_indices[i + 1])
        prefetch_item(cells, bin_indices[i + PREFETCH_DISTANCE])
        cell = cells[bin_index] + color_table[np.uint32(color_indices[i])]
        cells[bin_index] = cell
        if cell & FIELD_TOP_BITS:
            defer_addition(bin_index, cell, 1.0)
            cells[bin_index], deferred_count = 0, deferred_count + 1

    # Apply the deferred additions, whose cache lines have now arrived.
    for i in range(deferred_count):
        add_cell(sums, deferred[i]["bin_index"], deferred[i]["cell"], deferred[i]["weight"])
    return int(visible_count)


@kernel(fastmath={"contract"})  # with the same flags, the kernels share their inlined functions
def record_points(program: FlameProgram, walkers: FlameWalkers, points: FloatArray) -> int:
    """Fill `points` (n, 2) with visible output points; return how many, which can be below n."""
    registers, walker_count, count = walkers.registers, len(walkers.xform_indices), 0
    max_step_count = _MIN_STEP_LIMIT + _MAX_STEPS_PER_POINT * len(points) // walker_count
    for step in range(-BURN_IN_STEPS, max_step_count):
        step_walkers(program, walkers)
        for i in range(walker_count if step >= 0 else 0):
            x, y = registers[OUTPUT_X, i], registers[OUTPUT_Y, i]
            if registers[VISIBILITY, i] > 0 and is_bounded(x, y):
                points[count, 0], points[count, 1] = x, y
                count += 1
                if count == len(points):
                    return count
    return count
