"""Maps between a table's own units and a model's, each forward and back."""
