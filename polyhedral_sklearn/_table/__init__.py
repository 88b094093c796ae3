"""Raw tables: the only code, the verifier apart, that knows pandas, polars or Arrow.

`Table` gives the columns of any table as `Cells`. In `fit`, `describe` decides what
each column is. It records that in a `RawColumn`, which reads the column in new rows,
and `codes` adds what stands for a missing cell. `frames` and `writing` build the
tables that are handed back to the user.
"""

# ruff: noqa: F401
from .cells import (
    EXACT_INTEGERS,
    MICROSECONDS_A_DAY,
    NAN,
    Cell,
    Cells,
    Kind,
    date_text,
    kind_of_cell,
    other_spelling,
    plain,
    read_cells,
    to_days,
)
from .column import RawColumn
from .float32 import short_decimals
from .frames import (
    as_frame,
    as_row,
    as_rows,
    cells_of,
    copy_of,
    declared_levels,
    labelled_entries,
    missing_cells,
    number_type,
    period_starts,
    take_rows,
    with_column_order,
    without_index,
)
from .table import Table, TableLike, column_names, is_frame
from .text import fold_text
from .writing import in_precision, with_cells
