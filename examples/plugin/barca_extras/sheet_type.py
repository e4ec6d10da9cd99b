"""Makes a Sheet a table to barca: stored as parquet, queried by `barca sql`, and converted to and from any other."""

from typing import Any

import pyarrow as pa

from barca_core.plugin import Unfit
from barca_core.plugin.tables import TableType
from barca_extras.sheet import Sheet


class Sheets(TableType):
    """The type of table for `Sheet`. Everything that it leaves out works through Arrow."""

    table_class = Sheet

    def to_arrow(self, table: Sheet) -> Any:
        try:
            return pa.table(table.columns)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise Unfit(str(error)) from None

    def from_arrow(self, table: Any) -> Sheet:
        return Sheet(table.to_pydict())

    def is_exact_in_arrow(self, table: Sheet) -> bool:
        # Arrow would make floats of [1, 2.5], and lists of tuples. barca pickles such a sheet.
        try:
            return repr(self.from_arrow(self.to_arrow(table))) == repr(table)
        except Unfit:
            return False
