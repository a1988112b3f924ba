"""Evolutionary search for the rules that produce a picture or a behaviour."""

from prodsys.evolution import targets
from prodsys.evolution.api import evolve
from prodsys.evolution.archives import GridArchive
from prodsys.evolution.optimizer import Optimizer
from prodsys.evolution.result import Result
from prodsys.evolution.toolboxes import toolbox

__all__ = ["GridArchive", "Optimizer", "Result", "evolve", "targets", "toolbox"]
