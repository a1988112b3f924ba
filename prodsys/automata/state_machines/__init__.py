"""Finite and fuzzy state machines."""
