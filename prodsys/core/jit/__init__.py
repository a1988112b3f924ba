"""Extensions of Numba: compiled classes, intrinsics and vectorizable mathematics."""
