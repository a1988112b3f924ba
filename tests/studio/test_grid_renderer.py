"""The order and the cancellation of the Breed screen's background work."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from unittest.mock import MagicMock

import pytest

import prodsys as ps
from prodsys.studio import breeding, jobs
from prodsys.studio.grid_renderer import GridRenderer

INDICES = range(breeding.VARIANT_COUNT)


@pytest.fixture(autouse=True)
def use_synchronous_jobs(monkeypatch):
    """Replace threads and pictures, so that the order of the event loop is deterministic."""

    def start_job(function, cancel_event):
        future = Future()
        try:
            future.set_result(function())
        except ps.ProdsysError as error:
            future.set_exception(error)
        return future

    def render_thumbnail(text, size, seed):
        if text == "invalid":
            raise ps.ProdsysError("invalid")
        return size

    monkeypatch.setattr(jobs, "start_job", start_job)
    monkeypatch.setattr(breeding, "render_thumbnail", render_thumbnail)


def create_generation():
    generation = breeding.create_generation("name", "ifs", [], 0.4, seed=1)
    return generation | {"variants": [{"text": str(index)} for index in INDICES]}


def run_coroutine(coroutine):
    with ThreadPoolExecutor() as pool:  # Playwright's loop may be running on this thread
        return pool.submit(asyncio.run, coroutine).result(timeout=600)


def list_pictures(view):
    return [call.args for call in view.show_picture.call_args_list]


def list_expected_pictures(indices):
    sizes = breeding.DRAFT_SIZE, breeding.FINAL_SIZE
    return [(index, size) for size in sizes for index in indices]


def test_failed_variant_is_reported_once_and_the_others_are_refined():
    generation, view = create_generation(), MagicMock()
    generation["variants"][-1]["text"] = "invalid"
    run_coroutine(GridRenderer([jobs.JobRunner()]).render(generation, view))
    assert list_pictures(view) == list_expected_pictures(INDICES[:-1])
    assert [call.args[0] for call in view.show_error.call_args_list] == [INDICES[-1]]
    assert generation["icon"] == breeding.ICON_SIZE


@pytest.mark.parametrize("stored_fields", [{}, {"icon": "data:"}])
def test_grid_that_is_replaced_at_any_time_stops_and_leaves_its_successor_running(stored_fields):
    async def replace_grid(delay):
        """Replace a grid after `delay` iterations of the loop; return whether it had finished."""
        renderer = GridRenderer([jobs.JobRunner(), jobs.JobRunner()])
        old_view, new_view = MagicMock(), MagicMock()
        old_generation = create_generation() | stored_fields
        old_task = asyncio.create_task(renderer.render(old_generation, old_view))
        for _ in range(delay):
            await asyncio.sleep(0)
        had_finished, call_count = old_task.done(), len(old_view.method_calls)
        await renderer.render(create_generation(), new_view)
        assert list_pictures(new_view) == list_expected_pictures(INDICES)
        assert len(old_view.method_calls) == call_count
        return had_finished

    delay = 1
    while not run_coroutine(replace_grid(delay)):
        delay += 1
    assert delay > breeding.VARIANT_COUNT
