"""The Breed screen: a grid of variants, whose favourites become the next parents."""

import secrets
from functools import partial

from nicegui import events, ui

import prodsys as ps
from prodsys.studio import breeding
from prodsys.studio.documents import Document, load_document
from prodsys.studio.export import open_export_dialog
from prodsys.studio.grid_renderer import GridRenderer
from prodsys.studio.messages import format_count, format_error
from prodsys.studio.session import Session
from prodsys.studio.widgets import Picture, add_icon_button, open_code_dialog, set_pressed

_RANDOM_SOURCES = {"random flames": "flame", "random IFSs": "ifs"}
_SAMPLE_PRESET = "fern"
_WORKER_COUNT = 2
_DEFAULT_STRENGTH = 0.4
_MOVE_FOCUS_SCRIPT = """(event) => {
    const offset = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -4, ArrowDown: 4}[event.key];
    const tiles = [...event.currentTarget.querySelectorAll(".tile")];
    const index = tiles.indexOf(event.target);
    if (offset) tiles[index < 0 ? 0 : index + offset]?.focus();
}"""


class BreedScreen:
    """The screen, which is also the `GridView` of its current generation.

    Every generation is kept, so breeding from an earlier one starts a branch.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.get_state("breed")
        self._generations: list[breeding.Generation] = self._state.setdefault("generations", [])
        self._renderer = GridRenderer([session.create_runner() for _ in range(_WORKER_COUNT)])
        self._tiles: list[tuple[ui.element, Picture]] = []
        self._source_runner = session.create_runner()
        self._state.setdefault("strength", _DEFAULT_STRENGTH)
        with ui.element().classes("sidebar"):
            self._add_controls()
        with ui.element().classes("content breed-content"):
            with ui.element().classes("toolbar"):
                self._back_button = add_icon_button("arrow_back", "Back", self._go_back)
                self._title = ui.label().classes("title ellipsis")
                self._status = ui.label().classes("muted").props("role=status")
                ui.space()
                add_icon_button("code", "Python for this generation", self._show_script)
            self._grid = ui.element().classes("variant-grid").props("tabindex=-1")
            self._grid.on("keydown", js_handler=_MOVE_FOCUS_SCRIPT)
            self._grid.on("keydown.b.exact", self._breed_from_keyboard)
        session.on_show("breed", self._start_from_incoming)
        ui.timer(0, self._restore_state, once=True)

    @property
    def _generation(self) -> breeding.Generation:
        return self._generations[self._state["index"]]  # type: ignore[no-any-return]

    def _add_controls(self) -> None:
        names = [each.name for each in ps.list_presets() if each.kind in breeding.BREEDABLE_KINDS]
        ui.label("Start from").classes("heading")
        ui.select(
            [*_RANDOM_SOURCES, *sorted(names)],
            label="A preset",
            with_input=True,
            on_change=self._start_from_selection,
        )
        ui.button("The system in the editor", icon="tune", on_click=self._start_from_editor).props(
            "outline"
        )
        ui.label("Mutation strength").classes("heading q-mt-sm")
        slider = ui.slider(min=0.1, max=1, step=0.05).bind_value(self._state, "strength")
        slider.props('label dense aria-label="Mutation strength"')
        with ui.row().classes("justify-between muted").style("margin-top: -14px"):
            ui.label("Subtle")
            ui.label("Wild")
        self._next_button = ui.button("Breed", icon="auto_awesome", on_click=self._breed_next)
        ui.label("In the grid, the arrow keys move, Space picks and B breeds.").classes("muted")
        ui.label("Generations").classes("heading q-mt-sm")
        self._history = ui.element().classes("history")

    async def _restore_state(self) -> None:
        try:
            if "incoming" in self._state:
                await self._start_from_incoming()
                return
        except ps.ProdsysError as error:  # the earlier generations are still displayed
            self._session.show_error(error)
        if self._generations:
            await self._show_generation(self._state["index"])
        else:
            await self._start_from(await self._source_runner.run(load_document, _SAMPLE_PRESET))

    async def _start_from_incoming(self) -> None:
        if fields := self._state.pop("incoming", None):
            await self._start_from(Document(*fields))

    async def _start_from_editor(self) -> None:
        if not (document := self._session.document):
            raise ps.ProdsysError("The editor is empty. Open a preset or a file in Browse first.")
        await self._start_from(document)

    async def _start_from_selection(self, event: events.ValueChangeEventArguments[str]) -> None:
        name, event.sender.value = event.value, None  # type: ignore[attr-defined]
        if name in _RANDOM_SOURCES:
            await self._add_generation(name, _RANDOM_SOURCES[name], [])
        elif name:
            await self._start_from(await self._source_runner.run(load_document, name))

    async def _start_from(self, document: Document) -> None:
        system = await self._source_runner.run(breeding.parse_system, document.text)
        await self._add_generation(document.name, system.kind, [document.text], document.seed)

    async def _breed_from_keyboard(self) -> None:
        self._grid.run_method("focus")  # the focused tile is about to be replaced
        await self._breed_next()

    async def _breed_next(self) -> None:
        if not self._generations:
            return
        current = self._generation
        favourites = (current["variants"][index] for index in current["selected"])
        if parents := [variant["text"] for variant in favourites if variant]:
            number = current["number"] + 1
        else:  # other variants of the same generation
            parents, number = current["parents"], current["number"]
        await self._add_generation(
            current["name"], current["kind"], parents, current["render_seed"], number
        )

    async def _add_generation(
        self, name: str, kind: str, parents: list[str], render_seed: int = 1, number: int = 1
    ) -> None:
        """Show a new generation. Its `number` counts from the start of its lineage."""
        strength, seed = round(self._state["strength"], 2), secrets.randbelow(10**6)
        generation = breeding.create_generation(name, kind, parents, strength, seed, render_seed)
        generation["number"], generation["previous"] = number, self._state.get("index")
        self._generations.append(generation)
        count = len(self._generations)
        breeding.prune_generations(self._generations)
        if len(self._generations) < count:  # the buttons' indices have shifted
            self._history.clear()
        await self._show_generation(len(self._generations) - 1)

    async def _go_back(self) -> None:
        if (previous := self._generation["previous"]) is not None:
            await self._show_generation(previous)

    async def _show_generation(self, index: int) -> None:
        """Replace the grid by generation `index`, and render its variants."""
        self._state["index"], generation = index, self._generations[index]
        self._title.text = _format_title(generation)
        self._back_button.enabled = generation["previous"] is not None
        self._update_history()
        with self._grid.clear():
            self._tiles = [self._add_tile(index) for index in range(breeding.VARIANT_COUNT)]
        self._update_selection_labels()
        await self._renderer.render(generation, self)

    def show_picture(self, index: int, url: str) -> None:
        tile, picture = self._tiles[index]
        picture.set_url(url)
        tile.classes(remove="pending")

    def show_error(self, index: int, error: ps.ProdsysError) -> None:
        tile, _ = self._tiles[index]
        with tile.clear().classes(remove="pending"):
            ui.label(format_error(error)).classes("error-text")

    def show_icon(self) -> None:
        self._update_history()

    def _add_tile(self, index: int) -> tuple[ui.element, Picture]:
        selected, variants = self._generation["selected"], self._generation["variants"]
        label = f"Variant {index + 1}"

        def toggle_selection() -> None:
            if variants[index]:
                if index in selected:
                    selected.remove(index)
                else:
                    selected.append(index)
                set_pressed(button, index in selected)
                self._update_selection_labels()

        def get_document() -> Document:
            if not (variant := variants[index]):
                raise ps.ProdsysError(f"{label} is not ready yet.")
            name = f"{self._generation['name']}-{self._generation['number']}-{index + 1}"
            return Document(name, variant["text"], seed=self._generation["render_seed"])

        with ui.element().classes("variant pending") as tile:
            with ui.element("button").classes("tile").on("click", toggle_selection) as button:
                picture = Picture(label)
                ui.icon("favorite").classes("favourite-mark")
            set_pressed(button, index in selected)
            with ui.element().classes("variant-actions"):
                add_icon_button(
                    "tune", f"Edit {label}", lambda: self._session.open_in_editor(get_document())
                )
                add_icon_button(
                    "download",
                    f"Export {label}",
                    lambda: open_export_dialog(self._session, get_document()),
                )
        return tile, picture

    def _update_selection_labels(self) -> None:
        count = len(self._generation["selected"])
        favourites = format_count(count, "favourite")
        self._next_button.text = f"Breed {favourites}" if count else "Twelve others"
        self._status.text = favourites if count else "Click your favourites, then breed them."

    def _update_history(self) -> None:
        """Add the buttons of new generations, and keep the others, one of which may have focus."""
        buttons = self._history.default_slot.children
        for index, generation in enumerate(self._generations):
            if index == len(buttons):
                with self._history, ui.element("button").classes("tile") as button:
                    button.on("click", partial(self._show_generation, index))
                    button.props["title"] = _format_title(generation)
                    Picture(button.props["title"])
                    ui.label(str(generation["number"])).classes("history-number")
            set_pressed(buttons[index], index == self._state["index"])
            picture = buttons[index].default_slot.children[0]
            if "icon" in generation and "src" not in picture.props:
                picture.props["src"] = generation["icon"]

    def _show_script(self) -> None:
        open_code_dialog({"Python": breeding.format_script(self._generation)})


def _format_title(generation: breeding.Generation) -> str:
    return f"{generation['name']}, generation {generation['number']}"
