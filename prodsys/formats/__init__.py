"""Reading and writing files: ours, and those of other programs."""
