"""Pan, zoom and orbit, as changes to the settings of a system.

A position in the picture is a complex number: its offset from the centre, with y up, in units of
the picture's width.
"""

from typing import Any, NamedTuple, Self

from PIL import Image

import prodsys as ps

Settings = dict[str, str | None]

_ORBIT_DEGREES_PER_WIDTH = 240


class Motion(NamedTuple):
    """A change of the frame: its centre moves to `offset`, and its size by the factor `scale`."""

    offset: complex = 0j
    scale: float = 1.0

    def compose(self, later: "Motion") -> Self:
        """Return this motion followed by `later`."""
        return type(self)(self.offset + self.scale * later.offset, self.scale * later.scale)


class Frame(NamedTuple):
    """A system and its picture."""

    system: Any
    image: Image.Image

    @property
    def can_pan(self) -> bool:
        """Whether `compute_pan_settings` applies."""
        return self.system.kind in ("flame", "escape") or "view" in self.image.info

    def compute_pan_settings(self, motion: Motion) -> Settings:
        """Return the settings that show this frame after `motion`."""
        shift = motion.offset * self.image.width
        return ps.compute_frame_settings(
            self.system, self.image, (shift.real, -shift.imag), 1 / motion.scale
        )

    def compute_orbit_settings(self, motion: Motion) -> Settings:
        """Return the settings that turn the camera by the offset of `motion`."""
        rotation = motion.offset * _ORBIT_DEGREES_PER_WIDTH
        return ps.compute_orbit_settings(self.system, self.image, (rotation.real, rotation.imag))


def get_fit_settings(kind: str) -> Settings:
    """Return the settings that leave the frame to the renderer."""
    keys = {"flame": ["center", "scale", "zoom"], "escape": ["center", "zoom"]}.get(kind, [])
    return dict.fromkeys(["view", *keys])
