"""pandas' series, indexes, arrays and scalars."""

import json
from typing import Any

import numpy as np
import pandas as pd

from barca_core.plugin.tables import LibraryValues

_PARAMETERS = b"ARROW:extension:metadata"


class PandasValues(LibraryValues):
    """Compares and shows pandas' values other than frames."""

    def parts(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, pd.Series):
            return value.name, value.index, value.attrs, column_cells(value)
        if isinstance(value, pd.MultiIndex):
            cells = tuple(value.get_level_values(level) for level in range(value.nlevels))
            return (*cells, own) if (own := own_levels(value)) else cells
        if isinstance(value, pd.Index):
            return value.name, getattr(value, "freqstr", None), column_cells(value)
        if isinstance(value, pd.Categorical):
            return value.categories, value.ordered, value.codes
        if isinstance(value, pd.api.extensions.ExtensionArray):
            if hasattr(value, "asi8"):
                return repr(value.dtype), value.asi8
            # A sparse array says which cells are missing in another sparse array.
            return repr(value.dtype), np.asarray(value.isna()), value.dropna().tolist()
        return None

    def for_display(self, value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, pd.Period | pd.Interval):
            return str(value)
        if isinstance(value, pd.Series) and value.index.is_unique and not isinstance(value.index, pd.RangeIndex):
            return value.to_dict()
        return value.to_list() if hasattr(value, "to_list") else NotImplemented

    def extension_texts(self, field: Any, column: Any) -> list[str | None] | None:
        # Arrow knows the type only in a process where pandas has registered it.
        metadata = field.metadata or {}
        frequency = getattr(field.type, "freq", None) or json.loads(metadata.get(_PARAMETERS, b"{}")).get("freq")
        if not frequency:
            return None
        counts = column.cast("int64").to_pylist()
        return [None if count is None else str(pd.Period(ordinal=count, freq=frequency)) for count in counts]


VALUES = PandasValues()


def column_cells(column: Any) -> Any:
    """The array that holds a series or an index."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def own_levels(index: Any) -> dict[int, Any]:
    """By position, the levels of a MultiIndex that its labels alone would not give, such as unsorted ones.

    Their order, and the labels that no row uses, decide the order of the columns that `unstack` makes.
    """
    implied = pd.MultiIndex.from_arrays([index.get_level_values(level) for level in range(index.nlevels)]).levels
    return {position: level for position, level in enumerate(index.levels) if not level.equals(implied[position])}
