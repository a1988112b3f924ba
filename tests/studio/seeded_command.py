"""The `prodsys` command, with the same seeds for Breed, Evolve and Learn in every test run."""

import inspect
import random
import secrets
from collections import defaultdict

from prodsys.cli import main


def sample_below(bound):
    """Use one stream for each calling module, so that the order of test files has no effect."""
    return generators[inspect.currentframe().f_back.f_globals["__name__"]].randrange(bound)


if __name__ == "__main__":
    generators = defaultdict(lambda: random.Random(1))
    secrets.randbelow = sample_below
    main()
