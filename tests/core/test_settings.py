"""Validation, serialization and documentation of declared settings."""

import inspect
from dataclasses import dataclass

import pytest

import prodsys as ps
from prodsys.core.documents import Document
from prodsys.core.settings import Settings, declare_field, expose_settings


@dataclass(frozen=True)
class ExampleSettings(Settings):
    rate: float = declare_field(0.5, "The rate.", above=0, maximum=1)
    step_count: int | None = declare_field(None, "The step count.", minimum=0, key="passes")
    exploration: float | str = declare_field("varied", minimum=0, maximum=1, choices=("varied",))
    enabled: bool = declare_field(False)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("rate", "1/4", 0.25),
        ("step_count", 1e3, 1000),
        ("step_count", str(2**53 + 1), 2**53 + 1),
        ("exploration", " Varied", "varied"),
        ("exploration", "0.3", 0.3),
        ("enabled", "YES", True),
    ],
)
def test_values_and_text_are_converted(name, value, expected):
    actual = getattr(ExampleSettings().replace(**{name: value}), name)
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 0}, "rate must be above 0, not 0"),
        ({"rate": float("nan")}, "rate must be a finite number"),
        ({"step_count": 1.5}, "step_count must be a whole number"),
        ({"exploration": 2}, "exploration must be at most 1"),
        ({"enabled": 2}, "enabled must be True or False, not 2"),
        ({"rat": 1}, "did you mean 'rate'"),
    ],
)
def test_invalid_values_are_rejected(options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ExampleSettings().replace(**options)


def test_documents_use_the_declared_key():
    settings = ExampleSettings(step_count=3, enabled=True)
    text = str(Document(settings.to_dict(omit_defaults=True)))
    assert text == "passes: 3\nenabled: yes\n"
    assert ExampleSettings(**ExampleSettings.take_options(Document.parse(text))) == settings


def test_expose_settings_lists_keywords_in_signature_and_docstring():
    @expose_settings(ExampleSettings, exclude=["enabled"])
    def run(seed, **options):
        """Run."""

    assert [*inspect.signature(run).parameters] == ["seed", "rate", "step_count", "exploration"]
    assert "rate : float in (0, 1], default 0.5\n    The rate." in run.__doc__
