"""Decision lists: their representations, and the optimization of a list for a cost matrix."""
