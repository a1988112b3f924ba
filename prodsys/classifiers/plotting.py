"""Pictures of a classifier's rules, and of a policy in a maze."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from prodsys.classifiers.actions import Linear, Result, get_action
from prodsys.classifiers.conditions import Clauses, Condition
from prodsys.core.errors import ProdsysError
from prodsys.core.expressions import collect_names
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.core.selection import get_weight
from prodsys.core.settings import expose_settings
from prodsys.environments.features import EncodedRows, Input, Inputs
from prodsys.environments.maze import MOVES, Maze
from prodsys.environments.policies import Action, Policy, query_policy
from prodsys.graphics.palettes import Color, as_palette
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style, View

Interval = tuple[float, float]

_MAX_SUPERSAMPLED_PIXELS = 2**22
_FONT_HEIGHT = 0.6  # relative to a row
_MAX_FONT_PIXELS = 2000
_MAX_TEXT_LENGTH = 80
_WHITE = (255, 255, 255, 255)
_LIGHT_TEXT_COLOR, _DARK_TEXT_COLOR = (225, 228, 232, 255), (40, 44, 52, 255)
_LIGHT_CELL_COLOR, _DARK_CELL_COLOR = (237, 239, 242, 255), (58, 62, 70, 255)

# The table of rules. Lengths are in units of the row height.
_MAX_RULES_DRAWN = 48
_MAX_SQUARE_CELL_ROWS = 19  # a table of bits has square cells up to this length
_MAX_CELL_WIDTH = 6.0
_MAX_CONDITION_WIDTH = 44
_MIN_HEADING_WIDTH, _MIN_LABEL_WIDTH = 0.8, 0.5  # narrower columns get no such text
_HORIZONTAL_GAP, _VERTICAL_GAP = 0.04, 0.06  # on each side of a cell, relative to its size
_RESULT_WIDTH, _WEIGHT_WIDTH = 6, 4
_BAR_HEIGHT = 0.5

# The maze. Lengths are in cells, and the vertices of the arrow are complex numbers.
_WALL_COLOR = (52, 61, 76, 255)
_FOOD_CELL_COLOR, _FOOD_COLOR = (253, 246, 227, 255), "#f08a24"
_FOOD_RADIUS = 0.3
_STEP_COUNT_PALETTE = "#d5f0e6 #5aa9c9"
_FAILURE_COLOR = (240, 160, 150, 255)
_ARROW_COLOR = (20, 33, 61, 255)
_HALF_ARROW = (0.33, 0.05 + 0.19j, 0.05 + 0.06j, -0.3 + 0.06j)
_ARROW = (*_HALF_ARROW, *(vertex.conjugate() for vertex in reversed(_HALF_ARROW)))


class _Canvas:
    """An image of a `width` by `height` area, with the origin at the top left."""

    def __init__(self, width: float, height: float, size: Size, style: Style) -> None:
        self.viewport = viewport = style.fit_viewport(View(0, -height, width, 0), size)
        is_small = viewport.width * viewport.height <= _MAX_SUPERSAMPLED_PIXELS
        self.supersampling = 2 if is_small else 1
        self.scale = viewport.scale * self.supersampling
        self.background = style.background or _WHITE
        *rgb, alpha = self.background
        is_dark = alpha >= 128 and np.mean(rgb) < 128
        self.text_color = _LIGHT_TEXT_COLOR if is_dark else _DARK_TEXT_COLOR
        self.cell_color = _DARK_CELL_COLOR if is_dark else _LIGHT_CELL_COLOR
        pixel_size = viewport.width * self.supersampling, viewport.height * self.supersampling
        self.image = Image.new("RGBA", pixel_size, self.background)
        self.draw = ImageDraw.Draw(self.image)
        self.font = ImageFont.load_default(min(max(_FONT_HEIGHT * self.scale, 1), _MAX_FONT_PIXELS))

    def to_pixel(self, x: float, y: float) -> tuple[float, float]:
        return (x - self.viewport.left) * self.scale, (y + self.viewport.top) * self.scale

    def fill_rectangle(self, x: float, y: float, width: float, height: float, color: Color) -> None:
        self.draw.rectangle([self.to_pixel(x, y), self.to_pixel(x + width, y + height)], color)

    def draw_text(
        self, x: float, y: float, text: str, max_width: float, color: Color | None = None
    ) -> None:
        """Draw `text` centred on the point, truncated to `max_width`."""
        text = " ".join(text[:_MAX_TEXT_LENGTH].split())
        while text and self.font.getlength(text) > max_width * self.scale:
            text = text[:-1]
        self.draw.text(self.to_pixel(x, y), text, color or self.text_color, self.font, "mm")

    def to_image(self) -> Image.Image:
        mode = "RGB" if self.background[3] == 255 else "RGBA"
        return self.image.reduce(self.supersampling).convert(mode)


def draw_rules(
    rules: Sequence[Rule[Condition, Result]],
    inputs: Inputs,
    actions: tuple[Action, ...],
    size: Size,
    style: Style,
) -> Image.Image:
    """Draw a table with a row for each rule and a column for each input, coloured by action."""
    rules = rules[:_MAX_RULES_DRAWN]
    has_square_cells = inputs.are_bits and len(rules) <= _MAX_SQUARE_CELL_ROWS
    cell_width = min(1 if has_square_cells else _MAX_CELL_WIDTH, _MAX_CONDITION_WIDTH / len(inputs))
    result_left = cell_width * len(inputs)
    result_center, weight_left = result_left + _RESULT_WIDTH / 2, result_left + _RESULT_WIDTH
    weight_width = _WEIGHT_WIDTH if any(rule.weight is not None for rule in rules) else 0
    canvas = _Canvas(weight_left + weight_width, len(rules) + 1, size, style)
    palette = style.palette or as_palette("spectrum-bands")

    # The header.
    if cell_width >= _MIN_HEADING_WIDTH:
        for index, feature in enumerate(inputs):
            heading = str(index) if feature.bit else feature.name
            canvas.draw_text((index + 0.5) * cell_width, 0.5, heading, cell_width)
    canvas.draw_text(result_center, 0.5, "result", _RESULT_WIDTH)
    canvas.draw_text(weight_left + weight_width / 2, 0.5, "weight", weight_width)

    # One row per rule: its condition, its result, and a bar for its weight.
    max_weight = max(map(get_weight, rules), default=0) or 1
    for row, rule in enumerate(rules, 1):
        color = palette[actions.index(get_action(rule.result)) % len(palette) if actions else 0]
        _draw_condition(canvas, rule.condition, inputs, row, cell_width, color)
        canvas.draw_text(result_center, row + 0.5, _format_result(rule), _RESULT_WIDTH)
        if weight_width:
            bar_width = weight_width * get_weight(rule) / max_weight
            canvas.fill_rectangle(
                weight_left, row + (1 - _BAR_HEIGHT) / 2, bar_width, _BAR_HEIGHT, color
            )
    return canvas.to_image()


def _draw_condition(
    canvas: _Canvas, condition: Condition, inputs: Inputs, row: int, cell_width: float, color: Color
) -> None:
    """Draw a cell for each input, and fill the part of its range that `condition` accepts."""
    width, height = (1 - 2 * _HORIZONTAL_GAP) * cell_width, 1 - 2 * _VERTICAL_GAP
    for index, (intervals, label) in enumerate(_describe_cells(condition, inputs)):
        left, top = (index + _HORIZONTAL_GAP) * cell_width, row + _VERTICAL_GAP
        canvas.fill_rectangle(left, top, width, height, canvas.cell_color)
        for low, high in intervals:
            canvas.fill_rectangle(left + low * width, top, (high - low) * width, height, color)
        if label and cell_width >= _MIN_LABEL_WIDTH:
            canvas.draw_text(left + width / 2, row + 0.5, label, width, _WHITE)


def _format_result(rule: Rule[Condition, Result]) -> str:
    if isinstance(result := rule.result, Linear):
        terms = (f" {slope:+.3g} {name}" for name, slope in result.slopes)
        return f"{result.constant:.3g}{''.join(terms)}"
    try:
        return f"{result}  pays {round(float(rule.attributes['prediction']), 6):z.4g}"
    except (KeyError, TypeError, ValueError):  # the prediction is absent or linear
        return str(result)


def _describe_cells(condition: Condition, inputs: Inputs) -> list[tuple[list[Interval], str]]:
    """Return, for each input, its accepted intervals scaled to [0, 1], and a label."""
    if isinstance(condition, Schema):
        return [([], "") if symbol == "#" else ([(0, 1)], symbol) for symbol in condition.pattern]
    if isinstance(condition, Clauses):
        return [(_compute_intervals(condition, feature), "") for feature in inputs]
    names = collect_names(condition)
    return [([(0, 1)], "f") if feature.name in names else ([], "") for feature in inputs]


def _compute_intervals(condition: Clauses, feature: Input) -> list[Interval]:
    """Return the intervals that all clauses on `feature` accept, or none if it is not tested."""
    if not (clauses := [clause for clause in condition if clause.name == feature.name]):
        return []
    if category_sets := [clause.categories for clause in clauses if clause.categories is not None]:
        accepted, count = frozenset.intersection(*category_sets), len(feature.categories)
        codes = [code for code, name in enumerate(feature.categories) if name in accepted]
        return [(code / count, (code + 1) / count) for code in codes]
    bounds = np.array([max(item.low for item in clauses), min(item.high for item in clauses)])
    low, high = ((bounds - feature.low) / (feature.high - feature.low or 1)).clip(0, 1).tolist()
    return [(low, high)] if low <= high else []


@expose_settings(Style)
def draw_policy(maze: Maze, policy: Policy, size: Size = DEFAULT_SIZE, **style: Any) -> Image.Image:
    """Draw a policy's first move from each free cell of a maze.

    A cell is shaded by its number of steps to food, and is red if the policy never arrives.

    Parameters
    ----------
    maze : Maze
        The environment.
    policy : learner, Classifier or callable
        The policy to draw.
    size : int or tuple of int, optional
        The longer side, or the width and the height, in pixels.

    Returns
    -------
    PIL.Image.Image
    """
    if not isinstance(maze, Maze):
        raise ProdsysError(f"maze must be a Maze, got {type(maze).__name__}")
    resolved = Style().with_options(**style)
    canvas = _Canvas(maze.grid.shape[1], len(maze.grid), size, resolved)
    rows = EncodedRows.from_array(maze.observations, maze.inputs)
    moves, _ = query_policy(policy, rows, maze.actions)
    step_counts, has_arrived = maze.simulate_episodes(policy)
    palette = resolved.palette or as_palette(_STEP_COUNT_PALETTE)
    shades = palette.sample_gradient(step_counts[has_arrived].max(initial=1))
    _draw_obstacles_and_food(canvas, maze)
    for cell, (row, column) in enumerate(maze.cells):
        color = tuple(shades[step_counts[cell] - 1]) if has_arrived[cell] else _FAILURE_COLOR
        canvas.fill_rectangle(column, row, 1, 1, color)
        down, right = MOVES[moves[cell]]
        _draw_arrow(canvas, complex(column + 0.5, row + 0.5), complex(right, down))
    return canvas.to_image()


def _draw_obstacles_and_food(canvas: _Canvas, maze: Maze) -> None:
    for row, column in np.argwhere(maze.grid != ".").tolist():
        is_food = maze.grid[row, column] in "FG"
        canvas.fill_rectangle(column, row, 1, 1, _FOOD_CELL_COLOR if is_food else _WALL_COLOR)
        if is_food:
            center = canvas.to_pixel(column + 0.5, row + 0.5)
            canvas.draw.circle(center, _FOOD_RADIUS * canvas.scale, _FOOD_COLOR)


def _draw_arrow(canvas: _Canvas, center: complex, direction: complex) -> None:
    vertices = [center + vertex * (direction / abs(direction)) for vertex in _ARROW]
    canvas.draw.polygon([canvas.to_pixel(z.real, z.imag) for z in vertices], _ARROW_COLOR)
