"""The page: its theme, its navigation, and the screens, each built when it is first shown."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nicegui import events, ui

import prodsys as ps
from prodsys.studio import breed, browse, edit, evolve, learn
from prodsys.studio.documents import Document
from prodsys.studio.guard import STORE_TOKEN_HTML
from prodsys.studio.jobs import JobListener
from prodsys.studio.session import Session
from prodsys.studio.widgets import add_icon_button

# By name: the Material icon, and the function that adds the elements.
_SCREENS: dict[str, tuple[str, Callable[[Session], object]]] = {
    "browse": ("grid_view", browse.build_screen),
    "edit": ("tune", edit.build_screen),
    "breed": ("auto_awesome", breed.BreedScreen),
    "evolve": ("track_changes", evolve.EvolveScreen),
    "learn": ("school", learn.LearnScreen),
}

# Documents from the command line or a notebook, by the key in their URL. They follow edits.
linked_documents: dict[str, Document] = {}


async def build_page(document: str = "") -> None:
    """Build the page for one tab. `document` is a key of `linked_documents`."""
    for name in ("theme.css", "screens.css"):
        ui.add_css(Path(__file__).with_name(name))
    ui.add_head_html(STORE_TOKEN_HTML)
    ui.colors(primary="var(--accent)", negative="#c8372d", dark="#1c1e22", dark_page="#131417")
    await ui.context.client.connected()
    prefers_dark = await ui.run_javascript(
        "matchMedia('(prefers-color-scheme: dark)').matches", timeout=60
    )
    session = Session()
    state = session.get_state("page")
    session.dark_mode.value = state.get("is_dark", prefers_dark)
    _add_header(session)
    containers = {name: ui.element("section").classes("screen") for name in _SCREENS}

    def show_screen(event: events.ValueChangeEventArguments[Any]) -> None:
        name = state["screen"] = event.value
        for other_name, container in containers.items():
            container.visible = other_name == name
        with containers[name]:
            if not containers[name].default_slot.children:
                _SCREENS[name][1](session)
            else:
                session.call_show_handlers(name)

    session.tabs.on_value_change(show_screen)
    try:
        if document in linked_documents:
            _open_link(session, document)
    except ps.LimitError as error:  # the recent work is full, and a reload tries again
        session.show_error(error)
    if session.tabs.value is None:
        session.show_screen(state.get("screen", "browse"))


def _open_link(session: Session, key: str) -> None:
    """Open a linked document, once for each tab, and copy each change to `linked_documents`."""
    state = session.get_state("page")
    if state.get("link") != key:
        session.open_in_editor(linked_documents[key])
        state["link"] = key
    last_document = session.document

    def update_link() -> None:
        nonlocal last_document
        # An idle tab must not revert the changes of another.
        if session.document and session.document != last_document:
            linked_documents[key] = last_document = session.document

    ui.timer(0.1, update_link)


def _add_header(session: Session) -> None:
    def toggle_theme() -> None:
        session.dark_mode.value = session.get_state("page")["is_dark"] = not session.dark_mode.value

    with ui.element("header").classes("top-bar"):
        with ui.row().classes("brand"):
            ui.label("prodsys")
            ui.label("studio").classes("muted")
        with ui.tabs().props("dense no-caps inline-label indicator-color=transparent") as tabs:
            for name, (icon, _) in _SCREENS.items():
                ui.tab(name, name.capitalize(), icon)
        session.tabs = tabs
        with ui.row().classes("items-center justify-end no-wrap"):
            with ui.row().classes("notice").props("role=status") as notice:
                ui.spinner(size="14px")
                ui.label("Compiling for this machine, once")
            notice.visible = False
            ui.timer(0.3, lambda: notice.set_visibility(JobListener.compilation_count > 0))
            add_icon_button("contrast", "Switch between light and dark", toggle_theme)
