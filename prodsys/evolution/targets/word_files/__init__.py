"""The parser of text and CSV files of successive words."""
