"""The frames of a flame animation: a loop, a morph or a transition, with optional motion blur."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.graphics.animation import compute_morph_fraction, render_frames, render_round_trip
from prodsys.graphics.images import attach_metadata
from prodsys.graphics.palettes import BLACK
from prodsys.ifs.affine import AffineMap, create_rotation
from prodsys.ifs.flames.chaos_game import FlameChaosGame
from prodsys.ifs.flames.screening import Preview
from prodsys.ifs.flames.system import Flame
from prodsys.ifs.flames.xform_rules import ResolvedXForm

_TIME_SAMPLE_COUNT = 16  # per motion-blurred frame
_PROBE_PHASES = (0.11, 0.27, 0.46)  # unrelated to any low order of symmetry
_MIN_LOOP_DISTANCE = 0.35  # between previews; a loop below it looks static
_ORBIT_RADII = (0, 0.04, 0.1, 0.2)  # as fractions of the view's shorter side


class FlameAnimation(NamedTuple):
    """The animations of a flame. The frames share `seed`, which reduces flicker.

    Frames are scheduled serially, since each render is threaded within one memory budget.
    """

    flame: Flame
    size: tuple[int, int]
    frame_count: int
    motion_blur: float  # the exposure time in frames
    seed: int
    device: str

    def render_loop(self) -> Iterator[Image.Image]:
        """Yield a seamless loop in which the xforms rotate once."""
        flame = self._prepare_keyframe(self.flame)
        game = flame.create_chaos_game()
        radius = _choose_orbit_radius(game)

        def create_flame(phase: float) -> Flame:
            return flame.with_game(_move_xforms(game, phase, radius))

        phases = [index / self.frame_count for index in range(self.frame_count)]
        render_frame = partial(self._render_frame, create_flame, 1 / self.frame_count)
        return render_frames(render_frame, phases, 1)

    def render_morph(self, other: Flame, is_round_trip: bool) -> Iterator[Image.Image]:
        """Yield an eased blend to `other`, and back if `is_round_trip`."""
        start, end = map(self._prepare_keyframe, (self.flame, other))

        def create_flame(phase: float) -> Flame:
            return start.blend(end, compute_morph_fraction(phase))

        phase_step = 1 / self.frame_count if is_round_trip else 0.5 / max(self.frame_count - 1, 1)
        render_frame = partial(self._render_frame, create_flame, phase_step)
        if is_round_trip:
            return render_round_trip(render_frame, self.frame_count, 1)
        return render_frames(render_frame, np.linspace(0, 0.5, self.frame_count).tolist(), 1)

    def _prepare_keyframe(self, flame: Flame) -> Flame:
        """Return `flame` with an explicit camera. If it is blank, raise the cause."""
        if self.motion_blur and self.device != "cpu":
            raise ProdsysError(f"motion_blur needs device='cpu', got {self.device!r}")
        flame = flame.with_game(flame.create_framed_game(self.size))
        flame.render(quality=min(flame.settings.quality, 2), seed=self.seed, passes=1)
        return flame

    def _render_frame(
        self, create_flame: Callable[[float], Flame], phase_step: float, phase: float
    ) -> Image.Image:
        """Render the flame at `phase`; consecutive frames are `phase_step` apart."""
        offsets = (np.arange(_TIME_SAMPLE_COUNT) + 0.5) / _TIME_SAMPLE_COUNT - 0.5
        phases = (phase + self.motion_blur * phase_step * offsets).tolist()
        blur_phases = phases if self.motion_blur else []
        games = [create_flame(blur_phase).create_chaos_game() for blur_phase in blur_phases]
        flame = create_flame(phase)
        renderer = flame.create_renderer(None, self.seed, self.device, games)
        background = flame.style.background or BLACK
        try:
            image = Image.fromarray(renderer.render_pixels(background, None))
        except EvaluationError:  # between keyframes, the attractor may leave the view
            image = Image.new("RGB" if background[3] == 255 else "RGBA", self.size, background)
        return attach_metadata(image, self.flame.to_text(), self.seed, self.flame.style.dpi)


def _move_xforms(game: FlameChaosGame, phase: float, orbit_radius: float) -> FlameChaosGame:
    """Rotate each pre-affine matrix by `phase` turns, and move its translation along a circle."""
    rotation = create_rotation(math.tau * phase)
    shift = orbit_radius * (rotation[:, 0] - [1, 0])

    def move_xform(resolved: ResolvedXForm) -> ResolvedXForm:
        pre = resolved.xform.pre
        pre = AffineMap.from_parts(rotation @ pre.linear, pre.translation + shift)
        return resolved._replace(xform=replace(resolved.xform, pre=pre))

    movable = {xform for xform in game.xforms if not xform.is_symmetry}
    moving = {xform for xform in movable if xform.animate} or movable
    xforms = [move_xform(xform) if xform in moving else xform for xform in game.xforms]
    return game._replace(xforms=xforms)


def _choose_orbit_radius(game: FlameChaosGame) -> float:
    """Return the least radius at which the loop of the framed `game` moves visibly."""
    radius = 0.0
    with suppress(EvaluationError):  # the moved flame diverges, which is a visible change
        reference = Preview.from_game(game)
        for radius in (reference.view_size.min() * np.array(_ORBIT_RADII)).tolist():
            games = (_move_xforms(game, phase, radius) for phase in _PROBE_PHASES)
            distances = (Preview.from_game(each).compute_distance(reference) for each in games)
            if any(distance > _MIN_LOOP_DISTANCE for distance in distances):
                break
    return radius
