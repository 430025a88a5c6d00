"""Short vectors for Numba, and the decorators that every compiled loop goes through."""
