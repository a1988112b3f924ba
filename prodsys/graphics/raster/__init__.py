"""CPU rasterizers for 2D line drawings and shaded 3D scenes."""
