"""Organs: the meshes that declared modules draw."""
