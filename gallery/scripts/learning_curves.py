"""XCS learns the 20-multiplexer: the mean of eight seeds, with its confidence band."""

from prodsys.classifiers import XCS, experiment
from prodsys.environments import Multiplexer

runs = experiment([XCS(seed=seed) for seed in range(8)], Multiplexer(20), trials=30_000)
runs.plot().save("learning-curves.png")
