"""Tag-based partner choice in the iterated prisoner's dilemma."""
