"""What a step can leave behind in pyarrow."""

from typing import Any

import pyarrow as pa

from barca_core.plugin.state import UNKNOWN, LibraryState


class ArrowState(LibraryState):
    """Vouches for pyarrow, but not for the functions that set or register something."""

    vouched = True
    stateful_names = frozenset(
        (
            *(name for name in dir(pa) if name.startswith(("set_", "register_", "unregister_", "enable_"))),
            *(f"register_{kind}_function" for kind in ("aggregate", "scalar", "tabular", "vector")),
            "initialize_s3",
        )
    )

    def content(self, value: Any) -> object:
        # They can't be changed.
        return None if isinstance(value, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray) else UNKNOWN


STATE = ArrowState()
