"""A stream's state between runs: its records, its saved format and its file."""
