"""The names, keywords and seeded results of release 0.1, as recorded from that release."""

import hashlib
import inspect
import json
import pkgutil
import re
from pathlib import Path

import pytest

import prodsys as ps

API = json.loads(Path(__file__).with_name("api-0.1.json").read_text())
SEEDED_RESULTS = json.loads(Path(__file__).with_name("seeded-0.1.json").read_text())


@pytest.mark.parametrize("name", API)
def test_documented_name_keeps_its_keywords(name):
    value = pkgutil.resolve_name(name)
    parameters = inspect.signature(value).parameters if API[name] else {}
    assert set(API[name]) <= parameters.keys()


@pytest.mark.parametrize("preset", SEEDED_RESULTS)
def test_seeded_run_is_unchanged(preset):
    system = ps.load(preset)
    if system.kind == "ifs":
        assert system.run(20, seed=1) == pytest.approx(SEEDED_RESULTS[preset], abs=1e-8)
    else:
        symbols = re.sub(r"\(.*?\)", "", str(system.run(min(system.steps, 4), seed=1)))
        assert hashlib.sha256(symbols.encode()).hexdigest()[:16] == SEEDED_RESULTS[preset]
