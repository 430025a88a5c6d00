"""Clustering a row at a time: the estimators, their state, and the command's lines in and out."""
