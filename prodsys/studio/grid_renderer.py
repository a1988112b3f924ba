"""The background work of the Breed screen, which creates and renders a grid of variants."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import prodsys as ps
from prodsys.studio import breeding
from prodsys.studio.jobs import JobRunner


class GridView(Protocol):
    """The display of one generation."""

    def show_picture(self, index: int, url: str) -> None:
        """Display a picture of variant `index`, in place of any earlier one."""

    def show_error(self, index: int, error: ps.ProdsysError) -> None:
        """Display why variant `index` has no picture."""

    def show_icon(self) -> None:
        """Display the icon that the generation has just got."""


class GridRenderer:
    """Renders one grid at a time on several `runners`. A new grid cancels the previous one."""

    def __init__(self, runners: Sequence[JobRunner]) -> None:
        self._runners = runners
        self._task: asyncio.Task[None] | None = None

    async def render(self, generation: breeding.Generation, view: GridView) -> None:
        """Fill `view`, and store the variants and the icon in `generation`.

        Raises `asyncio.CancelledError` if another grid replaces this one.
        """
        # Cancelling only its current jobs would let a grid start more, and cancel its successor's.
        if self._task:
            self._task.cancel()
        self._task = asyncio.create_task(self._render_grid(generation, view))
        await self._task

    async def _render_grid(self, generation: breeding.Generation, view: GridView) -> None:
        """Render all drafts first, then the icon for the history, and then the final pictures."""
        indices = list(range(breeding.VARIANT_COUNT))
        await self._render_tiles(generation, view, indices, breeding.DRAFT_SIZE)
        if "icon" not in generation and (variant := generation["variants"][0]):
            text = generation["parents"][0] if generation["parents"] else variant["text"]
            with suppress(ps.ProdsysError):  # its tile shows the error
                generation["icon"] = await self._runners[0].run(
                    breeding.render_thumbnail, text, breeding.ICON_SIZE, generation["render_seed"]
                )
                view.show_icon()
        await self._render_tiles(generation, view, indices, breeding.FINAL_SIZE)

    async def _render_tiles(
        self,
        generation: breeding.Generation,
        view: GridView,
        indices: list[int],
        size: tuple[int, int],
    ) -> None:
        """Render the variants at `indices`, and remove those that fail from that list."""
        queue = deque(indices)

        async def drain_queue(runner: JobRunner) -> None:
            while queue:
                index = queue.popleft()
                try:
                    view.show_picture(index, await _render_variant(runner, generation, index, size))
                except ps.ProdsysError as error:
                    indices.remove(index)
                    view.show_error(index, error)

        await asyncio.gather(*map(drain_queue, self._runners))


async def _render_variant(
    runner: JobRunner, generation: breeding.Generation, index: int, size: tuple[int, int]
) -> str:
    """Return the data URL of a variant's picture. The variant is created if it does not exist."""
    variants, seed = generation["variants"], generation["render_seed"]
    if variant := variants[index]:
        return await runner.run(breeding.render_thumbnail, variant["text"], size, seed)
    excluded = {variant["text"] for variant in variants if variant}
    variants[index], system = await runner.run(breeding.create_variant, generation, index, excluded)
    return await runner.run(breeding.render_system, system, size, seed)
