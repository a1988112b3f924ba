"""Undo and redo in the editor."""

import time
from typing import Any, NamedTuple

_MAX_STEP_COUNT = 200
_MAX_CHARACTER_COUNT = 2_000_000
_MERGE_SECONDS = 1.0


class Version(NamedTuple):
    """The parts of a document that determine its picture."""

    text: str
    seed: int


class History:
    """Two stacks of versions in the editor's saved state.

    Changes from one origin are one step if they belong to one drag, or follow each other rapidly.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self._state = state
        self._last_origin, self._last_time = "", 0.0
        self._is_dragging = False

    def record_change(self, previous: Version, origin: str) -> None:
        """Record a change of the version `previous`, made by the tool or the control `origin`."""
        versions = self._state["undo"]
        self._update_time()
        if not versions or origin != self._last_origin:
            versions.append(previous)
            del versions[:-_MAX_STEP_COUNT]
            while versions[1:] and sum(len(text) for text, _ in versions) > _MAX_CHARACTER_COUNT:
                del versions[0]
        self._last_origin = origin
        self._state["redo"] = []

    def set_dragging(self, is_dragging: bool) -> None:
        """Record the start or the end of a drag."""
        self._update_time()
        self._is_dragging = is_dragging

    def end_step(self) -> None:
        """Make the next change a step of its own."""
        self._last_origin = ""

    def restore_version(self, stack: str, current: Version) -> Version:
        """Return the top of `stack`, "undo" or "redo", and push `current` on the other."""
        if not self._state[stack]:
            return current
        self.end_step()
        self._state["redo" if stack == "undo" else "undo"].append(current)
        return Version(*self._state[stack].pop())

    def _update_time(self) -> None:
        """End the current step after a pause, unless that is within a drag."""
        now = time.monotonic()
        if now - self._last_time > _MERGE_SECONDS and not self._is_dragging:
            self.end_step()
        self._last_time = now
