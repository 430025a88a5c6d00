"""What a fit has found: its diagnostics, its estimates, and their report."""
