"""The decorators that compile functions with Numba."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.extending import register_jitable

from prodsys.core import progress
from prodsys.core.kernel_cache import PACKAGE_DIRECTORY, prepare_cache_directory, verify_entries

Function = TypeVar("Function", bound=Callable[..., Any])

_DEFAULT_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": False,  # if unset, it is inherited from the caller that compiles the kernel first
}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """Compile a function with Numba at its first call, and cache the machine code on disk.

    The kernel releases the GIL, divides by zero as NumPy does, and checks no array bounds.

    Parameters
    ----------
    function : callable, optional
        The function, when used as ``@kernel``.
    **options
        Options of `numba.jit`, as in ``@kernel(fastmath=True)``.

    Returns
    -------
    callable
        The compiled function or, given only options, a decorator.
    """
    if function is None:
        return functools.partial(kernel, **options)
    if numba.config.DISABLE_JIT:
        return function
    options = _DEFAULT_OPTIONS | options
    # A caller gets its own copy of a kernel, whose sums LLVM may reorder differently. Unless that
    # copy is inlined, the order of loading decides which of the two runs, and so the rounding.
    options.setdefault("forceinline", options["fastmath"] is True)
    # Code from outside the package is not cached, because the directory's hash does not cover it.
    source_path = Path(function.__code__.co_filename)
    directory = prepare_cache_directory() if PACKAGE_DIRECTORY in source_path.parents else None
    if directory is None:
        return numba.jit(**options)(function)
    verify_entries(directory, source_path)
    user_directory, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(directory)
    try:
        return numba.jit(cache=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = user_directory


def inner(function: Function) -> Function:
    """Mark a function for inlining into the kernels and `verb` methods that call it.

    It compiles faster than a kernel, as it has no entry point for Python.

    Parameters
    ----------
    function : callable
        A function in Numba's nopython subset.

    Returns
    -------
    callable
        The same function. A call from Python runs it uncompiled.
    """
    options = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(**options)(function))


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Reports that a kernel was not in the cache."""

    def __init__(self) -> None:
        self._reports: list[ExitStack] = []  # Numba's compiler lock serializes the events

    def on_start(self, compilation: Any) -> None:
        self._reports.append(report := ExitStack())
        if compilation.data["dispatcher"].py_func.__module__.startswith("prodsys."):
            report.enter_context(progress.track_compilation())

    def on_end(self, compilation: Any) -> None:
        if self._reports:  # this module may be imported during a compilation
            self._reports.pop().close()


event.register("numba:compile", _CompilationListener())
