"""Clusters that others can use: their names, their rules, and their matches in an earlier fit."""
