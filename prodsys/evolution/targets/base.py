"""The base class of targets."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from prodsys.core.systems import System
from prodsys.graphics.images import Drawable

Score = float | tuple[float, ...]


class Target(ABC):
    """A fitness function with metadata. Higher is better, and a tuple holds several objectives.

    Attributes
    ----------
    max_score : float or None
        The best possible score, if known; reaching it ends a run.
    min_acceptable_score : float or None
        A result below this score gets a `Result.warning`.
    objective_names : tuple of str
        The names of the objectives, for plots.
    is_thread_safe : bool
        Whether several threads may call the target at once.
    """

    max_score: float | None = None
    min_acceptable_score: float | None = None
    objective_names: tuple[str, ...] = ()
    is_thread_safe = True

    @abstractmethod
    def __call__(self, system: System[Any, Any, Any]) -> Score:
        """Return the score of `system`."""

    @abstractmethod
    def compute_fingerprint(self) -> str:
        """Identify the target's data in a checkpoint.

        Returns
        -------
        str
            The same text for the same data, in every release.
        """

    def picture(self) -> Image.Image | None:
        """Render the target itself.

        Returns
        -------
        PIL.Image.Image or None
            None if the target has no picture.
        """
        return None

    def render_system(self, system: System[Any, Any, Any], size: int) -> Image.Image | None:
        """Render a system for comparison with the target.

        Parameters
        ----------
        system : System
            The system to render.
        size : int
            The approximate side of the picture, in pixels.

        Returns
        -------
        PIL.Image.Image or None
            None if the system has no picture.
        """
        return system.render(size=size, seed=0) if isinstance(system, Drawable) else None

    def diagnose_result(self, system: System[Any, Any, Any], score: Any) -> str | None:
        """Explain why a result is poor.

        Parameters
        ----------
        system : System
            The best system of a run.
        score : float or tuple of float
            Its score.

        Returns
        -------
        str or None
            One sentence, or None if the result is acceptable.
        """
        first_objective = np.ravel(score)[0]
        if self.min_acceptable_score is None or first_objective >= self.min_acceptable_score:
            return None
        return (
            f"the result is a poor fit: its score is {format_score(score)}, and a good fit scores "
            f"at least {self.min_acceptable_score:g}; try a larger budget or another seed"
        )


class FunctionTarget(Target):
    """A user's function of a system."""

    is_thread_safe = False

    def __init__(self, function: Callable[[Any], Score]) -> None:
        self.function = function

    def __call__(self, system: System[Any, Any, Any]) -> Score:
        return self.function(system)

    def compute_fingerprint(self) -> str:
        return get_callable_name(self.function)


def get_callable_name(function: object) -> str:
    """Return the name of a function, or the class name of a callable object."""
    return str(getattr(function, "__name__", type(function).__name__))


def format_score(score: Any) -> str:
    """Format a score, or a tuple of objectives, to four significant digits."""
    return ", ".join(f"{value:.4g}" for value in (score if isinstance(score, tuple) else [score]))


def compute_digest(*parts: object) -> str:
    """Return a short hash of numeric arrays, and of the text of any other part."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            canonical = part if part.dtype == np.uint8 else part.astype("<f8")
            digest.update(f"{part.shape}".encode() + canonical.tobytes())
        else:
            digest.update(f"{part.tolist() if isinstance(part, np.ndarray) else part}\0".encode())
    return digest.hexdigest()[:16]
