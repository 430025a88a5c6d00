"""Profiles as directions: which are noise, and whether the rest form clusters."""
