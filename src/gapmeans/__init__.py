"""Soft clustering of tables with gaps."""

__version__ = "0.1.0"
