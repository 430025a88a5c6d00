"""The c-means family."""
