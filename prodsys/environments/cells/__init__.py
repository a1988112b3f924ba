"""The meaning of a table's cells: missing values, formatted numbers and category spellings."""
