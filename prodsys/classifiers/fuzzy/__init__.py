"""Fuzzy rule systems and their learners."""
