"""Wilcox's organizational classifier system."""
