"""The Export dialog."""

import tempfile
from pathlib import Path
from typing import Any

from nicegui import ui
from PIL import Image

import prodsys as ps
from prodsys.studio.documents import Document
from prodsys.studio.jobs import JobRunner
from prodsys.studio.messages import format_error
from prodsys.studio.session import Session
from prodsys.studio.snippets import create_file_name, format_command, format_python
from prodsys.studio.widgets import add_code_box, add_icon_button

_SYNONYM_SUFFIXES = (".jpeg", ".tiff", ".flam3")
_ANIMATION_SUFFIXES = (".gif", ".mp4")
_ANIMATION_TYPES = dict.fromkeys(["lsystem", "ifs"], ("growth", "turntable"))


async def open_export_dialog(session: Session, document: Document) -> None:
    """Offer `document` in each format of its system, with the code that gives the same file."""
    runner = session.create_runner()
    system = await runner.run(ps.parse, document.text)
    formats = await runner.run(ps.list_formats, system)
    with ui.dialog() as dialog, ui.card().classes("export-dialog"):
        with ui.element().classes("toolbar w-full"):
            ui.label(f"Export {document.name}").classes("title truncate grow")
            add_icon_button("close", "Close", dialog.close)
        _ExportForm(document, system.kind, formats, runner)
    await dialog
    runner.cancel()
    if not dialog.is_deleted:
        dialog.delete()


class _ExportForm:
    """The choice of a format, the options that apply to it, and the equivalent code."""

    def __init__(
        self, document: Document, kind: str, formats: list[str], runner: JobRunner
    ) -> None:
        self._document, self._kind, self._runner = document, kind, runner
        labels = {name: name[1:].upper() for name in formats if name not in _SYNONYM_SUFFIXES}
        self._suffix = ui.toggle(labels, value=formats[0]).props("unelevated").classes("formats")
        with ui.element().classes("toolbar w-full export-options"):
            self._fields: dict[str, ui.input | ui.select] = {
                "size": ui.input("Size in pixels", placeholder="N or WxH"),
                "paper": ui.input("Plotter paper", placeholder="a4"),
                "frames": ui.input("Frames"),
                "animate": ui.select(list(_ANIMATION_TYPES.get(kind, ())), label="Animation"),
            }
            ui.space()
            self._button = ui.button("Download", icon="download", on_click=self._download_file)
        self._error = ui.label().classes("error-text w-full").props("role=alert")
        self._python, self._command = add_code_box("Python"), add_code_box("Command")
        for field in (self._suffix, *self._fields.values()):
            field.on_value_change(self._update_form)
        self._update_form()

    def _get_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"seed": self._document.seed}
        for name, field in self._fields.items():
            if field.visible and (text := (field.value or "").strip()):
                options[name] = int(text) if text.isascii() and text.isdecimal() else text
        return {} if self._suffix.value == ".rules" else options

    def _update_form(self) -> None:
        suffix, fields = self._suffix.value, self._fields
        is_animation = suffix in _ANIMATION_SUFFIXES
        fields["size"].visible = is_animation or suffix in (*Image.registered_extensions(), ".svg")
        fields["frames"].visible = is_animation
        fields["animate"].visible = is_animation and self._kind in _ANIMATION_TYPES
        fields["paper"].visible = suffix == ".svg" and self._kind == "lsystem"
        self._python.text = format_python(self._document, suffix, self._get_options())
        self._command.text = format_command(self._document, suffix, self._get_options())
        self._error.visible = False

    async def _download_file(self) -> None:
        name = create_file_name(self._document, self._suffix.value)
        self._button.props("loading")
        try:
            data = await self._runner.run(export_bytes, self._document, name, self._get_options())
            ui.download.content(data, name)
        except Exception as error:
            self._error.text, self._error.visible = format_error(error), True
        self._button.props(remove="loading")


def export_bytes(document: Document, file_name: str, options: dict[str, Any]) -> bytes:
    """Return the contents of an export. A `.rules` file keeps its comments and its layout."""
    if file_name.endswith(".rules"):
        return document.text.encode()
    with tempfile.TemporaryDirectory() as directory:
        ps.export(ps.parse(document.text), path := Path(directory, file_name), **options)
        return path.read_bytes()
