"""Rows in blocks, the drivers that visit them, and the fit loop."""
