"""Synchronous circuits: Holland's constrained generating procedures."""
