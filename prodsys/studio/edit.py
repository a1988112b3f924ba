"""The Edit screen: the rules beside a live picture. The text is the only source of truth."""

import asyncio
import random
from functools import partial
from typing import Any

from nicegui import background_tasks, events, ui

import prodsys as ps
from prodsys.studio.breeding import BREEDABLE_KINDS
from prodsys.studio.control_panel import ControlPanel
from prodsys.studio.controls import Control
from prodsys.studio.documents import Document
from prodsys.studio.drafts import Draft, DraftRenderer, DraftRequest, refine_draft
from prodsys.studio.export import open_export_dialog
from prodsys.studio.history import History, Version
from prodsys.studio.messages import format_error
from prodsys.studio.previews import list_refinements
from prodsys.studio.rule_editor import RuleEditor
from prodsys.studio.session import Session
from prodsys.studio.stage import Stage
from prodsys.studio.step_bar import StepBar
from prodsys.studio.widgets import add_icon_button

_STARTER = Document(
    "untitled",
    "# Change anything, and the picture follows.\naxiom: X\nangle: 25\nsteps: 6\n"
    "palette: #2f6b33\n\nX -> F[+X]F[-X]+X\nF -> FF\n",
)
_DRAFT_GRACE_SECONDS = 0.3
_REFINE_DELAY_SECONDS = 0.2


def build_screen(session: Session) -> None:
    """Add the screen's elements."""
    session.on_show("edit", _Editor(session).load_document)


class _Editor:
    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.get_state("edit")
        if session.document is None:
            self._state.update(document=list(_STARTER), undo=[], redo=[])
        self._history, self._renderer = History(self._state), DraftRenderer()
        self._draft_runner, self._refine_runner = session.create_runner(), session.create_runner()
        self._draft_task: asyncio.Task[Draft | None] | None = None
        self._revision = 0
        self._loaded_fields: list[Any] | None = None
        self._is_new_document = True
        self._add_elements()
        self.load_document()

    def _add_elements(self) -> None:
        session, on_drag = self._session, self._history.set_dragging
        with ui.element().classes("editor-column"):
            with ui.element().classes("toolbar editor-toolbar"):
                self._name = ui.input(on_change=self._rename).classes("document-name")
                self._name.props("borderless aria-label=Name spellcheck=false", remove="outlined")
                self._history_buttons = {
                    stack: add_icon_button(stack, stack.title(), partial(self._restore, stack))
                    for stack in ("undo", "redo")
                }
                add_icon_button("note_add", "New system", partial(session.open_in_editor, _STARTER))
            self._text_editor = RuleEditor(lambda text: self._set_text(text, "typing"))
            self._error = ui.label().classes("error-text").props("role=alert")
        with ui.element().classes("stage-column"):
            with ui.element().classes("stage-area"):
                self._stage = Stage(
                    lambda: self._document.text, self._set_text, self._refresh, on_drag
                )
                self._progress = ui.linear_progress(show_value=False, size="2px")
                self._progress.props("indeterminate aria-label=Rendering").classes("stage-progress")
                self._notices = ui.label().classes("stage-notices")
            self._step_bar = StepBar(self._refresh)
        with ui.element().classes("controls-column"):
            self._add_actions()
            self._panel = ControlPanel(self._apply_control, on_drag)
        ui.keyboard(self._press_key, ignore=["input", "textarea"])

    def _add_actions(self) -> None:
        def toggle_steps() -> None:
            self._step_bar.visible = not self._step_bar.visible
            self._refresh()

        def change_seed() -> None:
            self._history.end_step()
            self._set_version(self._version._replace(seed=random.randrange(2, 10_000)), "seed")

        session = self._session
        with ui.element().classes("toolbar editor-toolbar"):
            add_icon_button("casino", "Another random seed", change_seed)
            ui.space()
            self._step_button = ui.button("Step", on_click=toggle_steps).props("flat")
            self._breed = ui.button("Breed").props("flat")
            self._breed.on_click(lambda: session.open_in_breeder(self._document))
            ui.button("Export", on_click=lambda: open_export_dialog(session, self._document))

    @property
    def _document(self) -> Document:
        return Document(*self._state["document"])

    @property
    def _version(self) -> Version:
        return Version(self._document.text, self._document.seed)

    def load_document(self) -> None:
        """Display the session's document, if another one has been opened."""
        if self._state["document"] is not self._loaded_fields:
            self._loaded_fields, self._is_new_document = self._state["document"], True
            self._draft_runner.cancel()
            self._renderer.reset_resolution()
            self._stage.clear_picture()
            self._error.visible = self._notices.visible = False
            self._step_bar.reset_run()
            self._name.value, text, _ = self._document
            self._text_editor.set_text(text)
            self._refresh()

    def _rename(self) -> None:
        self._state["document"][0] = self._name.value

    def _set_text(self, text: str, origin: str) -> None:
        self._set_version(self._version._replace(text=text), origin)

    def _set_version(self, version: Version, origin: str | None) -> None:
        """Replace the text and the seed. An `origin` of None leaves the history alone."""
        if version != self._version:
            if origin:
                self._history.record_change(self._version, origin)
            self._state["document"][1:] = version
            self._text_editor.set_text(version.text)
            self._refresh()

    def _apply_control(self, control: Control, value: str) -> None:
        text = control.apply_value(self._document.text, value)
        self._set_text(text, f"control {control.setting.key}")

    def _restore(self, stack: str) -> None:
        self._set_version(self._history.restore_version(stack, self._version), None)

    def _press_key(self, event: events.KeyEventArguments) -> None:
        is_shortcut = event.action.keydown and (event.modifiers.ctrl or event.modifiers.meta)
        key = event.key.name.lower()
        if is_shortcut and key in ("z", "y") and self._session.tabs.value == "edit":
            self._restore("redo" if key == "y" or event.modifiers.shift else "undo")

    def _refresh(self) -> None:
        self._revision += 1
        self._refine_runner.cancel()
        self._progress.visible = True
        self._step_button.props["aria-pressed"] = self._step_bar.visible
        for stack, button in self._history_buttons.items():
            button.enabled = bool(self._state[stack])
        if self._stage.size:
            background_tasks.create(self._render_revision(self._revision, self._stage.size))

    async def _render_revision(self, revision: int, size: tuple[int, int]) -> None:
        if self._draft_task:  # cancelling each draft of a drag would display none
            await asyncio.wait([self._draft_task], timeout=_DRAFT_GRACE_SECONDS)
        if revision != self._revision:
            return
        step_bar, options = self._step_bar, self._stage.get_render_options()
        request = DraftRequest(self._document, size, options, step_bar.step, step_bar.start_text)
        task = self._draft_task = background_tasks.create(self._show_draft(request))
        if (draft := await task) and draft.frame:
            await asyncio.sleep(_REFINE_DELAY_SECONDS)
            await self._refine_draft(draft, revision)
        if revision == self._revision:
            self._progress.visible = False

    async def _show_draft(self, request: DraftRequest) -> Draft | None:
        try:
            draft = await self._draft_runner.run(self._renderer.create_draft, request)
        except Exception as error:
            self._show_error(error, request)
            return None
        if request.document.text == self._document.text:
            self._panel.show_controls(draft.controls, self._is_new_document)
            self._is_new_document = False
        self._breed.visible = draft.system.kind in BREEDABLE_KINDS
        self._step_bar.show_draft(draft)
        if draft.error:
            self._show_error(draft.error, request)
            return None
        self._error.visible, self._notices.visible = False, bool(draft.notices)
        self._notices.text = "\n".join(draft.notices)
        self._stage.show_draft(draft)
        if request.document.text == self._document.text:
            self._text_editor.show_marks(fired_counts=draft.report and draft.report.counts_by_line)
        return draft

    async def _refine_draft(self, draft: Draft, revision: int) -> None:
        try:
            for options in list_refinements(draft.system):
                if revision == self._revision:
                    url = await self._refine_runner.run(refine_draft, draft, options)
                    self._stage.picture.set_url(url)
        except Exception as error:
            self._show_error(error, draft.request)

    def _show_error(self, error: Exception, request: DraftRequest) -> None:
        if request.document.text == self._document.text:
            self._error.text, self._error.visible = format_error(error), True
            self._text_editor.show_marks(error_line=_find_error_line(error, self._document.text))
            if self._is_new_document:
                self._panel.show_controls([])


def _find_error_line(error: Exception, text: str) -> int | None:
    """Return the line of `error`. An exceeded limit without one is attributed to ``steps``."""
    line: int | None = getattr(error, "line", None)
    if line or not isinstance(error, ps.LimitError):
        return line
    span = ps.RulesSource(text).find_settings(["steps"]).get("steps")
    return text.count("\n", 0, span.start) + 1 if span else None
