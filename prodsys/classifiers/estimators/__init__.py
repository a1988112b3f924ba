"""Rules for a table: discovered, then weighted for a vote or distilled to a list."""
