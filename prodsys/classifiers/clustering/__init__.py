"""Clustering with an accuracy-based classifier system."""
