"""The editor's background work: from a text to a quick picture, the controls and a traced step."""

import math
import time
from typing import Any, NamedTuple

from PIL import Image

import prodsys as ps
from prodsys.studio.controls import Control, list_controls
from prodsys.studio.documents import Document
from prodsys.studio.jobs import collect_notices
from prodsys.studio.navigation import Frame
from prodsys.studio.previews import encode_image, render_preview
from prodsys.studio.stepping import StepReport, count_steps, trace_step

_TARGET_SECONDS = 0.03
_MIN_DRAFT_SIDE = 300


class DraftRequest(NamedTuple):
    """What to show. `step` is None unless the user is stepping; `options` go to ``render``."""

    document: Document
    size: tuple[int, int]
    options: dict[str, Any]
    step: int | None = None
    start_text: str = ""


class Draft(NamedTuple):
    """The result of a request whose text parses. If it does not run, `error` says why."""

    request: DraftRequest
    system: Any
    controls: list[Control]
    step_count: int
    url: str = ""
    frame: Frame | None = None
    report: StepReport | None = None
    notices: tuple[str, ...] = ()
    error: ps.ProdsysError | None = None


class DraftRenderer:
    """Renders drafts, at a resolution that follows the speed of the previous one."""

    def __init__(self) -> None:
        self._side = float(_MIN_DRAFT_SIDE)

    def create_draft(self, request: DraftRequest) -> Draft:
        """Parse, render and trace the request's document."""
        _, text, seed = request.document
        with collect_notices() as notices:
            system = ps.parse(text)
            draft = Draft(request, system, list_controls(system, text), count_steps(system))
            try:
                if request.step is not None:
                    report = _trace_step(system, request, min(request.step, draft.step_count))
                    draft = draft._replace(report=report)
                if hasattr(system, "render"):
                    image = self._render_image(system, request, seed)
                    frame = Frame(system, image)
                    draft = draft._replace(url=encode_image(image), frame=frame)
                else:
                    notices += [f"{name}: {value}" for name, value in system.facts().items()]
            except ps.ProdsysError as error:
                if request.step is not None and isinstance(error, ps.EvaluationError):
                    return draft._replace(notices=(str(error),))  # early steps may draw nothing
                return draft._replace(error=error)
        return draft._replace(notices=tuple(notices))

    def _render_image(self, system: Any, request: DraftRequest, seed: int) -> Image.Image:
        scale = min(self._side / max(request.size), 1)
        width, height = (max(round(side * scale), 1) for side in request.size)
        start_time = time.perf_counter()
        image = render_preview(system, (width, height), seed, **_get_options(system, request))

        # Size the next draft for the target time, assuming a time proportional to the area. Its
        # side at most doubles.
        factor = math.sqrt(_TARGET_SECONDS / (time.perf_counter() - start_time + 1e-6))
        self._side = max(max(width, height) * min(factor, 2), _MIN_DRAFT_SIDE)
        return image

    def reset_resolution(self) -> None:
        """Start again from the lowest resolution, as for another system."""
        self._side = _MIN_DRAFT_SIDE


def refine_draft(draft: Draft, options: dict[str, Any]) -> str:
    """Render `draft` at full size with `options`, and return the data URL."""
    request = draft.request
    options = options | _get_options(draft.system, request)
    return encode_image(draft.system.render(request.size, seed=request.document.seed, **options))


def _trace_step(system: Any, request: DraftRequest, step: int) -> StepReport:
    _, text, seed = request.document
    try:
        return trace_step(system, text, step, request.start_text, seed)
    except ps.ProdsysError as error:
        return StepReport(str(error), "", {})


def _get_options(system: Any, request: DraftRequest) -> dict[str, Any]:
    """Return the options of ``render``, with the selected step if the picture depends on it."""
    if request.step is None or system.kind in ("flame", "classifier"):
        return request.options
    first_step = 1 if system.kind == "escape" else 0
    step = max(min(request.step, count_steps(system)), first_step)
    return request.options | {"steps": step}
