"""Validation of a ``device`` argument."""

import importlib.util

from prodsys.core.errors import ProdsysError, format_excerpt


def check_device(device: str) -> None:
    """Raise `ProdsysError` unless `device` is known and is available."""
    if device not in ("cpu", "cuda"):
        raise ProdsysError(f"device must be 'cpu' or 'cuda', got {format_excerpt(device)}")
    if device == "cpu":
        return
    if not importlib.util.find_spec("numba_cuda"):
        raise ProdsysError("device 'cuda' needs an extra; in the clone, run: pip install '.[cuda]'")
    from numba import cuda

    if not cuda.is_available():
        reason = " ".join(str(cuda.cuda_error() or "no device found").split())
        raise ProdsysError(f"device 'cuda' needs an NVIDIA GPU and its driver: {reason}")
