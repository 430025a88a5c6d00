"""The transforms that stand between a table and a model, learnt and applied as one chain."""
