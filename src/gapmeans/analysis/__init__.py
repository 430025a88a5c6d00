"""What a fit says about a table, and the files that keep a model."""
