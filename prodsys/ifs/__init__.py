"""Iterated function systems (IFS) of affine maps in 2D and 3D."""

from prodsys.ifs.system import IFS

__all__ = ["IFS"]
