"""Fractint's `.ifs`, `.l`, `.frm` and `.par` files."""
