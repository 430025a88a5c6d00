"""Whole jobs: a table in, a result out."""
