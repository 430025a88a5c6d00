"""How far a fit and its rows can be trusted."""
