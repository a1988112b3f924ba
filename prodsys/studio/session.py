"""The state and the services that the screens of one browser tab share."""

import copy
import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from nicegui import app, events, ui

from prodsys.studio import recent, storage
from prodsys.studio.documents import Document
from prodsys.studio.jobs import JobRunner
from prodsys.studio.messages import format_error
from prodsys.studio.runs import active_runs

# The latest page load of each open tab. NiceGUI keeps a reloaded page alive for some time.
_sessions: dict[str, "Session"] = {}


def save_sessions() -> None:
    """Write the unsaved state of every tab."""
    for session in _sessions.values():
        session.save()


class Session:
    """One page load of a tab. Create it once the client is connected.

    A new tab starts with a copy of the state that was saved last, and a duplicated tab with a copy
    of its original's.

    Attributes
    ----------
    tab_id : str
        Identifies the tab across reloads and server restarts.
    dark_mode : ui.dark_mode
        Its `value` is True in the dark theme.
    """

    def __init__(self) -> None:
        self._client = ui.context.client
        self.tab_id = str(self._client.tab_id)
        previous = _sessions.get(self.tab_id)
        save_sessions()
        self._path = storage.get_state_path(self.tab_id)
        original_path = storage.get_state_path(app.storage.tab.get("id", self.tab_id))
        app.storage.tab["id"] = self.tab_id  # NiceGUI copies this to a duplicated tab
        self._state: dict[str, Any]
        if previous:  # its file is out of date if the disk is full
            previous._cancel_jobs()
            self._state = copy.deepcopy(previous._state)
        else:
            paths = self._path, original_path, *storage.list_state_paths("tabs")
            self._state = storage.read_state(*paths)
        self._saved_json, self._has_save_failed = "", False
        self._runners: list[JobRunner] = []
        _sessions[self.tab_id] = self
        self._show_handlers: dict[str, list[Callable[[], Any]]] = defaultdict(list)
        self.dark_mode = ui.dark_mode(self.get_state("page").get("is_dark"))
        self.tabs: ui.tabs
        ui.timer(0.5, self.save)
        self._client.on_disconnect(self.save)
        self._client.on_exception(self.show_error)
        self._client.on_delete(self._close)

    def _cancel_jobs(self) -> None:
        for runner in self._runners:
            runner.cancel()

    def _close(self) -> None:
        """Cancel the page's jobs and, unless it was reloaded, stop the tab's runs."""
        self._cancel_jobs()
        if _sessions.get(self.tab_id) is self:
            for (tab_id, _), run in active_runs.copy().items():
                if tab_id == self.tab_id:
                    run.stop_event.set()
            self.save()
            del _sessions[self.tab_id]

    def get_state(self, screen: str) -> dict[str, Any]:
        """Return the JSON-serializable state of `screen`. Changes to it are saved."""
        return self._state.setdefault(screen, {})  # type: ignore[no-any-return]

    def save(self) -> None:
        """Write the state, if it has changed and a reload has not superseded this session."""
        if _sessions.get(self.tab_id) is not self:
            return
        if (state_json := json.dumps(self._state)) == self._saved_json:
            return
        try:
            storage.write_file(self._path, state_json.encode())
        except OSError as error:  # the next call tries again
            if not self._has_save_failed:
                self.show_error(f"Your work is not saved; export it. {format_error(error)}")
            self._has_save_failed = True
        else:
            self._saved_json, self._has_save_failed = state_json, False

    def create_runner(self) -> JobRunner:
        """Return a job runner whose job is cancelled when the page is closed or reloaded."""
        self._runners.append(runner := JobRunner())
        return runner

    def show_error(self, error: Exception | str) -> None:
        """Display `error` as a notification. An event handler's exception ends up here."""
        message = error if isinstance(error, str) else format_error(error)
        self.show_notice(message, type="negative")

    def show_notice(self, message: str, **options: Any) -> None:
        """Display `message` as a notification, with further `options` of ``ui.notify``."""
        with self._client:
            ui.notify(message, multi_line=True, close_button="Close", timeout=15_000, **options)

    def on_show(self, screen: str, handler: Callable[[], Any]) -> None:
        """Call `handler` whenever `screen`, having been built, is shown again or given input."""
        self._show_handlers[screen].append(handler)

    def call_show_handlers(self, screen: str) -> None:
        """Call the handlers that `on_show` has registered for `screen`."""
        event = events.UiEventArguments(sender=self.tabs, client=self._client)
        for handler in self._show_handlers[screen]:
            events.handle_event(handler, event)

    def show_screen(self, screen: str) -> None:
        """Switch to `screen`, building it if necessary."""
        if self.tabs.value == screen:  # a slow file may arrive after the user has switched
            self.call_show_handlers(screen)
        self.tabs.value = screen

    @property
    def document(self) -> Document | None:
        """The document in the editor. Its text may be invalid."""
        return recent.get_document(self._state)

    def open_in_editor(self, document: Document) -> None:
        """Edit `document`. The previous one moves to the recent work."""
        document.check_length()
        if self.document:
            recent.archive_document(self.document)
        self.get_state("edit").update(document=list(document), undo=[], redo=[])
        self.show_screen("edit")

    def open_in_breeder(self, document: Document) -> None:
        """Switch to Breed, with `document` as ``get_state("breed")["incoming"]``."""
        self.get_state("breed")["incoming"] = list(document)
        self.show_screen("breed")
