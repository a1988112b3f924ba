"""What the server refuses, and the other ways to start it."""

import http.client
import importlib.util
import queue
import subprocess
import sys
import threading
import webbrowser

import pytest

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.studio import jobs
from prodsys.studio.server import StudioServer, _bind_socket

WEBSOCKET_PATH = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
UPLOAD_PATH = "_nicegui/client/unknown/upload/1"


def get_status(server, method, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=600)
    connection.request(method, path, headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.parametrize(
    ("method", "path", "headers", "expected"),
    [
        ("GET", "", {}, 200),
        ("GET", WEBSOCKET_PATH, WEBSOCKET_HEADERS, 101),
        ("POST", UPLOAD_PATH, {}, 404),
    ],
)
def test_each_route_checks_token_host_and_origin(server, method, path, headers, expected):
    valid_path, origin = f"/{server.token}/{path}", f"http://127.0.0.1:{server.port}"
    assert get_status(server, method, valid_path, headers | {"Origin": origin}) == expected
    for prefix in ("", "/" + "0" * 32, f"/{server.token[:-1]}", "/%C3%A9"):
        assert get_status(server, method, f"{prefix}/{path}", headers) == 403
    for foreign in (
        {"Host": f"example.test:{server.port}"},
        {"Origin": "http://example.test"},
        {"Origin": f"{origin}0"},
        {"Origin": "null"},
    ):
        assert get_status(server, method, valid_path, headers | foreign) == 403


def test_oversized_body_is_refused_before_it_is_read(server):
    path = f"/{server.token}/{UPLOAD_PATH}"
    assert get_status(server, "POST", path, {"Content-Length": str(10**9)}) == 413
    assert get_status(server, "POST", path, {"Transfer-Encoding": "chunked"}) == 411


def test_thumbnail_route_serves_no_other_file(server):
    (server.directory / "private.txt").write_text("private")
    assert get_status(server, "GET", f"/{server.token}/thumbnails/../private.txt", {}) == 404


def test_socket_is_loopback_and_a_busy_port_is_reported(capsys):
    with _bind_socket(0) as listener:
        address, port = listener.getsockname()
        assert address == "127.0.0.1"
        assert run_command(["studio", "--no-browser", "--port", str(port)]) == 1
    assert f"cannot listen on port {port}" in capsys.readouterr().err


@pytest.fixture
def idle_server(tmp_path, monkeypatch):
    """Make the command return instead of serving."""

    def close_sockets(server):
        for each in server._sockets:
            each.close()

    monkeypatch.setenv("PRODSYS_STUDIO", str(tmp_path))
    monkeypatch.setattr(StudioServer, "run", close_sockets)


def test_limit_option_reaches_jobs_even_if_it_is_the_librarys_default(idle_server, monkeypatch):
    def get_limits():
        with ps.limits() as limits:
            return limits

    monkeypatch.setattr(jobs, "job_limits", dict(jobs.job_limits))
    option = f"--limit=segments={get_limits().segments}"
    assert run_command(["studio", "--no-browser", "--port", "0", option]) == 0
    limits = jobs.start_job(get_limits, threading.Event()).result(timeout=600)
    assert (limits.segments, limits.modules) == (get_limits().segments, 20_000_000)


def test_token_is_new_in_each_run_and_absent_from_the_browsers_arguments(
    idle_server, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(webbrowser, "open", (arguments := queue.SimpleQueue()).put)
    path, tokens = tmp_path / "server" / "open.html", set()
    for _ in range(2):
        assert run_command(["studio", "--port", "0"]) == 0
        url = capsys.readouterr().out.split()[4]
        tokens.add(url.split("/")[3])
        assert arguments.get(timeout=600) == path.as_uri()
        assert f'url={url}"' in path.read_text()
        assert path.stat().st_mode & 0o077 == 0
    assert len(tokens) == 2


def test_missing_extra_is_explained(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert run_command(["studio"]) == 1
    assert '".[studio]"' in capsys.readouterr().err


NOTEBOOK_SCRIPT = """
import time
from prodsys.studio import NotebookEditor
editor = NotebookEditor("plant")
print(editor._repr_html_(), flush=True)
while editor.system.angle == 22.5:
    time.sleep(0.1)
print(editor.system.angle, flush=True)
"""


def test_notebook_editor_returns_the_edited_system(browser_context, server, tmp_path, monkeypatch):
    monkeypatch.setenv("PRODSYS_STUDIO", str(tmp_path))
    command = [sys.executable, "-c", NOTEBOOK_SCRIPT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as kernel:
        try:
            with browser_context.new_page() as page:
                page.goto(f"http://localhost:{server.port}/")  # the site of a notebook's page
                page.set_content(kernel.stdout.readline())
                page.frame_locator("iframe").get_by_role("textbox", name="angle").fill("40")
                page.keyboard.press("Enter")
                assert kernel.communicate(timeout=600)[0] == "40.0\n"
        finally:
            kernel.kill()
