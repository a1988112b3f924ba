"""The Evolve screen: a target picture, the best system so far, its score curve and the front."""

from functools import partial
from pathlib import Path

from nicegui import ui
from PIL import Image

import prodsys as ps
from prodsys.studio import evolving
from prodsys.studio.documents import Document
from prodsys.studio.export import open_export_dialog
from prodsys.studio.messages import format_count
from prodsys.studio.run_widgets import CurveChart, RunControls
from prodsys.studio.runs import Snapshot
from prodsys.studio.session import Session
from prodsys.studio.sketch import SketchDialog
from prodsys.studio.widgets import (
    Picture,
    add_icon_button,
    add_upload,
    open_code_dialog,
    set_pressed,
)

_KIND_HINTS = {
    "ifs": "Rebuilds a shape from small copies of itself.",
    "lsystem": "Grows a plant, a silhouette or a line drawing.",
    "flame": "Paints the colours and tones of any picture.",
}
_SIZE_UNITS = {"ifs": "map", "lsystem": "symbol", "flame": "xform"}
_OVERLAP_HINT = "How much the two shapes overlap: at 100% they coincide."
_PSNR_HINT = "How close the colours are: 15 dB is a rough likeness, and 30 dB a close one."
_BUDGET_LABELS = {10: "10 s", 30: "30 s", 120: "2 min", 600: "10 min"}


class EvolveScreen:
    """The target panel shows the run's picture, or else the one chosen for the next run."""

    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.get_state("evolve")
        self._runner = session.create_runner()
        self._front: list[Snapshot] = []
        for name, default in {"kind": "ifs", "seconds": 30, "strokes": [], "selected": 0}.items():
            self._state.setdefault(name, default)
        with ui.element().classes("sidebar"):
            self._add_settings()
            self._controls = RunControls(
                session, "evolve", evolving.run_evolution, self._create_settings, self._show_run
            )
        with ui.element().classes("content evolve-content"):
            self._add_results()
        if "path" not in self._state:
            ui.timer(0, partial(self._use_sample, "fern"), once=True)

    def _add_settings(self) -> None:
        ui.label("Target picture").classes("heading")
        add_upload("Drop a picture here", lambda paths: self._use_picture(paths[0]))
        with ui.element().classes("toolbar"):
            draw = partial(SketchDialog, self._state["strokes"], self._use_drawing)
            ui.button("Draw", icon="draw", on_click=draw).props("outline").classes("grow")
            with ui.dropdown_button("Samples", auto_close=True).props("outline no-caps"):
                for name in evolving.SAMPLE_KINDS:
                    ui.item(name.capitalize(), on_click=partial(self._use_sample, name))
        ui.label("What to evolve").classes("heading q-mt-sm")
        ui.toggle(evolving.KIND_LABELS).bind_value(self._state, "kind").classes("segmented")
        ui.label().classes("muted").bind_text_from(self._state, "kind", _KIND_HINTS.get)
        ui.label("For at most").classes("heading")
        ui.toggle(_BUDGET_LABELS).bind_value(self._state, "seconds").classes("segmented")

    def _add_results(self) -> None:
        with ui.element().classes("panel stack"):
            self._target_title = ui.label("Loading the target").classes("panel-title ellipsis")
            self._target = Picture("Target")
        with ui.element().classes("panel stack"):
            with ui.element().classes("toolbar"):
                self._result_title = ui.label().classes("panel-title ellipsis grow")
                with ui.element().classes("toolbar") as self._actions:
                    ui.button("Open in the editor", on_click=self._edit_result).props("flat dense")
                    add_icon_button("download", "Export the result", self._export_result)
                    add_icon_button("code", "Command and Python", self._show_code)
            self._result = Picture("Result")
            self._hint = ui.label("Press Start, and the best match appears here.")
            self._hint.classes("placeholder")
            self._warning = ui.label().classes("muted")
        with ui.element().classes("panel stack"):
            ui.label("Match of the best result").classes("panel-title")
            self._chart = CurveChart(self._session)
            self._score_hint = ui.label().classes("muted")
        with ui.element().classes("panel stack"):
            ui.label("Front: the best match for each size").classes("panel-title")
            self._front_tiles = ui.element().classes("front")

    async def _use_sample(self, name: str) -> None:
        self._state["kind"] = evolving.SAMPLE_KINDS[name]
        await self._use_picture(await self._runner.run(evolving.store_sample, name))

    async def _use_drawing(self, image: Image.Image) -> None:
        await self._use_picture(await self._runner.run(evolving.store_picture, image, "drawing"))

    async def _use_picture(self, path: Path) -> None:
        url = await self._runner.run(evolving.render_target, path)
        self._state.update(path=str(path), target=url)
        self._controls.leave_run()

    def _create_settings(self) -> Snapshot:
        state = self._state
        if "path" not in state:
            raise ps.ProdsysError("There is no target yet. Drop a picture, or draw one.")
        state["selected"] = 0
        settings = evolving.create_settings(state["path"], state["kind"], state["seconds"])
        return settings | {"target": state["target"]}

    def _show_run(self, snapshot: Snapshot) -> None:
        source = snapshot or self._state
        if "path" in source:
            self._target_title.text = f"Target: {Path(source['path']).name}"
            self._target.set_url(source["target"])
        self._show_curve(snapshot)
        self._warning.text = snapshot.get("warning") or ""
        self._warning.visible = bool(self._warning.text)
        if (front := snapshot.get("front", [])) is not self._front:
            self._front = front
            self._show_front()

    def _show_curve(self, snapshot: Snapshot) -> None:
        kind = snapshot.get("kind")
        points = [[x, _convert_score(score, kind)] for x, score in snapshot.get("curve", [])]
        self._chart.set_curve(points, "generation", "dB" if kind == "flame" else "% match")
        self._score_hint.text = _PSNR_HINT if kind == "flame" else _OVERLAP_HINT
        self._score_hint.visible = bool(points)

    def _show_front(self) -> None:
        with self._front_tiles.clear():
            for index, candidate in enumerate(self._front):
                if candidate["size"] is not None:  # the best so far has none
                    with ui.element("button").classes("tile") as tile:
                        tile.on("click", partial(self._select_candidate, index))
                        Picture(f"Candidate {index + 1}", candidate["thumbnail"])
                        ui.label(self._format_score(candidate)).classes("text-weight-medium")
                        unit = _SIZE_UNITS[self._controls.snapshot["kind"]]
                        ui.label(format_count(candidate["size"], unit)).classes("muted")
            if not self._front_tiles.default_slot.children:
                ui.label("When the run ends, pick among its results.").classes("placeholder")
        index = self._state["selected"]
        self._select_candidate(index if index < len(self._front) else 0)

    def _select_candidate(self, index: int) -> None:
        self._state["selected"] = index
        self._result.visible = self._actions.visible = bool(self._front)
        self._hint.visible, self._result_title.text = not self._front, "Result"
        if self._front:
            candidate = self._front[index]
            self._result.set_url(candidate["picture"])
            is_final = candidate["size"] is not None
            score = self._format_score(candidate)
            self._result_title.text = f"{'Result' if is_final else 'Best so far'}: {score}"
            if is_final:
                for tile_index, tile in enumerate(self._front_tiles.default_slot.children):
                    set_pressed(tile, tile_index == index)

    def _format_score(self, candidate: Snapshot) -> str:
        kind = self._controls.snapshot["kind"]
        score = _convert_score(candidate["score"], kind)
        return f"{score:g} dB" if kind == "flame" else f"{score:g}% match"

    def _get_document(self) -> Document:
        name = f"{Path(self._controls.snapshot['path']).stem}-evolved"
        return Document(name, self._front[self._state["selected"]]["text"], seed=0)

    def _edit_result(self) -> None:
        self._session.open_in_editor(self._get_document())

    async def _export_result(self) -> None:
        await open_export_dialog(self._session, self._get_document())

    def _show_code(self) -> None:
        snapshot = self._controls.snapshot
        note = "A run with a time budget varies a little with the speed of the machine."
        open_code_dialog(evolving.format_code(snapshot), note, Path(snapshot["path"]))


def _convert_score(score: float, kind: str | None) -> float:
    """Return `score` as the chart and the labels show it: in dB for a flame, else in percent."""
    return round(score if kind == "flame" else 100 * score, 1)
