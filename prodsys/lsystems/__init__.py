"""L-systems: parallel rewriting of words, and their turtle interpretation."""

from prodsys.lsystems.functions import GraphicalFunction
from prodsys.lsystems.queries import Queries
from prodsys.lsystems.system import LSystem
from prodsys.lsystems.word import Module, Word

__all__ = ["GraphicalFunction", "LSystem", "Module", "Queries", "Word"]
