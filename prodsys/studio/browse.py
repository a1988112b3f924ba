"""The Browse screen: thumbnails of the presets, of a file's entries and of recent work."""

import asyncio
from functools import partial
from itertools import islice
from pathlib import Path

from nicegui import background_tasks, ui

from prodsys.studio import catalog
from prodsys.studio.catalog import Item
from prodsys.studio.documents import Document
from prodsys.studio.jobs import collect_notices
from prodsys.studio.messages import format_error
from prodsys.studio.recent import clear_archive, iter_recent_documents, zip_recent_documents
from prodsys.studio.session import Session
from prodsys.studio.widgets import Picture, add_upload

_PAGE_SIZE, _ROW_SIZE = 48, 5
_MAX_RECENT_COUNT = 1000
_ALL, _UPLOADED, _RECENT = "Everything", "Your file", "Recent work"


def build_screen(session: Session) -> None:
    """Add the screen's elements."""
    session.on_show("browse", _Browser(session).show_groups)


class _Browser:
    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.get_state("browse")
        self._thumbnail_runner, self._load_runner = session.create_runner(), session.create_runner()
        self._entry_runner = session.create_runner()
        self._presets = catalog.list_presets()
        self._entries: list[Item] = []
        self._pending: list[tuple[Item, Picture, ui.label]] = []
        with ui.element().classes("sidebar"):
            self._search = ui.input(placeholder="Search", on_change=self.show_groups)
            self._search.props("clearable debounce=200 aria-label=Search")
            self._group = ui.toggle([_ALL], value=_ALL, on_change=self.show_groups)
            self._group.props("no-caps unelevated").classes("group-list")
            ui.space()
            add_upload("Drop a file here", self._open_files, multiple=True)
            ui.label(
                "Rules, flames, Fractint files, deep-zoom locations, or a PNG from prodsys. "
                "Drop a cpfg model together with its other files."
            ).classes("muted")
        self._content = ui.element().classes("content")
        session.tabs.on_value_change(
            lambda event: self._clear_tiles() if event.value != "browse" else None
        )
        self.show_groups()
        ui.timer(0, self._restore_entries, once=True)

    def _clear_tiles(self) -> None:
        """Remove the tiles. Even hidden ones slow every update of the page."""
        self._thumbnail_runner.cancel()
        self._pending.clear()
        self._content.clear()

    def show_groups(self) -> None:
        """List the items that match the selected group and the search text."""
        self._session.save()
        is_complete = self._group.value == _RECENT or self._search.value
        recent_count = _MAX_RECENT_COUNT if is_complete else _ROW_SIZE
        recent = catalog.list_documents([*islice(iter_recent_documents(), recent_count)])
        groups = {_UPLOADED: self._entries, _RECENT: recent, **self._presets}
        self._group.set_options([_ALL, *(title for title, items in groups.items() if items)])
        query = (self._search.value or "").lower()
        self._clear_tiles()
        self._content.run_method("scrollTo", 0, 0)
        with self._content:
            for title, items in groups.items():
                matches = [
                    item for item in items if query in f"{item.name} {item.description}".lower()
                ]
                if matches and self._group.value in (_ALL, title, None):
                    ui.label(title).classes("title")
                    if title == _RECENT == self._group.value:
                        with ui.element().classes("toolbar"):
                            ui.button("Download all", on_click=self._download_recent).props("flat")
                            ui.button("Clear", on_click=self._clear_recent).props("flat")
                    self._add_tiles(ui.element().classes("tiles"), matches)
            if not self._content.default_slot.children:
                ui.label("Nothing matches the search.").classes("muted")
        background_tasks.create(self._render_thumbnails())

    async def _download_recent(self) -> None:
        ui.download.content(await asyncio.to_thread(zip_recent_documents), "recent-work.zip")

    async def _clear_recent(self) -> None:
        with ui.dialog() as dialog, ui.card():
            ui.label("Delete all recent work, except the system in each tab's editor?")
            with ui.element().classes("toolbar self-end"):
                ui.button("Cancel", on_click=dialog.close).props("flat")
                ui.button("Delete", color="negative", on_click=lambda: dialog.submit(True))
        if await dialog:
            clear_archive()
            self.show_groups()
        dialog.delete()

    def _add_tiles(self, grid: ui.element, items: list[Item]) -> None:
        def show_more() -> None:
            self._add_tiles(grid, items[_PAGE_SIZE:])
            background_tasks.create(self._render_thumbnails())
            button.delete()

        with grid:
            for item in items[:_PAGE_SIZE]:
                self._add_tile(item)
            if (hidden_count := len(items) - _PAGE_SIZE) > 0:
                button = ui.button(f"{hidden_count:,} more", on_click=show_more).props("flat")

    def _add_tile(self, item: Item) -> None:
        with ui.element("button").classes("tile") as tile:
            with ui.element().classes("thumbnail"):
                picture = Picture("").props("loading=lazy")
            ui.label(item.name).classes("tile-name")
            caption = ui.label(item.description).classes("tile-caption")
        tile.props["aria-label"] = item.name
        tile.on("click", partial(self._open_item, item), [])
        if item.thumbnail_path.exists():
            picture.set_url(f"thumbnails/{item.thumbnail_path.name}")
        else:
            self._pending.append((item, picture, caption))

    async def _render_thumbnails(self) -> None:
        """Render the missing thumbnails while Browse is shown, which also compiles the kernels."""
        while self._pending and self._session.tabs.value == "browse":
            item, picture, caption = pending = self._pending[0]
            try:
                if await self._thumbnail_runner.run(item.render_thumbnail):
                    picture.set_url(f"thumbnails/{item.thumbnail_path.name}")
            except Exception as error:
                caption.text = caption.props["title"] = format_error(error)
                caption.classes("text-negative")
            if pending in self._pending:
                self._pending.remove(pending)

    async def _open_item(self, item: Item) -> None:
        def load_document() -> tuple[Document, list[str]]:
            with collect_notices() as notices:
                return item.load(), notices

        document, notices = await self._load_runner.run(load_document)
        for notice in notices:
            self._session.show_notice(notice)
        self._session.open_in_editor(document)

    async def _open_files(self, paths: list[Path]) -> None:
        entries = await self._entry_runner.run(catalog.list_entries, paths)
        if len(entries) == 1:
            await self._open_item(entries[0])
        elif not entries:
            self._session.show_error(f"{paths[0].name} has no entries")
        else:
            self._entries, self._state["paths"] = entries, list(map(str, paths))
            self._search.value = ""
            self.show_groups()
            self._group.value = _UPLOADED

    async def _restore_entries(self) -> None:
        if paths := [path for path in map(Path, self._state.get("paths", [])) if path.exists()]:
            self._entries = await self._entry_runner.run(catalog.list_entries, paths)
            self.show_groups()
