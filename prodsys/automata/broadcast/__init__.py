"""Holland's broadcast language."""
