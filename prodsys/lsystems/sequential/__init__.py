"""Rewriting from left to right and depth first, for L-systems with variables and statements."""
