"""Reading, column typing and writing."""
