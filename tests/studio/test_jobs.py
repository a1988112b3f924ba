"""Cancellation, the compilation notice, and the files that a job may read."""

import asyncio
import threading
import warnings
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numba
import pytest
from PIL import Image

import prodsys as ps
from prodsys.studio import jobs, storage
from prodsys.studio.messages import format_error


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PRODSYS_STUDIO", str(tmp_path / "studio"))


def run_job(function):
    return jobs.start_job(function, threading.Event()).result(timeout=600)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nautilus", {"quality": 1e7}),
        ("fern", {"points": 1e11}),
        ("life-acorn", {"steps": 9_000_000}),
    ],
)
def test_render_stops_once_it_is_cancelled(name, options):
    class CancellingListener(ps.Listener):
        def track_task(self, description, total):
            event.set()
            return super().track_task(description, total)

    event = threading.Event()
    listener = CancellingListener()
    with pytest.raises(CancelledError), ps.cancel_on(event), ps.use_listener(listener):
        ps.load(name).render(64, **options)


def test_enclosing_event_cancels_a_nested_block():
    with ps.cancel_on(outer_event := threading.Event()), ps.cancel_on(threading.Event()):
        outer_event.set()
        with pytest.raises(CancelledError):
            ps.load("fern")


def test_new_job_cancels_the_previous_one():
    has_started, has_stopped = threading.Event(), threading.Event()

    def run_forever():
        has_started.set()
        try:
            while True:
                ps.load("fern")
        finally:
            has_stopped.set()

    async def run_both():
        runner = jobs.JobRunner()
        stale_task = asyncio.create_task(runner.run(run_forever))
        await asyncio.to_thread(has_started.wait)
        result = await runner.run(max, 1, 2)
        await asyncio.wait([stale_task])
        return result, stale_task.cancelled()

    with ThreadPoolExecutor() as pool:  # Playwright's loop may be running on this thread
        assert pool.submit(asyncio.run, run_both()).result(timeout=600) == (2, True)
    assert has_stopped.is_set()


def test_compilation_is_reported_only_while_it_lasts():
    def get_one():
        return 1

    get_one.__module__, counts = "prodsys.core.kernels", []

    class CountRecorder(numba.core.event.RecordingListener):
        def on_start(self, event):
            if "get_one" in event.data["qualname"]:
                counts.append(jobs.JobListener.compilation_count)

    with numba.core.event.install_listener("numba:run_pass", CountRecorder()):
        run_job(numba.njit(get_one))
    assert set(counts) == {1}
    assert jobs.JobListener.compilation_count == 0


def test_job_collects_warnings_while_another_thread_captures_them():
    model = b"Lsystem: 1\nderivation length: 2\nAxiom: F\nF --> F[+F]F\nendlsystem\n"
    [path] = storage.store_files({"twig.l": model})

    def load_model():
        with jobs.collect_notices() as notices:
            ps.load(path)
        return notices

    with warnings.catch_warnings(record=True) as captured:  # as Numba's compiler does
        warnings.simplefilter("always")
        [notice] = run_job(load_model)
    assert notice.startswith("there is no view file")
    assert not [warning for warning in captured if warning.category is UserWarning]


def test_errors_give_the_studios_advice():
    with pytest.raises(ps.LimitError) as limit_error, ps.limits(pixels=10):
        ps.load("weed").render(8)
    assert format_error(limit_error.value) == (
        "an image of 8 x 8 needs 64 pixels and the limit is 10; "
        "to raise it, restart with `prodsys studio --limit pixels=N`"
    )
    Image.new("L", (8, 8)).save(path := storage.get_directory("uploads") / "photo.png")
    with pytest.raises(ps.ProdsysError) as image_error:
        ps.load(path)
    assert format_error(image_error.value).endswith("on the Evolve screen")


def test_job_reads_uploads_but_no_other_file(tmp_path):
    text = ps.load("fern").to_text()
    (private_path := tmp_path / "private.rules").write_text(text)
    [upload_path] = storage.store_files({"../../fern.rules": text.encode()})
    assert upload_path.parent.parent == storage.get_directory("uploads")
    assert run_job(lambda: ps.load(upload_path)) == ps.load("fern")
    (link_path := upload_path.with_name("link.rules")).symlink_to(private_path)
    for path in (private_path, link_path):
        with pytest.raises(ps.ProdsysError, match="not among the files"):
            run_job(lambda path=path: ps.load(path))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("palette: {}.map", "unknown colour"),
        ("organ Leaf: {}.obj", "loaded from its path"),
        ("texture 1: {}.png", "loaded by its path"),
        ('Lsystem: 1\n#include "{}.h"\nendlsystem', "is needed"),
    ],
)
def test_typed_text_cannot_name_a_file(tmp_path, line, message):
    stem = tmp_path / "private"
    stem.with_suffix(".map").write_text("1 2 3\n" * 256)
    stem.with_suffix(".obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    stem.with_suffix(".h").write_text("#define A 1\n")
    ps.load("weed").render(8).save(stem.with_suffix(".png"))
    with pytest.raises(ps.ProdsysError, match=message):
        run_job(lambda: ps.parse(f"axiom: F\n{line.format(stem)}\n"))
