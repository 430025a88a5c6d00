"""The online estimators."""
