"""The sweeps of c-means."""
