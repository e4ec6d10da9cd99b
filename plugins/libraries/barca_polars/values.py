"""polars' series."""

from typing import Any

import polars as pl

from barca_core.plugin.tables import LibraryValues


class PolarsValues(LibraryValues):
    """Compares and shows a series by its content, however it is chunked."""

    def parts(self, value: Any) -> tuple[Any, ...] | None:
        if not isinstance(value, pl.Series):
            return None
        if value.dtype == pl.Object or "Int128" in str(value.dtype):
            return value.name, str(value.dtype), value.to_list()
        cells = value.to_arrow()
        if value.dtype in (pl.Categorical, pl.Enum):
            # An enum's order is in its dtype, and that of other categories depends on what the process saw before.
            cells = cells.dictionary_decode().dictionary_encode().cast(cells.type)
        return value.name, str(value.dtype), cells

    def for_display(self, value: Any) -> Any:
        return value.to_list() if isinstance(value, pl.Series) else NotImplemented


VALUES = PolarsValues()
