"""Flame rendering on a CUDA device. Only ``device="cuda"`` imports these modules."""
