"""The sweep of clusters with covariances."""
