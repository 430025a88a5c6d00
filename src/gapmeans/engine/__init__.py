"""Summarize, merge and update over blocks of rows."""
