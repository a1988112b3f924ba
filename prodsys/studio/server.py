"""The web server, which listens on the loopback address only."""

import logging
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial

import uvicorn
from fastapi import FastAPI
from nicegui import app as nicegui_app
from nicegui import ui

import prodsys as ps
from prodsys.studio import page, recent, storage
from prodsys.studio.documents import Document
from prodsys.studio.guard import RequestGuard
from prodsys.studio.session import save_sessions

_DEFAULT_PORT = 8642


class StudioServer:
    """The studio on bound sockets. A process has at most one, as NiceGUI's state is global."""

    def __init__(self, port: int | None = None) -> None:
        self._sockets = [_bind_socket(port)]
        self._port, self._token = self._sockets[0].getsockname()[1], secrets.token_hex(16)
        with suppress(OSError):  # or another user's server could answer as `localhost`
            self._sockets.append(socket.create_server(("::1", self._port), family=socket.AF_INET6))

    def create_url(self, document: Document | None = None) -> str:
        """Return the URL of the page, which opens `document` in the editor."""
        url = f"http://127.0.0.1:{self._port}/{self._token}/"
        if document is None:
            return url
        document.check_length()
        page.linked_documents[key := secrets.token_hex(4)] = document
        return f"{url}?document={key}"

    def open_browser(self, url: str) -> None:
        """Open `url` through a private file, as other users can read a browser's arguments."""
        path = storage.get_directory("server") / "open.html"
        storage.write_file(path, f'<meta http-equiv="refresh" content="0;url={url}">'.encode())
        launch = partial(webbrowser.open, path.resolve().as_uri())
        threading.Thread(target=launch, daemon=True).start()  # it may block

    def run(self) -> None:
        """Serve until interrupted."""
        sys.setswitchinterval(0.001)  # the event loop shares the GIL with Numba's compiler
        logging.getLogger("nicegui").addFilter(  # the page displays these
            lambda record: not isinstance(record.msg, ps.ProdsysError)
        )
        recent.prune_tabs()
        storage.prune_files()
        nicegui_app.on_shutdown(save_sessions)
        nicegui_app.add_static_files("/thumbnails", storage.get_directory("thumbnails"))
        ui.button.default_props("no-caps unelevated")
        for field in (ui.input, ui.number, ui.select):
            field.default_props("dense outlined")
        ui.page("/", response_timeout=60)(page.build_page)
        app = FastAPI(openapi_url=None)
        ui.run_with(
            app,
            mount_path=f"/{self._token}",
            title="prodsys studio",
            favicon="🌿",
            dark=None,
            language="en-US",
            reconnect_timeout=30,  # also sets the ping timeout, which compilation must not exceed
            message_history_length=50,  # messages hold pictures
            gzip_middleware_factory=None,
            show_welcome_message=False,
        )
        guard = RequestGuard(app, self._token, self._port)
        config = uvicorn.Config(
            guard,
            log_level="warning",
            ws="wsproto",
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run(self._sockets)


def _bind_socket(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _bind_socket(0)
        raise ps.ProdsysError(f"cannot listen on port {port}: {error.strerror}") from None
