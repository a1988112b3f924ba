import functools
import importlib.util
from pathlib import Path

import pytest

SCRIPT_DIRECTORY = Path(__file__).parents[2] / "examples" / "experiments"


@functools.cache
def import_script(name):
    spec = importlib.util.spec_from_file_location(name, SCRIPT_DIRECTORY / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def experiment_script(request, tmp_path, monkeypatch):
    """Import the script that the test file is named after, with an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return import_script(request.path.stem.removeprefix("test_"))


@pytest.fixture
def main_output(experiment_script, capsys):
    """Run the script's `main`, check that it saves its figure, and return its standard output."""
    experiment_script.main()
    assert Path(f"output/{experiment_script.__name__}.png").is_file()
    return capsys.readouterr().out
