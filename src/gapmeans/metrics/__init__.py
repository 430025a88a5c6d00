"""Validity indices and agreement with known classes."""
