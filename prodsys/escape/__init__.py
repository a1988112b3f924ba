"""Escape-time fractals: rules on complex variables, iterated at each pixel until a test fails."""

from prodsys.escape.system import EscapeTime

__all__ = ["EscapeTime"]
