"""Fractal image compression with a partitioned IFS (PIFS)."""

from prodsys.compression.codec import compress, decompress

__all__ = ["compress", "decompress"]
