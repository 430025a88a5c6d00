"""The rules, and the agreement with an earlier model, in words."""
