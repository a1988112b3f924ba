"""The controls of a system: one for each constant and each setting, read from its text."""

import math
import re
from typing import Any, NamedTuple

import prodsys as ps

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_COMPLEX_PAIR = re.compile(rf"\(\s*({_NUMBER})\s*,\s*({_NUMBER})\s*\)")
_COMMON_KEYS = {
    "lsystem": ("steps", "angle", "line_width"),
    "flame": ("brightness", "gamma", "vibrancy", "zoom", "rotate"),
    "escape": ("steps", "rotation"),
    "ifs": ("color_by", "line_width"),
    "cellular": ("steps", "density"),
}
_MAX_SPAN = 360  # a wider valid range is too coarse for a slider
_MIN_SLIDER_STEPS = 200  # over the range of a real number
_MIN_COUNT = 4  # a whole constant from this value on is probably a count, and moves in steps of 1
# The slider of an integer ends some way above its value.
_MIN_HEADROOM = 4
_HEADROOM_FACTOR = 1.5
_MIN_INTEGER_END = 8
# Useful slider ranges, where the valid range is much wider.
_RANGES = {
    "angle": (0, 180),
    "brightness": (0, 10),
    "gamma": (1, 6),
    "line_width": (0.2, 20),
    "vibrancy": (0, 1),
    "zoom": (-3, 3),
    **dict.fromkeys(["rotate", "rotation", "roll"], (-180, 180)),
}


class Control(NamedTuple):
    """A constant or a setting.

    Attributes
    ----------
    group : {"Constants", "Settings", "More settings"}
    setting : Setting
        The key of a constant is its name. Those of its parts end in `` re`` and `` im``.
    value : str
        The value as the text has it; empty if it is not set.
    """

    group: str
    setting: ps.Setting
    value: str

    @property
    def number(self) -> float | None:
        """The value in effect, if it is a plain number."""
        text = (self.value or self.setting.default).removesuffix("°")
        return float(text) if re.fullmatch(_NUMBER, text) and math.isfinite(float(text)) else None

    @property
    def has_slider(self) -> bool:
        """Whether there is a number or a useful range. A slider would overwrite an expression."""
        setting = self.setting
        is_narrow = setting.maximum - setting.minimum <= _MAX_SPAN
        has_range = setting.key in (*_RANGES, "steps") or is_narrow
        is_numeric = setting.value_type in (int, float)
        return is_numeric and (self.number is not None or (has_range and not self.value))

    def compute_range(self) -> tuple[float, float, float]:
        """Return the minimum, the maximum and the step of a slider around the value."""
        setting, number = self.setting, self.number or 0
        if setting.value_type is int:
            end = math.ceil(
                max(number + _MIN_HEADROOM, _HEADROOM_FACTOR * number, _MIN_INTEGER_END)
            )
            return max(min(0, 2 * number), setting.minimum), min(end, setting.maximum), 1
        low, high = self._choose_real_bounds()
        step = 10.0 ** math.floor(math.log10((high - low) / _MIN_SLIDER_STEPS))
        if self.group == "Constants" and self.value.isdecimal() and number >= _MIN_COUNT:
            step = max(step, 1)
        # Clip to the valid range, but lower the minimum to a nonzero value below it.
        minimum = setting.minimum + step if setting.is_minimum_exclusive else setting.minimum
        return min(max(low, minimum), number or math.inf), min(high, setting.maximum), step

    def _choose_real_bounds(self) -> tuple[float, float]:
        """Return the known range or, if it is too wide or excludes the value, twice the value."""
        setting, number = self.setting, self.number
        low, high = _RANGES.get(setting.key, (setting.minimum, setting.maximum))
        if number is None or (low <= number <= high and high - low <= _MAX_SPAN):
            return low, high
        magnitude = float(f"{2 * abs(number) or 1:.1g}")  # rounded to one significant digit
        return (0 if number > 0 else -magnitude), magnitude

    def apply_value(self, text: str, value: str) -> str:
        """Return `text` with this control set to `value`. An empty value unsets a setting."""
        if self.group != "Constants":
            return ps.RulesSource(text).with_settings({self.setting.key: value or None}).text
        span = _find_constant_parts(text).get(self.setting.key)
        return text[: span.start] + value + text[span.stop :] if span and value else text


def list_controls(system: Any, text: str) -> list[Control]:
    """Return the controls of `system`, which was parsed from `text`."""
    controls = [
        Control("Constants", ps.Setting(name, value_type=float), text[span])
        for name, span in _find_constant_parts(text).items()
    ]
    settings = {setting.key: setting for setting in ps.list_settings(system)}
    if "steps" in settings and system.kind != "ifs":
        settings["steps"] = settings["steps"]._replace(default=str(system.steps))
    spans = ps.RulesSource(text).find_settings(settings)
    common_keys = [*_COMMON_KEYS.get(system.kind, settings), "background", "palette"]
    for key in dict.fromkeys(key for key in [*common_keys, *settings] if key in settings):
        group = "Settings" if key in common_keys or key in spans else "More settings"
        controls.append(Control(group, settings[key], text[spans[key]] if key in spans else ""))
    return controls


def _find_constant_parts(text: str) -> dict[str, slice]:
    spans: dict[str, slice] = {}
    for name, span in ps.RulesSource(text).find_constants().items():
        if pair := _COMPLEX_PAIR.fullmatch(text, span.start, span.stop):
            spans |= {f"{name} re": slice(*pair.span(1)), f"{name} im": slice(*pair.span(2))}
        else:
            spans[name] = span
    return spans
