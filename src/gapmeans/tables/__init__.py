"""Reading, typing and writing tables, by the rules of docs/files.md and docs/columns.md.

`sources` loads cells, `columns` types them, and `writing` puts results on disk. Bad input raises
`InputError`.

    table = read_table("may.csv", ignore=["region"])    # decides a `ColumnRule` for each column
    later = read_like("june.csv", table.rules)          # the same columns, in their own notation
    typed = apply_rules(batch, table.rules)             # some rows of a stream or a folder

All three end in `columns.rules.type_columns`.
"""

from gapmeans.tables.columns.notation import Notation, write_numbers
from gapmeans.tables.columns.rules import ColumnRule, apply_rules
from gapmeans.tables.formulas import escape
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.pivot.description import Pivot
from gapmeans.tables.reading import read_like, read_table
from gapmeans.tables.skip_rules import SkipRule
from gapmeans.tables.table import Table
from gapmeans.tables.writing.atomic import check_outputs, write_file, write_files
from gapmeans.tables.writing.cells import fill_cells, numeric_cells, write_csv
from gapmeans.tables.writing.workbook import check_sheet_size, write_workbook

__all__ = [
    "ColumnRule",
    "Notation",
    "Pivot",
    "ReadOptions",
    "SkipRule",
    "Table",
    "apply_rules",
    "check_outputs",
    "check_sheet_size",
    "escape",
    "fill_cells",
    "numeric_cells",
    "read_like",
    "read_table",
    "write_csv",
    "write_file",
    "write_files",
    "write_numbers",
    "write_workbook",
]
