"""Estimates for a paper: the counts compared, the clusters' profiles, outcomes, and imputations."""
