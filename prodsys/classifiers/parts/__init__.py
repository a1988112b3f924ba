"""The interchangeable parts of a Michigan-style learner, and the names that a new part needs."""

from prodsys.classifiers.parts.actions import Discrete, Estimate
from prodsys.classifiers.parts.base import NONE, Part, Population, Situation
from prodsys.classifiers.parts.combining import Combining, Hierarchical
from prodsys.classifiers.parts.credit import Accuracy, Supervised
from prodsys.classifiers.parts.genetic import Genetic
from prodsys.classifiers.parts.interfaces import Actions, Conditions, Credit, Predictions
from prodsys.classifiers.parts.intervals import Intervals
from prodsys.classifiers.parts.population import Discovery
from prodsys.classifiers.parts.predictions import Constant, LeastSquares
from prodsys.classifiers.parts.replay import Rehearsal, Rehearsed
from prodsys.classifiers.parts.strength import Strength
from prodsys.classifiers.parts.ternary import Ternary
from prodsys.core.arrays import FloatRows, Floats, IntRows, Ints
from prodsys.core.jit.classes import verb

__all__ = [
    "NONE", "Accuracy", "Actions", "Combining", "Conditions", "Constant", "Credit", "Discovery",
    "Discrete", "Estimate", "FloatRows", "Floats", "Genetic", "Hierarchical", "IntRows",
    "Intervals", "Ints", "LeastSquares", "Part", "Population", "Predictions", "Rehearsal",
    "Rehearsed", "Situation", "Strength", "Supervised", "Ternary", "verb",
]  # fmt: skip
