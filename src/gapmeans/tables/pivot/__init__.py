"""Long tables, with a line for each visit or result, turned into a row for each subject.

`learning` finds a `Pivot` in a long table, and `widening` applies one to that table or a later
one. Cells are moved as they were typed, and the wide table is then read like any other.
`noticing` speaks up when a long table comes with no pivot.
"""
