"""A stream's row loop."""
