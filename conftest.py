import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from prodsys.core.randomness import use_default_seeds

# These have no doctests, and importing them needs the cuda extra.
collect_ignore = ["prodsys/backends/cuda.py", "prodsys/ifs/flames/cuda"]

# A shell starts background jobs with SIGINT ignored, and the interrupt tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.register_profile("long", deadline=None, max_examples=5000, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seed_unseeded_runs():
    """Make unseeded runs deterministic, so that no test result depends on the random seed."""
    np.random.seed(1000)  # the estimators' default, as in scikit-learn
    with use_default_seeds(1000):
        yield


@pytest.fixture(scope="session")
def corpus():
    """The directory of third-party sample files, which is outside the repository."""
    directory = Path(__file__).parent.parent / "shared" / "corpus"
    if not directory.is_dir():
        pytest.skip("the corpus of public files is absent")
    return directory
