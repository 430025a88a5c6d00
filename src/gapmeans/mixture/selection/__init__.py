"""How a mixture is found: its scales, columns, count, structure and fillers."""
