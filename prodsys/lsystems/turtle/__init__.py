"""The turtle, which converts a word to geometry.

`commands` and `tables` encode the meaning of each letter as one of the `actions`. `interpreter`
allocates `buffers` and calls the loop in `kernels`, which handles lines and polygons itself and
passes all other actions to `extension` and `cpfg`. Those only record where organs and control
points are; `placements` and `sweeping` build the meshes with NumPy.
"""

from prodsys.lsystems.turtle.interpreter import CHUNK_SIZE, Turtle

__all__ = ["CHUNK_SIZE", "Turtle"]
