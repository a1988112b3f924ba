"""Writers of SVG files and triangle meshes."""
