"""The forms that a cell takes beyond a plain number or word. No module here knows of a table."""
