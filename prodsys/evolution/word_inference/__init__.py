"""Inference of context-free L-systems from successive words."""
