"""The page and the plots."""
