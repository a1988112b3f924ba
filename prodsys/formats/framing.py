"""Pan, zoom and orbit, as changes to the settings that frame each kind of system.

An offset is a complex number: a position relative to the image's centre, in pixels, with y down.
"""

import cmath
import decimal
import math
from decimal import Decimal
from typing import Any

from PIL import Image

from prodsys.core.errors import ProdsysError
from prodsys.core.systems import System
from prodsys.core.validation import check_real
from prodsys.graphics.camera import compute_view_rotation

_MAX_CHANGE = 1e30  # of a shift in pixels, and of a zoom factor
_PIXEL_DIGITS = 4  # the decimals below an image's extent that resolve one of its pixels
_INTEGER_DIGITS = 110  # more than those of any centre, which is below 1e100


def compute_frame_settings(
    system: System[Any, Any, Any],
    image: Image.Image,
    shift: tuple[float, float] = (0, 0),
    zoom: float = 1,
) -> dict[str, str | None]:
    """Compute the settings that pan and zoom a rendered image.

    Parameters
    ----------
    system : System
        An IFS, a flame, an L-system, an escape-time fractal or a cellular automaton.
    image : PIL.Image.Image
        The result of the system's ``render``, with its own frame and any size.
    shift : tuple of float, default (0, 0)
        The new centre, in pixels to the right of and below the centre of `image`.
    zoom : float, default 1
        The magnification relative to `image`.

    Returns
    -------
    dict of str to str or None
        The argument of `RulesSource.with_settings`. A deep zoom keeps every digit that it needs.

    Raises
    ------
    ProdsysError
        If `image` has no frame, or `shift` or `zoom` is out of range.
    """
    offset = complex(*(check_real("shift", part, -_MAX_CHANGE, _MAX_CHANGE) for part in shift))
    zoom = check_real("zoom", zoom, 1 / _MAX_CHANGE, _MAX_CHANGE)
    if system.kind == "flame":
        settings = _move_flame_camera(system, image.size, offset, zoom)
    elif system.kind == "escape":
        settings = _move_location(system, image.size, offset, zoom)
    elif "view" in image.info:
        settings = _move_view(image.info["view"], image.width, offset, zoom)
    else:
        raise ProdsysError(f"this image of a system of kind {system.kind} has no frame to move")
    return {"view": None, "margin": None, **settings}


def compute_orbit_settings(
    system: Any, image: Image.Image, rotation: tuple[float, float]
) -> dict[str, str | None]:
    """Compute the settings that turn the camera of a 3D image about the centre of the drawing.

    A `view` keeps its size, and its offset from that centre.

    Parameters
    ----------
    system : System
        An IFS or an L-system.
    image : PIL.Image.Image
        The result of the system's ``render``, with its own frame and any size.
    rotation : tuple of float
        The degrees to add to the azimuth and to the elevation. The results are whole degrees.

    Returns
    -------
    dict of str to str or None
        The argument of `RulesSource.with_settings`.

    Raises
    ------
    ProdsysError
        If `image` is not of a 3D scene, or `rotation` is not finite.
    """
    if "camera" not in image.info:
        raise ProdsysError(f"this image of a system of kind {system.kind} has no camera to turn")
    old_camera = image.info["camera"]
    azimuth, elevation = (
        round(angle + check_real("rotation", change))
        for angle, change in zip(old_camera, rotation, strict=True)
    )
    azimuth, elevation = camera = (azimuth + 180) % 360 - 180, min(max(elevation, -90), 90)
    settings: dict[str, str | None] = {"camera": f"{azimuth}, {elevation}"}
    if view := system.style.view:
        roll = getattr(system.style, "roll", None) or 0
        change = compute_view_rotation(camera, roll) - compute_view_rotation(old_camera, roll)
        shift = complex(*(change[:2] @ image.info["target"]))
        low, high = complex(view.left, view.bottom), complex(view.right, view.top)
        settings["view"] = ", ".join(_format_point(z + shift, abs(high - low)) for z in (low, high))
    return settings


def _move_view(view: Any, width: int, offset: complex, zoom: float) -> dict[str, str]:
    """Return the `view` after a pan and a zoom in an image that is `width` pixels wide."""
    left, bottom, right, top = view
    center = complex(left + right, bottom + top) / 2 + offset.conjugate() * (right - left) / width
    diagonal = complex(right - left, top - bottom) / zoom
    corners = (center - diagonal / 2, center + diagonal / 2)
    return {"view": ", ".join(_format_point(z, abs(diagonal)) for z in corners)}


def _move_flame_camera(
    flame: Any, size: tuple[int, int], offset: complex, zoom: float
) -> dict[str, str]:
    """Return the `center` and `scale` of `flame` after a pan and a zoom in an image of `size`."""
    settings, camera = flame.settings, flame.resolve_camera(size)
    center = complex(*camera.center)  # a flame's y axis points down
    center += offset * cmath.rect(1 / camera.scale, -math.radians(camera.rotate))
    # The stored scale refers to the flame's own size, and excludes its `zoom` setting.
    fit = min(requested / stored for requested, stored in zip(size, settings.size, strict=True))
    scale = camera.scale * zoom
    return {
        "center": _format_point(center, camera.width / scale),
        "scale": f"{scale / fit / 2**settings.zoom:.5g}",
    }


def _move_location(
    fractal: Any, size: tuple[int, int], offset: complex, zoom: float
) -> dict[str, str]:
    """Return the `center` and `zoom` of `fractal` after a pan and a zoom in an image of `size`."""
    location = fractal.location
    grid = location.create_grid(fractal.style, size)
    # The grid's steps are floats in this unit, so that a deep zoom does not underflow.
    unit = Decimal(2) ** grid.exponent
    shift = offset.real * grid.column_step + offset.imag * grid.row_step
    pixel_size = abs(grid.column_step * location.stretch) / zoom
    height = Decimal(pixel_size * min(grid.height, grid.width / (location.aspect or 1))) * unit
    magnification = 4 / height  # a zoom of 1 spans a height of 4
    digit_count = max(magnification.adjusted(), 0) + _PIXEL_DIGITS + 1
    with decimal.localcontext(prec=digit_count + _INTEGER_DIGITS):
        parts = zip(grid.center, (shift.real, shift.imag), strict=True)
        real, imag = (round(part + Decimal(step) * unit, digit_count) for part, step in parts)
    return {"center": f"{real:f}, {imag:f}", "zoom": f"{magnification:.5g}"}


def _format_point(point: complex, extent: float) -> str:
    """Format `point` with enough decimals to resolve a pixel of an image that spans `extent`."""
    decimal_count = _PIXEL_DIGITS - math.floor(math.log10(extent))
    return ", ".join(repr(round(part, decimal_count) + 0) for part in (point.real, point.imag))
