"""The orthographic or perspective camera."""

import math
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray

CameraAngles = tuple[float, float]  # azimuth and elevation in degrees

DEFAULT_CAMERA = (25.0, 15.0)

# `points @ Z_UP.T` converts from y-up to z-up coordinates.
Z_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])


def compute_view_rotation(camera: CameraAngles | None = None, roll: float = 0.0) -> FloatArray:
    """Return the rotation from world to camera coordinates.

    Parameters
    ----------
    camera : (float, float), optional
        Azimuth and elevation in degrees. At (0, 0) the camera is on the +z axis. Azimuth moves
        it toward +x and elevation toward +y.
    roll : float, default 0
        Degrees by which the image turns counterclockwise.

    Returns
    -------
    ndarray, shape (3, 3)
        The camera's right, up and backward axes as rows, so ``points @ rotation.T`` projects.
    """
    azimuth, elevation = map(math.radians, camera or DEFAULT_CAMERA)
    right = np.array([math.cos(azimuth), 0.0, -math.sin(azimuth)])
    horizontal = np.array([math.sin(azimuth), 0.0, math.cos(azimuth)])
    vertical = np.array([0.0, 1.0, 0.0])
    up = math.cos(elevation) * vertical - math.sin(elevation) * horizontal
    backward = math.sin(elevation) * vertical + math.cos(elevation) * horizontal
    cosine, sine = math.cos(math.radians(roll)), math.sin(math.radians(roll))
    return np.array([cosine * right - sine * up, sine * right + cosine * up, backward])


class Camera(NamedTuple):
    """The projection of world coordinates on to the image plane, which a `Viewport` crops.

    The image plane passes through `target` and has the units of the world. The viewport need not
    be centred on `target`, as with a shift lens.
    """

    rotation: FloatArray  # (3, 3): the right, up and backward axes as rows
    target: FloatArray  # (3,): the point on the optical axis, in world coordinates
    distance: float = math.inf  # from the eye to `target`; infinite for an orthographic camera

    @property
    def is_perspective(self) -> bool:
        """Whether the eye is at a finite distance."""
        return math.isfinite(self.distance)

    @property
    def position(self) -> FloatArray:
        """The eye of a perspective camera, in world coordinates."""
        position: FloatArray = self.target + self.distance * self.rotation[2]
        return position

    @property
    def heading(self) -> FloatArray:
        """The horizontal unit vector in the viewing direction."""
        _, up, backward = self.rotation
        # The first term decides for a camera that looks straight down or up.
        heading: FloatArray = (1e-9 * backward[1] * up - backward) * (1, 0, 1)
        return heading / np.linalg.norm(heading)

    def compute_magnification(self, points: FloatArray) -> FloatArray:
        """Return the factor by which lengths at `points` (..., 3) grow in the image plane.

        It is negative behind the eye.
        """
        depths: FloatArray = (points - self.target) @ self.rotation[2]
        return 1 / (1 - depths / self.distance)

    def project_points(self, points: FloatArray) -> FloatArray:
        """Map `points` (..., 3) to x and y in the image plane, and a depth that grows to the eye.

        The map is projective, so that segments stay straight and triangles stay planar.
        """
        if not self.is_perspective:
            return points @ self.rotation.T
        # Coordinates are the first axis, so that NumPy's inner loops are long.
        center = (self.rotation @ self.target)[:, None]
        offsets = self.rotation @ points.reshape(-1, 3).T - center
        projected: FloatArray = center + offsets / (1 - offsets[2] / self.distance)
        return np.ascontiguousarray(projected.T).reshape(points.shape)
