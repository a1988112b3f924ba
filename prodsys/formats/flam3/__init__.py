"""The flame XML of flam3 and its editors."""
