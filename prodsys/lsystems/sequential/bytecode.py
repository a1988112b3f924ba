"""The instruction set and the data structures of the virtual machine for sequential passes.

It is a register machine. An instruction has an opcode and the four operands ``a b c d``, and
``r[a]`` denotes a register. The machine reads modules from a stack and writes them to the output.
The stack holds the input word and, above it, the successors that recursive rules have yet to visit.
Each of those occupies one *frame*; the *current module* is the next one of the top frame.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray, Int32Array, IntArray
from prodsys.core.randomness import RngState
from prodsys.lsystems.rewriting_kernels import Offsets
from prodsys.lsystems.word import MAX_LETTERS, JitterKeys

Records = NDArray[np.void]
Record = Any  # one element of `Records`, whose fields are attributes in a kernel

(
    # Operations on registers
    COPY,  # r[a] = r[b]
    ADD,  # r[a] = r[b] + r[c], and so on
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    LESS,
    LESS_EQUAL,
    EQUAL,
    NOT_EQUAL,
    APPLY,  # r[a] = MATH_FUNCTIONS[d](r[b], r[c])
    SAMPLE,  # r[a] = RANDOM_FUNCTIONS[d](r[b], r[c])
    INTERPOLATE,  # r[a] = f(r[b]), where f has d values of x at r[c:], followed by those of y
    INDEX,  # r[a] = r[b] * d + trunc(r[c]), for a dimension of size d
    LOAD,  # r[a] = r[c + r[b]]
    STORE,  # r[c + r[b]] = r[a]
    ASSIGN,  # r[a] = r[b], which must be finite
    # Rewriting
    FETCH,  # copy modules to the output until one has rules, and jump to them; spends d of the fuel
    KEEP,  # copy the current module to the output, and then do as FETCH
    CUT,  # skip the rest of the branch, and jump to FETCH
    BIND,  # copy the current module's b parameters to r[a:]
    MATCH,  # match terms b to c, copying their parameters to r[a:]; on failure, jump to d
    PROPOSE,  # add the code at d, with weight r[a], to the candidates
    SKIP,  # jump to d if there are candidates
    CHOOSE,  # if there are candidates, jump to one by weight, or to d if all weights are 0
    EMIT,  # replace the predecessor of rule a with its successor, whose parameters are r[b:]
    RESEED,  # restart the random sequence from r[b], and store that seed in r[a]
    # Control flow
    JUMP,  # jump to d
    BRANCH,  # jump to d if r[a], which must be finite, is 0
    REPEAT,  # count an iteration, and jump to d
    HALT,
) = range(30)

# The status of the machine. It can resume after PAUSED and, given larger buffers, after FULL.
RUNNING, DONE, PAUSED, FULL, NOT_FINITE, BAD_INDEX, BAD_WEIGHT, TOO_DEEP = range(8)
FAULTS = (NOT_FINITE, BAD_INDEX, BAD_WEIGHT, TOO_DEEP)

SUBSYSTEM_REGISTER = 0  # holds the number of the current module's subsystem
FINAL = MAX_LETTERS  # is added to the code of a module that no recursive rule may rewrite
NO_RULES = 0  # the entry address of a letter without rules

# The kinds of a term. A right context's term has its search mode, which is a smaller number.
LEFT_TERM, PREDECESSOR_TERM = 3, 4

# Indices are unsigned, so that Numba omits its test for a negative one.
INSTRUCTION_DTYPE = np.dtype([(name, np.uint32) for name in ("opcode", "a", "b", "c", "d")])
TERM_DTYPE = np.dtype([("code", np.int32), ("kind", np.uint32), ("arity", np.uint32)])
RULE_DTYPE = np.dtype(
    [
        ("predecessor_length", np.uint32),
        ("predecessor_parameter_count", np.uint32),
        ("successor_start", np.uint32),  # in `Bytecode.successors`
        ("successor_length", np.uint32),
        ("successor_parameter_count", np.uint32),
        ("inheriting_offset", np.int32),  # of the module that keeps the jitter key, or -1
        ("is_recursive", np.bool_),  # whether it is a decomposition or interpretation rule
        ("is_revisited", np.bool_),  # whether such a rule may match in its successor
    ],
    align=True,
)
FRAME_DTYPE = np.dtype(
    [
        ("position", np.uint64),  # of the next module on the stack
        ("end", np.uint64),
        ("parameter_position", np.uint64),
        ("parameter_end", np.uint64),
        ("depth", np.int64),  # the number of recursive rules that led to the frame
    ]
)
CANDIDATE_DTYPE = np.dtype([("cumulative_weight", np.float64), ("address", np.int64)])
STATE_DTYPE = np.dtype(
    [
        ("address", np.int64),  # of the instruction that failed, or at which to resume
        ("top", np.uint64),  # the index of the top frame; the input word's is 0
        ("output_length", np.uint64),
        ("output_parameter_count", np.uint64),
        ("root_start", np.uint64),  # the input modules from which the top frame descends
        ("root_stop", np.uint64),
        ("candidate_count", np.int64),
        ("iteration_count", np.int64),  # of all loops
        ("jitter_stream", np.int64),  # the key of the random stream of new jitter keys
        ("samples_by_key", np.bool_),  # as in `Pass`
    ],
    align=True,
)


class Bytecode(NamedTuple):
    """A compiled pass, for the words of one alphabet of K letters."""

    instructions: Records  # of INSTRUCTION_DTYPE
    entries: NDArray[np.uint32]  # (2, 2 * MAX_LETTERS): each code's rules, in and above the input
    rules: Records  # of RULE_DTYPE
    terms: Records  # of TERM_DTYPE: the left sides, with each left context reversed
    successors: NDArray[np.uint16]  # the concatenated codes of all successors
    arities: NDArray[np.uint32]  # (2 * MAX_LETTERS,)
    branch_changes: IntArray  # (K,): how each letter changes the nesting depth of branches
    subsystem_changes: IntArray  # (K,): and that of subsystems
    fetch_address: int
    max_depth: int
    is_depth_error: bool  # whether exceeding `max_depth` is an error, or ends the recursion
    is_single_precision: bool


class ModuleBuffer(NamedTuple):
    """Storage for a sequence of modules. `keys` is empty if the word has no jitter keys."""

    codes: NDArray[np.unsignedinteger[Any]]
    parameters: FloatArray
    keys: JitterKeys


class Workspace(NamedTuple):
    """The memory of one execution on an input word of n modules."""

    state: Records  # (1,) of STATE_DTYPE
    registers: FloatArray
    rng_state: RngState
    fire_counts: IntArray  # by rule
    frames: Records  # of FRAME_DTYPE
    candidates: Records  # of CANDIDATE_DTYPE: the weighted rules that match the current module
    stack: ModuleBuffer  # with 16-bit codes, which may include FINAL
    output: ModuleBuffer  # with 8-bit codes
    offsets: Offsets  # (n,): of the input modules' parameters; empty if no context has any
    left: Int32Array  # as in `ContextIndex`
    right: Int32Array
    subsystems: Int32Array  # (n,): the subsystem of each input module; empty if there are none
