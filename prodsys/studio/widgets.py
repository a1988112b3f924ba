"""The widgets that several screens share. `theme.css` styles them."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from nicegui import events, ui

from prodsys.studio.guard import MAX_UPLOAD_BYTES
from prodsys.studio.storage import store_files


class Picture(ui.element):
    """An image that fits its box and changes without flicker."""

    def __init__(self, description: str, url: str = "") -> None:
        super().__init__("img")
        self.classes("picture").props("draggable=false")
        self.props["alt"] = description  # props() would parse the text
        if url:
            self.set_url(url)

    def set_url(self, url: str) -> None:
        """Display the image at `url`, usually from `encode_image`."""
        self.props["src"] = url


def add_icon_button(icon: str, label: str, on_click: Callable[..., Any]) -> ui.button:
    """Add a button that has only an icon, with `label` as its tooltip and accessible name."""
    button = ui.button(icon=icon, on_click=on_click, color=None).props("flat dense").tooltip(label)
    button.props["aria-label"] = label
    return button.classes("icon-button")


def set_pressed(button: ui.element, is_pressed: bool) -> None:
    """Set the state of a toggle button, for screen readers and for the style sheet."""
    button.props["aria-pressed"] = "true" if is_pressed else "false"


def add_upload(
    label: str, on_upload: Callable[[list[Path]], Awaitable[None]], multiple: bool = False
) -> ui.upload:
    """Add a drop zone. `on_upload` gets the stored files, which jobs may read."""

    async def store_upload(event: events.MultiUploadEventArguments) -> None:
        files = {file.name: await file.read() for file in event.files}
        upload.reset()
        await on_upload(await asyncio.to_thread(store_files, files))

    def reject_upload() -> None:
        upload.reset()
        ui.notify(f"An upload is limited to {MAX_UPLOAD_BYTES // 10**6} MB.", type="negative")

    upload = ui.upload(
        label=label,
        multiple=multiple,
        auto_upload=True,
        max_total_size=MAX_UPLOAD_BYTES,
        on_multi_upload=store_upload,
        on_rejected=reject_upload,
    )
    return upload.classes("drop-zone").props("flat")


def add_code_box(label: str, code: str = "") -> ui.label:
    """Add a block of plain text with a copy button, and return the label that holds the text."""

    def copy_code() -> None:
        ui.clipboard.write(code_label.text)
        ui.notify("Copied")

    with ui.element().classes("code-box"):
        with ui.row().classes("items-center justify-between"):
            ui.label(label).classes("heading")
            add_icon_button("content_copy", f"Copy {label}", copy_code)
        code_label = ui.label(code).classes("code")
    code_label.props["aria-label"] = label
    return code_label


def open_code_dialog(code: dict[str, str], note: str = "", input_path: Path | None = None) -> None:
    """Show each of `code` under its title, with a button to download the file that it reads."""
    with ui.dialog(value=True) as dialog, ui.card().classes("code-dialog"):
        for title, text in code.items():
            add_code_box(title, text)
        if note:
            ui.label(note).classes("muted")
        with ui.element().classes("toolbar self-end"):
            if input_path:
                ui.button(
                    f"Download {input_path.name}",
                    on_click=lambda: ui.download.content(input_path.read_bytes(), input_path.name),
                ).props("flat")
            ui.button("Close", on_click=dialog.close)
    dialog.on("hide", dialog.delete)
