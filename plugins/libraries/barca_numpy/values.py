"""NumPy's arrays and scalars."""

from typing import Any

import numpy as np

from barca_core.model.digests import digest
from barca_core.plugin.tables import LibraryValues, require_version

require_version(np, "1.26")


class NumpyValues(LibraryValues):
    """Compares and shows arrays by their content, whatever their layout in memory."""

    def parts(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, np.dtype):
            return (repr(value),)
        if type(value) is not np.ndarray:
            return None
        if value.dtype.names:
            return value.dtype, value.shape, [value[name] for name in value.dtype.names]
        # The bytes of these hold addresses or padding.
        if value.dtype.hasobject or value.dtype.char in "gG":
            cells = value.ravel().tolist()
            return value.dtype, value.shape, cells if value.dtype.hasobject else list(map(repr, cells))
        if value.dtype.kind == "f" and (missing := np.isnan(value)).any():
            value = np.where(missing, value.dtype.type("nan"), value)
        data: Any = np.ascontiguousarray(value).reshape(-1).view("u1")
        return value.dtype, value.shape, digest(data)

    def for_display(self, value: Any) -> Any:
        if not hasattr(value, "tolist"):
            return NotImplemented
        if value.dtype.kind in "mM":
            return list(value) if value.ndim else value.astype(f"{value.dtype.kind}8[us]").item()
        return float(value) if value.dtype.kind == "f" and not value.ndim else value.tolist()

    def as_builtin(self, value: Any) -> Any:
        exact = type(value) is np.ndarray or isinstance(value, np.generic)
        return value.tolist() if exact and value.dtype.kind in "biufU" and value.dtype.char != "g" else NotImplemented

    def is_bool(self, value: Any) -> bool:
        return isinstance(value, np.bool_)

    def is_sequence(self, value: Any) -> bool:
        return type(value) is np.ndarray and value.ndim > 0


VALUES = NumpyValues()
