"""Conversion of geometry to images, vector files and meshes. It does not depend on rules."""
