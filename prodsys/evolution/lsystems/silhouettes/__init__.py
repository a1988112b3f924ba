"""Inverse modelling of plants: from silhouettes to parametric and stochastic L-systems."""

from prodsys.evolution.lsystems.silhouettes.fitting import score_render
from prodsys.evolution.lsystems.silhouettes.search import SilhouetteSearch, trace_silhouette
from prodsys.evolution.lsystems.silhouettes.silhouette import get_silhouette

__all__ = ["SilhouetteSearch", "get_silhouette", "score_render", "trace_silhouette"]
